// With no engine, OpenCode's own compaction keeps a session in its window. That lands only after the step under way,
// so this makes that one request fit. Nothing here lasts.
import { said } from "./join.js"
import { withContent } from "./shape.js"

/** @param {unknown} value */
export function bytesOf(value) {
  const file = "-".repeat(FIGURES.fileBytes)
  return Buffer.byteLength(JSON.stringify(value, (name, inner) => (name === "data" || name === "uri" ? file : inner)))
}

/** The window, in bytes. @param {Listing} model */
export const bytesFor = (model) =>
  Math.min(model.context || FIGURES.assumedWindow, model.input_limit || Infinity) * FIGURES.bytesPerToken

/**
 * Leaves out old outputs, then old steps, then new outputs. Blocks and the user's latest request stay.
 * @param {Message[]} messages  @param {number} most bytes
 */
export function shrink(messages, most) {
  let excess = bytesOf(messages) - most
  const newest = messages.findLastIndex(({ role }) => role === "assistant")
  const request = messages.findLast(({ role }) => role === "user")
  const stub = (/** @type {Message} */ message) => {
    if (excess <= 0 || message.role !== "tool") return message
    const stubbed = withContent(message, message.content.map((part) => ({ ...part, result: { type: "text", value: TEXT.leftOut } })))
    excess -= bytesOf(message) - bytesOf(stubbed)
    return stubbed
  }
  const stubbed = messages.map((message, at) => (at < newest ? stub(message) : message))
  let dropping = false
  const kept = stubbed.filter((message, at) => {
    if (message.role !== "tool") dropping = excess > 0 && at < newest && message !== request && !message.id?.startsWith("foldline:")
    if (dropping) excess -= bytesOf(message)
    return !dropping
  })
  return [...(kept.length < messages.length ? [said(TEXT.leftOut)] : []), ...kept.map(stub)]
}
