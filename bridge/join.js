// Makes a request's turns legal on every wire. Many providers and chat templates need user and assistant to alternate.
import { isProviderCheckpoint, withContent } from "./shape.js"

/** @param {Message} message */
const isOwn = (message) => Boolean(message.id?.startsWith("foldline:"))

/** @param {Message} message */
const isUpdate = ({ role, content }) => role === "system" && content[0]?.type === "text"

/** A response that holds only another model's reasoning, which most wires send as nothing. @param {Message} message */
const isHollow = ({ content }) => content.every((part) => part.type === "reasoning" && !part.providerMetadata && !part.native)

/** Whether only `strictly` would join it to the one before. @param {Message} message  @param {number} at  @param {Message[]} all */
export const isOutOfTurn = (message, at, all) =>
  (message.role === "user" || isUpdate(message)) && at > 0 && all[at - 1].role !== "assistant"

/**
 * @param {Message[]} messages
 * @param {boolean} templated whether a user's message after a result would be refused, or would cost the cache
 * @param {boolean} strictly whether the provider has refused OpenCode's own messages as they stood
 */
export function join(messages, templated, strictly) {
  /** @type {Message[]} */
  const joined = []
  for (const next of messages) {
    const message = strictly && isUpdate(next) ? { ...next, role: "user" } : next
    const last = joined.at(-1)
    if (message.role === "assistant") {
      if (isHollow(message)) continue
      // Two responses meet where one answered Foldline, or in a history that another agent made.
      if (message.id && last?.role === "assistant" && !last.content.some(isProviderCheckpoint)) joined.push(said(TEXT.notice))
      joined.push(message)
    } else if (message.role !== "user" || !last) joined.push(message)
    else if (last.role === "user" && (strictly || isOwn(last) || isOwn(message))) joined[joined.length - 1] = merged(last, message)
    else if (last.role !== "tool") joined.push(message)
    else if (isOwn(message) && (templated || strictly)) joined[joined.length - 1] = insideResult(last, message)
    else if (strictly) joined[joined.length - 1] = insideResult(last, merged(said(TEXT.afterResult), message))
    else joined.push(message)
  }
  return joined
}

/** @param {string} text  @returns {Message} */
export const said = (text) => ({ id: "foldline:said", role: "user", content: [{ type: "text", text }] })

/** @param {Message[]} messages  @param {string} text of Foldline's request  @param {boolean} templated */
export function withAsk(messages, text, templated) {
  // For a template, OpenCode turns an update to the instructions into a user's message, so that stays last.
  const at = templated ? messages.findLastIndex((message) => message.role !== "system") + 1 : messages.length
  return messages.toSpliced(at, 0, said(text))
}

/** @param {Message} first  @param {Message} second */
function merged(first, second) {
  // Servers put nothing between a message's parts. The gap goes in front, so that what came before stays cached.
  const [head, ...rest] = second.content
  const parts = head.type === "text" ? [{ ...head, text: `\n\n${head.text}` }, ...rest] : second.content
  return { ...withContent(first, [...first.content, ...parts]), id: isOwn(first) ? first.id : second.id }
}

/** @param {Message} results  @param {Message} message */
function insideResult(results, message) {
  const last = results.content[results.content.length - 1]
  const { type, value } = last.result
  const added = message.content.map((part) => (part.type === "media" ? asFile(part.media.source) : { type: "text", text: `\n\n${part.text}` }))
  const items = [...(type === "content" ? value : [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }]), ...added]
  const plain = type !== "content" && items.every((item) => item.type === "text")
  const result = plain ? { type: "text", value: items.map((item) => item.text).join("") } : { type: "content", value: items }
  return withContent(results, [...results.content.slice(0, -1), { ...last, result }])
}

/** @param {{ mediaType: string, data: string }} source */
const asFile = ({ mediaType, data }) => ({ type: "file", mime: mediaType, uri: `data:${mediaType};base64,${data}` })
