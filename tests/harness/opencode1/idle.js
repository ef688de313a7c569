// Tells the harness whether the bridge has finished with a session. On 1.x it acts only after OpenCode has gone idle.
import { writeFileSync } from "node:fs"

async function answer(request) {
  const id = new URL(request.url).pathname.slice(1)
  const hosts = [...(globalThis[Symbol.for("foldline.hosts")]?.values() ?? [])]
  const states = hosts.flatMap((host) => host.sessions.get(id) ?? [])
  await Promise.all(states.flatMap((state) => [state.ending, state.storing]))
  return Response.json(!states.some((state) => state.busy) && !hosts.some((host) => host.engine.waiting.size))
}

async function server() {
  globalThis.idleServer ??= Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch: answer })
  writeFileSync(`${process.env.HOME}/idle-${process.pid}.port`, `${globalThis.idleServer.port}`)
  return {}
}

export default { id: "idle", server }
