// One request on its way to the model: reported to the engine, and shaped as it says.
import { positionsOf } from "./anthropic.js"
import { bytesFor, bytesOf, shrink } from "./fallback.js"
import { isOutOfTurn, join, withAsk } from "./join.js"
import { checkpointIn, extend, isNotice, shaped } from "./shape.js"

export const OWN_TOOLS = TEXT.tools.map((tool) => tool.name)
/** What holds for a request that the engine has never shaped. @type {Sent} */
const CAUTIOUS = { templated: true, hide_tools: [], caching: null }

/** @param {string} [url] */
export const isLoopback = (url = "") => /^https?:\/\/(localhost|127\.|\[::1\])/.test(url)

/**
 * The caller applies the outcome to OpenCode's request, and then has the host carry out its actions.
 * @param {Hub} host  @param {Outgoing} request  @returns {Promise<Outcome>}
 */
export async function shapeRequest(host, request) {
  const { session, purpose, model, preamble, messages: raw } = request
  const state = host.state(session)
  if (purpose === "step" && !state.again) state.strictly &&= "kept"
  if (purpose !== "side") Object.assign(state, { purpose, judged: false, shrinks: state.again ? state.shrinks : 0, again: false })
  const answer = await host.engine.ask(() => report(host, request))
  const reply = answer?.type === "send" || answer?.type === "stop" || answer?.type === "commit" ? answer : undefined
  const given = reply?.shape?.type === "stubs" ? state.shape && extend(state.shape, reply.shape) : reply?.shape
  const { hide_tools, caching, confirm, templated } = state.sent ?? CAUTIOUS
  /** @type {Sent} */
  const sent = reply?.type === "send" ? reply : { hide_tools, caching, confirm, templated }
  if (purpose === "step") state.sent = sent
  if (purpose === "step" && reply) Object.assign(state, { preamble, generation: host.engine.generation, shape: given ?? state.shape })

  const checkpoint = checkpointIn(raw)
  const held = state.shape?.base === (checkpoint?.id ?? "") ? state.shape : undefined
  /** @type {Partial<Shape>} */
  const shape = given ?? held ?? { edits: checkpoint?.edits }
  let messages = shaped(raw, model.key, shape)
  let actions = reply?.actions ?? []
  if (purpose === "compaction") {
    const ours = reply ? reply.type === "commit" : state.committing
    state.committing = false
    if (ours && shape.checkpoint) return { messages, actions, checkpoint: shape.checkpoint, hidden: [] }
  }
  if (purpose === "step" && (!reply || state.shrinks)) {
    const alone = withoutEngine(state, messages, preamble ?? "", model)
    const [input, last] = [{ sessionID: session }, raw.at(-1)]
    messages = alone.messages
    if (!reply && last && isNotice(last) && messages.at(-1)?.role === "assistant") actions = [{ call: "interrupt", input }]
    else if (state.shrinks || (alone.full && host.trouble(answer))) actions = [...actions, { call: "compact", input }]
  }
  messages = (await request.revive?.(messages)) ?? messages
  const strictly = Boolean(state.strictly || model.alternates)
  messages = join(sent.ask ? withAsk(messages, sent.ask, sent.templated) : messages, sent.templated, strictly)
  if (purpose === "step") state.outOfTurn = !strictly && messages.some(isOutOfTurn)
  state.positions = sent.caching ? positionsOf(messages, sent.caching) : undefined
  if (sent.debug) void host.tell("debug", session, { request: { system: request.system, messages } })
  const unmanaged = Boolean(host.trouble(answer))
  return { messages, actions, unmanaged, hidden: unmanaged ? OWN_TOOLS : sent.hide_tools, maxTokens: sent.max_tokens }
}

/** What the engine cannot read from the store. @param {Hub} host  @param {Outgoing} request */
function report(host, { session, purpose, model, tools, closing, resumable, maxTokens, preamble }) {
  const state = host.state(session)
  return {
    type: "request",
    session,
    purpose,
    model,
    has_tools: tools.includes("compress"),
    other_tools: tools.filter((name) => !OWN_TOOLS.includes(name)).length,
    closing,
    resumable,
    max_tokens: maxTokens,
    preamble: state.preamble === preamble && state.generation === host.engine.generation ? null : preamble,
    revision: state.shape?.revision ?? null,
  }
}

/** @param {SessionState} state  @param {Message[]} messages  @param {string} preamble  @param {Listing} model */
function withoutEngine(state, messages, preamble, model) {
  const size = bytesOf(messages)
  const room = bytesFor(model) - Buffer.byteLength(preamble)
  const tooLarge = Math.min(size, room)
  const share = FIGURES.shares[(state.shrinks ?? 0) - 1] ?? (size > room ? FIGURES.shares[0] : 0)
  const full = messages.length > 4 && bytesFor(model) - room + size > FIGURES.compactAt * bytesFor(model)
  return { full, messages: share ? shrink(messages, share * tooLarge) : messages }
}
