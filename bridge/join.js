// Makes Foldline's own messages legal on every wire. Many chat templates need user and assistant to alternate.
import { withContent } from "./shape.js"

/** @param {Message} message */
const isOwn = (message) => Boolean(message.id?.startsWith("foldline:"))

/**
 * @param {Message[]} messages
 * @param {boolean} templated whether a user's message after a result would be refused, or would cost the cache
 */
export function join(messages, templated) {
  /** @type {Message[]} */
  const joined = []
  for (const message of messages) {
    const last = joined.at(-1)
    if (message.role !== "user" || !last) joined.push(message)
    else if (last.role === "user" && (isOwn(last) || isOwn(message))) joined[joined.length - 1] = merged(last, message)
    else if (last.role === "tool" && templated && isOwn(message)) joined[joined.length - 1] = insideResult(last, message)
    else joined.push(message)
  }
  return joined
}

/** @param {Message[]} messages  @param {string} text of Foldline's request  @param {boolean} templated */
export function withAsk(messages, text, templated) {
  // For a template, OpenCode turns an update to the instructions into a user's message, so that stays last.
  const at = templated ? messages.findLastIndex((message) => message.role !== "system") + 1 : messages.length
  return messages.toSpliced(at, 0, { id: "foldline:ask", role: "user", content: [{ type: "text", text }] })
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
