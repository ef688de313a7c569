// One request on its way to the model: reported to the engine, and shaped as it says.
import { positionsOf } from "./anthropic.js"
import { arrange, edit, extend, holderIn, isMarker, revive } from "./shape.js"

export const OWN_TOOLS = TEXT.tools.map((tool) => tool.name)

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
    anthropic_api: /anthropic/.test(model?.package ?? ""),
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
  const fixed = event.system.map((part) => part.text).join("\n") + JSON.stringify(event.tools)
  const answer = await host.engine.ask(() => ({
    type: "request",
    session: event.sessionID,
    purpose,
    model,
    has_tools: "compress" in event.tools,
    max_tokens: event.options.maxTokens ?? 0,
    fixed: state.fixed === fixed && state.generation === host.engine.generation ? null : fixed,
    revision: state.shape?.revision ?? "",
  }))
  const reply = answer?.error ? undefined : answer
  if (reply?.shape?.adds && state.shape) reply.shape = extend(state.shape, reply.shape)
  if (purpose === "step") {
    if (reply) Object.assign(state, { fixed, generation: host.engine.generation, shape: reply.shape ?? state.shape })
    state.reply = reply ?? { hide_tools: state.reply?.hide_tools, caching: state.reply?.caching, confirm: state.reply?.confirm }
  }

  const raw = /** @type {Message[]} */ (/** @type {unknown} */ (event.messages))
  /** @type {Checkpoint | undefined} */
  const checkpoint = holderIn(raw)?.metadata.foldline
  const held = state.shape?.base === (checkpoint?.id ?? "") ? state.shape : undefined
  /** @type {Partial<Shape>} */
  const shape = reply?.shape ?? held ?? { edits: checkpoint?.edits }
  const arranged = arrange(raw, model.key, shape)
  if (purpose === "compaction") {
    const ours = reply || state.committing
    state.committing = false
    if (ours && shape.checkpoint) return commit(event, shape.checkpoint, arranged)
  }

  const messages = await revive(edit(arranged, shape.edits ?? {}), raw[0]?.constructor)
  if (reply?.ask) messages.push({ role: "user", content: [{ type: "text", text: reply.ask }] })
  event.messages = /** @type {any} */ (messages)
  const { hide_tools = [], caching, max_tokens } = reply ?? state.reply ?? {}
  for (const name of host.trouble(answer) ? OWN_TOOLS : hide_tools) delete event.tools[name]
  if (max_tokens) event.options.maxTokens = max_tokens
  state.positions = caching && positionsOf(messages, caching)
  if (reply?.debug) void host.tell("snapshot", event.sessionID, { request: { system: event.system, messages } })
  if (reply) return host.act(reply.actions)
  if (purpose !== "step") return

  // With no engine to ask: stop a turn that has nothing to answer, and never run into the limit.
  const input = { sessionID: event.sessionID }
  if (isMarker(raw[raw.length - 1]) && messages.at(-1)?.role === "assistant") await host.act([{ call: "interrupt", input }])
  else if (host.trouble(answer) && nearLimit(fixed, messages, model)) await host.act([{ call: "compact", input }])
}

/** @param {RequestEvent} event  @param {NonNullable<Shape["checkpoint"]>} checkpoint  @param {Message[]} messages */
function commit(event, { summary, metadata }, messages) {
  const foldline = { ...metadata.foldline, messages: JSON.parse(JSON.stringify(messages)) }
  // Without `keepID: undefined`, OpenCode adds recent history of its own.
  event.result = { summary, metadata: { ...metadata, keepID: undefined, foldline } }
}

/** @param {string} fixed  @param {Message[]} messages  @param {Listing} model */
function nearLimit(fixed, messages, model) {
  const text = JSON.stringify(messages, (name, value) => (name === "data" || name === "uri" ? "" : value))
  const window = Math.min(model.context || 131072, model.input_limit || Infinity)
  return messages.length > 4 && Buffer.byteLength(fixed + text) / 3.5 > 0.85 * window
}
