// Applies the engine's shape to OpenCode's messages.

/** @param {Message} message */
export const isMarker = (message) =>
  message.role === "user" && message.content.length === 1 && message.content[0].text === TEXT.marker

/** @param {Message[]} messages  @returns {Checkpoint | undefined} */
export const checkpointIn = (messages) => messages.find((message) => message.metadata?.foldline?.messages)?.metadata.foldline

/**
 * The checkpoint's own messages in its place, less Foldline's markers, with the shape's drops and inserts.
 * @param {Message[]} messages  @param {string} model  @param {Partial<Shape>} shape
 */
export function arrange(messages, model, { drop = [], insert = {}, checkpoint: committing }) {
  const checkpoint = checkpointIn(messages)
  const carried = checkpoint?.messages.map((message) => (checkpoint.model === model ? message : unsigned(message))) ?? []
  const dropped = new Set(drop)
  const arranged = structuredClone(insert[""] ?? [])
  /** @type {Message[]} */
  let due = []
  let dropping = false
  for (const message of [...carried, ...messages]) {
    if (message.metadata?.foldline?.messages || isMarker(message)) continue
    if (due.length && message.role !== "tool") arranged.push(...due.splice(0))
    // A result has no id, and goes with its call. So does an update to the instructions, if a checkpoint renews them.
    if (message.id) dropping = dropped.has(message.id)
    if (dropping && (message.id || message.role === "tool" || (committing && message.role === "system"))) continue
    arranged.push(message)
    if (message.id && insert[message.id]) due = structuredClone(insert[message.id])
  }
  return arranged.concat(due)
}

/** A signature is good only for the model that made it. @param {Message} message */
function unsigned(message) {
  const parts = message.content.map(({ providerMetadata, ...part }) => part)
  return { ...message, content: parts.filter((part) => part.type !== "reasoning" || part.text) }
}

/** @param {Message[]} messages  @param {Edits} edits */
export function edit(messages, edits) {
  /** @type {Record<string, string> | undefined} */
  let changes
  let position = 0
  return messages.map((message) => {
    if (message.role === "tool") {
      const value = changes?.[position++]
      // In place: OpenCode builds its messages anew for each request, and would validate a copy all over again.
      if (value !== undefined) message.content[0].result = { type: "text", value }
      return message
    }
    changes = message.id ? edits[message.id] : undefined
    position = 0
    if (changes?.body === undefined) return message
    const calls = message.content.filter((part) => part.type === "tool-call" && !part.providerExecuted)
    return withContent(message, [{ type: "text", text: changes.body }, ...calls.map((call) => ({ ...call, input: {} }))])
  })
}

/** @param {Message} message  @param {Part[]} content */
const withContent = (message, content) => ({ ...message, content })

/**
 * OpenCode takes an attachment only as an instance of its own class, which a stored message has lost.
 * @param {Message[]} messages  @param {any} schema of OpenCode's messages
 */
export async function revive(messages, schema) {
  for (const [index, message] of messages.entries()) {
    if (message.role !== "user" || !message.content.some((part) => part.type === "media" && !part.media.mediaType)) continue
    try {
      messages[index] = /** @type {Message} */ ((await import("effect")).Schema.decodeUnknownSync(schema)(message))
    } catch {
      const parts = message.content.map((part) => (part.type === "media" ? { type: "text", text: TEXT.lostMedia } : part))
      messages[index] = withContent(message, parts)
    }
  }
  return messages
}
