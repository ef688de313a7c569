// OpenCode 1.x's messages and parts in the form that the rest of the bridge works on, and back.
import { withContent } from "../shape.js"

// What a message or a part was made from. It is passed on to OpenCode again, but never stored.
const SOURCE = Symbol("source")
const INLINED = ["text/plain", "application/x-directory"] // files that OpenCode has already turned into text parts

/** What Foldline has stored on a notice or a checkpoint. @param {Row} row */
export const ownData = ({ info, parts }) => (info.role === "user" ? parts[0]?.metadata?.foldline : undefined)

/** @param {Row[]} rows as OpenCode would send them  @returns {Message[]} */
export function fromRows(rows) {
  // OpenCode itself leaves out what came before a checkpoint, unless it could not be told of it.
  const start = Math.max(rows.findLastIndex((row) => ownData(row)?.messages), 0)
  const holder = rows[start] && ownData(rows[start])?.messages ? rows[start].info.id : undefined
  /** @type {Message[]} */
  const messages = []
  for (const row of rows.slice(start)) {
    const { info, parts } = row
    const own = ownData(row)
    if (info.role !== "user") {
      if (!(info.summary && info.parentID === holder)) messages.push(...fromResponse(row))
    } else if (own) messages.push({ id: info.id, role: "user", content: [{ type: "text", text: TEXT.notice }], metadata: { foldline: own } })
    else {
      const content = parts.flatMap(fromInput)
      if (content.length) messages.push({ id: info.id, role: "user", content, [SOURCE]: info })
    }
  }
  return messages
}

/** @param {Part} part  @returns {Part[]} */
function fromInput(part) {
  if (part.type === "text") return part.text && !part.ignored ? [{ type: "text", text: part.text, [SOURCE]: part }] : []
  if (part.type === "compaction") return [{ type: "text", text: "What did we do so far?" }]
  if (part.type === "subtask") return [{ type: "text", text: "The following tool was executed by the user" }]
  if (part.type !== "file" || INLINED.includes(part.mime)) return []
  const inline = part.url.startsWith("data:")
  const source = inline ? { type: "base64", data: part.url.slice(part.url.indexOf(",") + 1) } : { type: "url", url: part.url }
  return [{ type: "media", media: { source: { ...source, mediaType: part.mime } }, filename: part.filename }]
}

/** @param {Row} row  @returns {Message[]} */
function fromResponse({ info, parts }) {
  const interrupted = info.error?.name === "MessageAbortedError" && parts.some(({ type }) => type !== "step-start" && type !== "reasoning")
  if (info.error && !interrupted) return []
  /** @type {Part[]} */
  const content = []
  /** @type {Message[]} */
  const results = []
  for (const part of parts) {
    const { type, text, metadata: providerMetadata } = part
    if (type === "text" || type === "reasoning") content.push({ type, text, providerMetadata })
    if (type !== "tool") continue
    const named = { id: part.callID, name: part.tool }
    const result = resultOf(part.state)
    const answer = { type: "tool-result", ...named, result, [SOURCE]: { part, result } }
    const call = { type: "tool-call", ...named, input: part.state.input, providerMetadata }
    if (providerMetadata?.providerExecuted) content.push({ ...call, providerExecuted: true }, answer)
    else content.push(call), results.push({ role: "tool", content: [answer] })
  }
  if (content.every((part) => part.text === "" && !part.providerMetadata)) return []
  // A summary goes with the compaction that it answers.
  const id = info.summary ? info.parentID : info.id
  return [{ id, role: "assistant", content, by: { providerID: info.providerID, modelID: info.modelID }, [SOURCE]: info }, ...results]
}

