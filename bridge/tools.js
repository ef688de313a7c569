// The model's tools, which the engine carries out.
import { OWN_TOOLS } from "./request.js"

/** @param {Hub} host  @param {string} session  @param {string} name */
export const needsConsent = (host, session, name) => Boolean(host.state(session).sent?.confirm) && name !== "recall"

/** In a turn of Foldline's, no work of the user's is under way. @param {Hub} host  @param {string} session  @param {string} name */
export function refuseIfHeld(host, session, name) {
  if (host.sessions.get(session)?.sent?.own_tools_only && !OWN_TOOLS.includes(name)) throw new Error(TEXT.held)
}

/** Gives the result, or throws what the model did wrong. @param {Hub} host  @param {ToolCall} call */
export async function runTool(host, call) {
  const event = () => ({ type: "tool", ...call })
  let reply = await host.engine.ask(event)
  for (let pause = 2; reply?.type === "wait" && pause < 5000; pause *= 1.5) {
    await new Promise((resolve) => setTimeout(resolve, pause))
    reply = await host.engine.ask(event)
  }
  if (reply?.type !== "result") throw new Error(reply && "error" in reply ? reply.error : TEXT.toolAway)
  if (reply.shape) host.state(call.session).shape = reply.shape
  await host.act(reply.actions)
  return reply.text
}
