// Applies the engine's shape to OpenCode's messages.

/** @param {Message} message */
export const isMarker = (message) =>
  message.role === "user" && message.content.length === 1 && message.content[0].text === TEXT.marker

/** The message that holds Foldline's checkpoint. Only reminders can come before it. @param {Message[]} messages */
export function holderIn(messages) {
  const first = messages.find((message) => message.role === "assistant" || message.metadata?.foldline?.messages)
  return first?.role === "user" ? first : undefined
}

/**
 * The checkpoint's own messages in its place, less Foldline's markers, with the shape's drops and inserts.
 * @param {Message[]} messages  @param {string} model  @param {Partial<Shape>} shape
 */
export function arrange(messages, model, { drop = [], insert = {}, checkpoint: committing }) {
  const holder = holderIn(messages)
  /** @type {Checkpoint | undefined} */
  const checkpoint = holder?.metadata.foldline
  const carried = checkpoint?.messages.map((message) => (checkpoint.model === model ? message : unsigned(message))) ?? []
  const dropped = new Set(drop)
  const inserted = new Map(Object.entries(structuredClone(insert)))
  const arranged = inserted.get("") ?? []
  /** @type {Message[] | undefined} */
  let due
  let dropping = false
  for (const message of carried.concat(messages)) {
    const { id, role } = message
    if (role === "user" && (message === holder || isMarker(message))) continue
    if (due && role !== "tool") arranged.push(...due.splice(0))
    // A result has no id, and goes with its call. So does an update to the instructions, if a checkpoint renews them.
    if (id && dropped.size) dropping = dropped.has(id)
    if (dropping && (id || role === "tool" || (committing && role === "system"))) continue
    arranged.push(message)
    if (id && inserted.size) due = inserted.get(id)
  }
  return due ? arranged.concat(due) : arranged
}

/** A signature is good only for the model that made it. @param {Message} message */
function unsigned(message) {
  const parts = message.content.map(({ providerMetadata, ...part }) => part)
  return { ...message, content: parts.filter((part) => part.type !== "reasoning" || part.text) }
}

/** A lookup by a fresh string is several times faster in a map. @type {WeakMap<Edits, Map<string, Edits[string]>>} */
const indexes = new WeakMap()

/** @param {Shape} shape  @param {Shape} more */
export function extend(shape, { revision, edits }) {
  for (const [id, changes] of Object.entries(edits)) {
    shape.edits[id] = { ...shape.edits[id], ...changes }
    indexes.get(shape.edits)?.set(id, shape.edits[id])
  }
  return Object.assign(shape, { revision })
}

/**
 * In place: OpenCode builds its messages anew for each request, and would validate a copy all over again.
 * @param {Message[]} messages  @param {Edits} edits
 */
export function edit(messages, edits) {
  const index = indexes.get(edits) ?? new Map(Object.entries(edits))
  indexes.set(edits, index)
  /** @type {Record<string, string> | undefined} */
  let changes
  let position = 0
  messages.forEach((message, at) => {
    if (message.role === "tool") {
      const value = changes?.[position++]
      if (value !== undefined) message.content[0].result = { type: "text", value }
      return
    }
    changes = index.get(message.id ?? "")
    position = 0
    if (changes?.body === undefined) return
    const calls = message.content.filter((part) => part.type === "tool-call" && !part.providerExecuted)
    messages[at] = withContent(message, [{ type: "text", text: changes.body }, ...calls.map((call) => ({ ...call, input: {} }))])
  })
  return messages
}

/** @param {Message} message  @param {Part[]} content */
const withContent = (message, content) => ({ ...message, content })

/**
 * OpenCode takes an attachment only as an instance of its own class, which a stored message has lost.
 * @param {Message[]} messages  @param {any} schema of OpenCode's messages
 */
export async function revive(messages, schema) {
  const lost = (/** @type {Part} */ part) => part.type === "media" && !part.media.mediaType
  for (const message of messages.filter(({ role, content }) => role === "user" && content.some(lost))) {
    const index = messages.indexOf(message)
    try {
      messages[index] = /** @type {Message} */ ((await import("effect")).Schema.decodeUnknownSync(schema)(message))
    } catch {
      const parts = message.content.map((part) => (part.type === "media" ? { type: "text", text: TEXT.lostMedia } : part))
      messages[index] = withContent(message, parts)
    }
  }
  return messages
}