/** @param {any} state of a tool's part */
function resultOf({ status, output, attachments = [], error = "[Tool execution was interrupted]", metadata, time }) {
  if (status !== "completed") {
    return metadata?.interrupted && typeof metadata.output === "string" ? { type: "text", value: metadata.output } : { type: "error", value: error }
  }
  if (time.compacted) return { type: "text", value: "[Old tool result content cleared]" }
  const files = attachments.map((/** @type {Part} */ file) => ({ type: "file", mime: file.mime, uri: file.url, name: file.filename }))
  // `loaded` names the files of rules that came with the output. OpenCode gives them again once it is hidden.
  const loaded = metadata?.loaded?.length ? metadata.loaded : undefined
  return files.length ? { type: "content", value: [{ type: "text", text: output }, ...files], loaded } : { type: "text", value: output, loaded }
}

/** @param {Message[]} messages  @param {Row["info"]} user the newest  @returns {Row[]} */
export function toRows(messages, user) {
  /** @type {Row[]} */
  const rows = []
  /** @type {Part[]} */
  let calls = [] // of the newest response, still without their results
  for (const message of messages) {
    if (message.role !== "tool") {
      const made = message.role === "user" ? user : { sessionID: user.sessionID, time: user.time, role: "assistant", ...message.by }
      rows.push({ info: message[SOURCE] ?? { ...made, id: message.id }, parts: [] })
      calls = []
    }
    for (const part of message.content) {
      const { parts } = rows[rows.length - 1]
      if (part.type === "tool-call") {
        parts.push({ type: "tool", callID: part.id, tool: part.name, metadata: part.providerMetadata, state: { input: part.input } })
        calls.push(parts[parts.length - 1])
      } else if (part.type === "tool-result") {
        const [call] = calls.splice(calls.findIndex(({ callID }) => callID === part.id), 1)
        call.state = part[SOURCE]?.result === part.result ? part[SOURCE].part.state : stateOf(call.state.input, part.result)
      } else if (part.type === "media") {
        const { url, mediaType, data } = part.media.source
        parts.push({ type: "file", mime: mediaType, url: url ?? `data:${mediaType};base64,${data}`, filename: part.filename })
      } else parts.push({ ...part[SOURCE], type: part.type, text: part.text, metadata: part.providerMetadata })
    }
  }
  return rows
}

/** @param {unknown} input  @param {any} result */
function stateOf(input, { type, value, loaded }) {
  if (type === "error") return { status: "error", input, error: value, time: {} }
  /** @type {Part[]} */
  const items = type === "content" ? value : [{ type: "text", text: value }]
  const attachments = items.filter((item) => item.type === "file").map((file) => ({ mime: file.mime, url: file.uri, filename: file.name }))
  return { status: "completed", input, output: items.map((item) => item.text ?? "").join(""), attachments, metadata: { loaded }, time: {} }
}

/** OpenCode's own summarizer gets the blocks as its last summary, but not the rest of a checkpoint. @param {Row} holder */
export function lessBlocks({ info, parts }) {
  const own = ownData({ info, parts })
  return { info, parts: [{ type: "text", metadata: { foldline: { ...own, messages: own.messages.slice(own.blocks.length) } } }] }
}

/** Takes out what OpenCode has added to the last user's message for this one request, such as that Plan mode is on. @param {Row[]} rows */
export function takeReminders(rows) {
  const { parts = [] } = rows.findLast(({ info }) => info.role === "user") ?? {}
  const kept = parts.findLastIndex((part) => !part.synthetic || !part.text?.startsWith("<system-reminder>")) + 1
  return kept ? parts.splice(kept).flatMap(fromInput) : []
}

/** @param {Message[]} messages  @param {Part[]} reminders */
export function withReminders(messages, reminders) {
  const prompt = messages.findLastIndex(({ role, id }) => role === "user" && !id?.startsWith("foldline:"))
  const at = prompt < 0 ? messages.findLastIndex(({ role }) => role === "user") : prompt
  return reminders.length && at >= 0 ? messages.with(at, withContent(messages[at], [...messages[at].content, ...reminders])) : messages
}
