// One request on its way to the model: reported to the engine, and shaped as it says.
import { positionsOf } from "./anthropic.js"
import { bytesFor, bytesOf, shrink } from "./fallback.js"
import { isOutOfTurn, join, withAsk } from "./join.js"
import { arrange, edit, extend, holderIn, isNotice, revive } from "./shape.js"

export const OWN_TOOLS = TEXT.tools.map((tool) => tool.name)
// The packages that speak Anthropic's Messages API, as OpenCode names them once it has resolved the user's config.
const MESSAGES_API = /^(@opencode\/ai\/providers\/(anthropic|anthropic-compatible|.+[/-]messages)|aisdk:@ai-sdk\/(google-vertex\/)?anthropic)$/
const CLAUDE_AGENT = "@opencode/claude-agent"
const NO_IDLE_HOOK = /^2\.[01]\./
/** What holds for a request that the engine has never shaped. @type {Sent} */
const CAUTIOUS = { templated: true, hide_tools: [], caching: null }

/** Only limits and prices: an entry also holds the provider's key. @param {Context} ctx  @param {string} key */
export async function listingOf(ctx, key) {
  const models = await ctx.model.list().then(({ data }) => data, () => [])
  /** @type {any} */
  const model = models.find(({ providerID, id }) => `${providerID}/${id}` === key)
  const cost = model?.cost?.find((/** @type {any} */ tier) => !tier.tier)
  const ttl = /^(\d+)([smh])$/.exec(model?.settings?.cache?.ttl ?? "")
  return {
    key,
    context: model?.limit?.context ?? 0,
    input_limit: model?.limit?.input ?? 0,
    output_limit: model?.limit?.output ?? 0,
    input_price: cost?.input ?? 0,
    output_price: cost?.output ?? 0,
    read_price: cost?.cache?.read ?? 0,
    write_price: cost?.cache?.write ?? 0,
    model_id: model?.modelID ?? "",
    anthropic_api: MESSAGES_API.test(model?.package ?? ""),
    replays: model?.package === CLAUDE_AGENT,
    cache_seconds: ttl ? Number(ttl[1]) * 60 ** "smh".indexOf(ttl[2]) : 0,
    loopback: /^https?:\/\/(localhost|127\.|\[::1\])/.test(model?.settings?.baseURL ?? ""),
    catalogued: Boolean(model?.time?.released),
  }
}

/**
 * @param {import("./host.js").Host} host  @param {RequestEvent} event
 * @param {"step" | "side" | "compaction"} purpose  @param {Listing} model
 */
export async function shapeRequest(host, event, purpose, model) {
  const state = host.state(event.sessionID)
  const raw = /** @type {Message[]} */ (/** @type {unknown} */ (event.messages))
  const preamble = event.system.map((part) => part.text).join("\n") + JSON.stringify(event.tools)
  if (purpose === "step" && !state.again) state.strictly &&= "kept"
  if (purpose !== "side") Object.assign(state, { purpose, judged: false, shrinks: state.again ? state.shrinks : 0, again: false })
  const answer = await host.engine.ask(() => ({ ...report(host, event, preamble), purpose, model }))
  const reply = answer?.type === "send" || answer?.type === "stop" || answer?.type === "commit" ? answer : undefined
  const given = reply?.shape?.type === "stubs" ? state.shape && extend(state.shape, reply.shape) : reply?.shape
  const { hide_tools, caching, confirm, templated } = state.sent ?? CAUTIOUS
  /** @type {Sent} */
  const sent = reply?.type === "send" ? reply : { hide_tools, caching, confirm, templated }
  if (purpose === "step") state.sent = sent
  if (purpose === "step" && reply) Object.assign(state, { preamble, generation: host.engine.generation, shape: given ?? state.shape })

  /** @type {Checkpoint | undefined} */
  const checkpoint = holderIn(raw)?.metadata.foldline
  const held = state.shape?.base === (checkpoint?.id ?? "") ? state.shape : undefined
  /** @type {Partial<Shape>} */
  const shape = given ?? held ?? { edits: checkpoint?.edits }
  let messages = edit(arrange(raw, model.key, shape), shape.edits ?? {})
  if (purpose === "compaction") {
    const ours = reply ? reply.type === "commit" : state.committing
    state.committing = false
    if (ours && shape.checkpoint) {
      commit(event, shape.checkpoint, messages)
      return host.act(reply?.actions)
    }
  }

  /** @type {Action[]} */
  let actions = reply?.actions ?? []
  if (purpose === "step" && (!reply || state.shrinks)) {
    const alone = withoutEngine(state, messages, preamble, model)
    const [input, last] = [{ sessionID: event.sessionID }, raw.at(-1)]
    messages = alone.messages
    if (!reply && last && isNotice(last) && messages.at(-1)?.role === "assistant") actions = [{ call: "interrupt", input }]
    else if (state.shrinks || (alone.full && host.trouble(answer))) actions = [...actions, { call: "compact", input }]
  }
  messages = await revive(messages, raw[0]?.constructor)
  messages = join(sent.ask ? withAsk(messages, sent.ask, sent.templated) : messages, sent.templated, Boolean(state.strictly))
  if (purpose === "step") state.outOfTurn = messages.some(isOutOfTurn)
  event.messages = /** @type {any} */ (messages)
  for (const name of host.trouble(answer) ? OWN_TOOLS : sent.hide_tools) delete event.tools[name]
  if (sent.max_tokens) event.options.maxTokens = sent.max_tokens
  state.positions = sent.caching ? positionsOf(messages, sent.caching) : undefined
  if (sent.debug) void host.tell("debug", event.sessionID, { request: { system: event.system, messages } })
  await host.act(actions)
}

/** What the engine cannot read from the store. @param {import("./host.js").Host} host  @param {RequestEvent} event  @param {string} preamble */
function report(host, event, preamble) {
  const state = host.state(event.sessionID)
  const last = event.messages.at(-1)
  return {
    type: "request",
    session: event.sessionID,
    has_tools: "compress" in event.tools,
    other_tools: Object.keys(event.tools).filter((name) => !OWN_TOOLS.includes(name)).length,
    closing: last?.role === "assistant" && !last.id && last.content[0]?.type === "text",
    resumable: !NO_IDLE_HOOK.test(host.ctx.app.version),
    max_tokens: event.options.maxTokens ?? 0,
    preamble: state.preamble === preamble && state.generation === host.engine.generation ? null : preamble,
    revision: state.shape?.revision ?? null,
  }
}

/** @param {RequestEvent} event  @param {NonNullable<Shape["checkpoint"]>} checkpoint  @param {Message[]} messages */
function commit(event, { summary, metadata }, messages) {
  // After a checkpoint the system prompt has the current instructions, so the updates to them can go.
  const lasting = messages.filter(({ role, content }) => role !== "system" || content[0]?.type !== "text")
  const foldline = { ...metadata.foldline, messages: JSON.parse(JSON.stringify(lasting)) }
  // Without `keepID: undefined`, OpenCode adds recent history of its own.
  event.result = { summary, metadata: { ...metadata, keepID: undefined, foldline } }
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
