// Applies the engine's shape to OpenCode's messages.

/** @param {Message} message */
export const isNotice = (message) =>
  message.role === "user" && message.content.length === 1 && message.content[0].text === TEXT.notice

/** The message that holds Foldline's checkpoint. Only reminders can come before it. @param {Message[]} messages */
function holderIn(messages) {
  const first = messages.find((message) => message.role === "assistant" || message.metadata?.foldline?.messages)
  return first?.role === "user" ? first : undefined
}

/** @param {Message[]} messages  @returns {Checkpoint | undefined} */
export const checkpointIn = (messages) => holderIn(messages)?.metadata.foldline

/** @param {Message[]} messages  @param {string} model  @param {Partial<Shape>} shape */
export const shaped = (messages, model, shape) => edit(arrange(messages, model, shape), shape.edits ?? {})

/** Foldline's part of a checkpoint, with the messages that stand for it. @param {Stored} stored  @param {Message[]} messages */
export function withMessages({ metadata }, messages) {
  // After a checkpoint the system prompt has the current instructions, so the updates to them can go.
  const lasting = messages.filter(({ role, content }) => role !== "system" || content[0]?.type !== "text")
  return { ...metadata.foldline, messages: JSON.parse(JSON.stringify(lasting)) }
}

const PROVIDER_CHECKPOINT = "provider-checkpoint"

/** @param {Part} part */
export const isProviderCheckpoint = (part) => part.type === "compaction"

/**
 * The checkpoint's own messages in its place, less Foldline's notices, with the shape's drops and inserts.
 * @param {Message[]} messages  @param {string} model  @param {Partial<Shape>} shape
 */
function arrange(messages, model, { drop = [], insert = {} }) {
  const holder = holderIn(messages)
  /** @type {Checkpoint | undefined} */
  const checkpoint = holder?.metadata.foldline
  const carried = checkpoint?.messages.flatMap((message) => (checkpoint.model === model ? message : unsigned(message))) ?? []
  const dropped = new Set(drop)
  const inserted = new Map(Object.entries(structuredClone(insert)))
  const arranged = inserted.get("") ?? []
  const all = carried.concat(messages)
  // The provider's checkpoint comes first, as some of the user's messages and then an item that only it can read.
  const providers = dropped.has(PROVIDER_CHECKPOINT) ? all.findIndex(({ content }) => content.some(isProviderCheckpoint)) : -1
  /** @type {Message[] | undefined} */
  let due
  let dropping = false
  for (const message of all.slice(providers + 1)) {
    const { id, role } = message
    if (message === holder || isNotice(message)) continue
    if (due && role !== "tool") arranged.push(...due.splice(0))
    // A result has no id, and goes with its call.
    if (id && dropped.size) dropping = dropped.has(id)
    if (dropping && (id || role === "tool")) continue
    arranged.push(message)
    if (inserted.size) due = inserted.get(id ?? (message.content.some(isProviderCheckpoint) ? PROVIDER_CHECKPOINT : "none")) ?? due
  }
  return due ? arranged.concat(due) : arranged
}

/** A signature, like a provider's checkpoint, is good only for the model that made it. @param {Message} message */
function unsigned(message) {
  const parts = message.content.map(({ providerMetadata, native, ...part }) => part)
  const content = parts.filter((part) => !isProviderCheckpoint(part) && (part.type !== "reasoning" || part.text))
  return content.length ? [{ ...message, content }] : []
}

/** A lookup by a fresh string is several times faster in a map. @type {WeakMap<Edits, Map<string, Edits[string]>>} */
const indexes = new WeakMap()

/** @param {Shape} shape  @param {Stubs} more */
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
function edit(messages, edits) {
  const index = indexes.get(edits) ?? new Map(Object.entries(edits))
  indexes.set(edits, index)
  /** @type {Record<string, string> | undefined} */
  let changes
  let position = 0
  messages.forEach((message, at) => {
    if (message.role === "tool") {
      const [part] = message.content
      const [text, kept] = [changes?.[position], changes?.[`${position++}:files`]]
      if (text === undefined) return
      const files = kept ? part.result.value.filter((/** @type {Part} */ item) => item.type === "file").slice(0, Number(kept)) : []
      part.result = files.length ? { type: "content", value: [{ type: "text", text }, ...files] } : { type: "text", value: text }
      return
    }
    changes = index.get(message.id ?? "")
    position = 0
    // The model's own messages are never changed: it would imitate them.
    if (changes?.body === undefined || message.role !== "user") return
    const files = message.content.filter((part) => part.type === "media").slice(0, Number(changes["body:files"] ?? 0))
    messages[at] = withContent(message, [{ type: "text", text: changes.body }, ...files])
  })
  return messages
}

/** @param {Message} message  @param {Part[]} content */
export const withContent = (message, content) => ({ ...message, content })
