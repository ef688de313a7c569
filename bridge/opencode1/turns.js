// Follows OpenCode 1.x's events, to know when a session is at work and how its turn has ended.
import { cannotRewrite } from "../anthropic.js"
import { unseenOverflow } from "../refusals.js"

/** @param {Hub} host  @param {import("./calls.js").OpenCode1} opencode  @param {{ type: string, properties: any }} event */
export async function onEvent(host, opencode, { type, properties }) {
  const id = properties?.sessionID ?? properties?.info?.sessionID
  if (type === "session.deleted") return host.tell("deleted", properties.info.id)
  if (type === "session.status" && properties.status.type !== "idle") host.state(id).busy = true
  const state = host.sessions.get(id)
  if (!state) return
  if (type === "session.error") state.error = properties.error
  if (type === "message.updated" && properties.info.role === "assistant" && !properties.info.summary) {
    const { time, error } = properties.info
    Object.assign(state, { responding: !time.completed, error })
    // The request went out by some way that the wrapper around `fetch` does not see.
    if (time.completed && !error && !state.streamed && state.positions) await cannotRewrite(host, id)
  }
  // After an error OpenCode says that it is idle twice, the first time before the response is stored.
  if (type === "session.status" && properties.status.type === "idle" && state.busy && !state.responding) {
    state.ending = end(host, opencode, id).catch(() => {})
  }
}

/** @param {Hub} host  @param {import("./calls.js").OpenCode1} opencode  @param {string} id */
async function end(host, opencode, id) {
  const state = host.state(id)
  const { error, notices = [] } = state
  Object.assign(state, { busy: false, steps: 0, error: undefined, notices: [] })
  const outcome = !error ? "succeeded" : error.name === "MessageAbortedError" ? "interrupted" : "failed"
  const message = outcome === "failed" ? (error.data?.message ?? error.name) : ""
  const overflow = error?.name === "ContextOverflowError" ? unseenOverflow(state, message) : undefined
  const reply = await host.tell("ended", id, { outcome, error: message, overflow, idle: true })
  const session = await opencode.session(host, id)
  if (!state.busy) await session.commit(host, { in_step: false })
  for (const notice of notices) await session.notify(notice)
  await host.warn(id, reply)
}
