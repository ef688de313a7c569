// Cache anchors and server-side clearing, which OpenCode's options cannot express, written into the request's body.

const BETA = "context-management-2025-06-27"
const CLEAR = "clear_tool_uses_20250919"
const MAX_BREAKPOINTS = 4

/**
 * Ids do not reach the body, so a step is found there by how many results come before it.
 * @param {Message[]} messages  @param {Caching} caching  @returns {Positions}
 */
export function positionsOf(messages, { anchors, edge, spare }) {
  /** @type {Positions} */
  const positions = { anchors: [], cleared: 0, spare }
  let results = 0
  let step = ""
  for (const message of messages) {
    if (message.role === "tool") results += message.content.length
    else step = message.id ?? ""
    if (message.id && anchors.includes(message.id)) positions.anchors.push(results)
    if (edge && step === edge) positions.cleared = results
  }
  return positions
}

/** With AWS credentials, a change to the body would void the request's signature. @param {Headers} headers */
export const isSigned = (headers) => Boolean(headers.get("authorization")?.startsWith("AWS4-"))

/** Where the bridge cannot write into a body, the engine must prune with stubs. @param {Hub} host  @param {string} session */
export async function cannotRewrite(host, session) {
  const state = host.state(session)
  if (!state.signed || state.positions?.cleared) state.signed = Boolean(await host.tell("signed", session))
}

/** Gives the new body, and changes `headers` to match. @param {string} text  @param {Headers} headers  @param {Positions} positions */
export function rewrite(text, headers, { anchors, cleared, spare }) {
  /** @type {any} */
  const body = JSON.parse(text)
  /** @type {any[]} */
  const blocks = body.messages.flatMap((/** @type {any} */ message) => (Array.isArray(message.content) ? message.content : []))
  const results = blocks.filter((block) => block.type === "tool_result")
  headers.delete("content-length")
  mark(body, blocks, anchors.flatMap((index) => results[index] ?? []))
  if (cleared) {
    clear(body, blocks, results.slice(cleared), spare)
    const betas = (headers.get("anthropic-beta") ?? "").split(",").map((beta) => beta.trim())
    headers.set("anthropic-beta", [...new Set([...betas, BETA])].filter(Boolean).join(","))
  }
  return JSON.stringify(body)
}

/** Marks the block before each step's first result. @param {any} body  @param {any[]} blocks  @param {any[]} results */
function mark(body, blocks, results) {
  const end = blocks.findLast((block) => block.cache_control)
  if (!end) return // caching is off
  const anchors = results.map((result) => blocks[blocks.indexOf(result) - 1]).filter((block) => block?.type === "tool_use")
  for (const block of anchors) block.cache_control ??= end.cache_control
  const system = Array.isArray(body.system) ? body.system : []
  const marked = [...(body.tools ?? []), ...system, ...blocks].filter((block) => block.cache_control)
  const movable = marked.filter((block) => block !== end && !anchors.includes(block))
  const surplus = marked.length + (body.cache_control ? 1 : 0) - MAX_BREAKPOINTS
  for (const block of movable.slice(0, Math.max(surplus, 0))) delete block.cache_control
}

/** @param {any} body  @param {any[]} blocks  @param {any[]} kept the results after the edge  @param {string[]} spare */
function clear(body, blocks, kept, spare) {
  const names = new Map(blocks.filter((block) => block.type === "tool_use").map((call) => [call.id, call.name]))
  // An auth plugin may have renamed `edit` to `mcp_Edit`.
  const renamed = [...names.values()].filter((name) => spare.includes(name.replace(/^mcp_/, "").toLowerCase()))
  const excluded = new Set([...spare, ...renamed])
  const keep = kept.filter((result) => !excluded.has(names.get(result.tool_use_id)) && !isTiny(result.content)).length
  const others = (body.context_management?.edits ?? []).filter((/** @type {any} */ edit) => edit.type !== CLEAR)
  const edit = {
    type: CLEAR,
    trigger: { type: "input_tokens", value: 1 },
    keep: { type: "tool_uses", value: keep },
    exclude_tools: [...excluded],
  }
  body.context_management = { ...body.context_management, edits: [...others, edit] }
}

/** The server neither clears nor counts these. @param {string | Part[] | undefined} content */
function isTiny(content = "") {
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
  const bytes = parts.reduce((sum, part) => sum + (part.type === "text" ? Buffer.byteLength(part.text ?? "") : Infinity), 0)
  return bytes >= 1 && bytes <= 46
}
