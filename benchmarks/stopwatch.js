// Installed twice, before and after the bridge, so that the time between the two is the bridge's.
import { writeFileSync } from "node:fs"

const watch = (globalThis.foldlineStopwatch ??= { began: 0, messages: undefined, steps: [] })

function start(hook, event) {
  if (hook === "context") {
    watch.steps.push({})
    watch.messages = event.messages
  }
  watch.began = performance.now()
}

function stop(hook, event) {
  const elapsed = performance.now() - watch.began
  const step = watch.steps.at(-1)
  // The bridge replaces the messages, which shows that it ran in between.
  if (!step || (hook === "context" && event.messages === watch.messages)) return
  step[hook] = (step[hook] ?? 0) + elapsed
}

export default {
  id: `stopwatch-${SETUP.side}`,
  async setup(ctx) {
    const timed = (hook) => (event) => (SETUP.side === "before" ? start : stop)(hook, event)
    for (const hook of ["context", "http.request", "http.response"]) await ctx.session.hook(hook, timed(hook))
    await ctx.tool.hook("execute.before", timed("tool"))
    await ctx.permission.hook("evaluate", timed("permission"))
    if (SETUP.side === "after") {
      await ctx.session.hook("experimental.idle", () => writeFileSync(SETUP.file, JSON.stringify(watch.steps.splice(0))))
    }
  },
}
