// Stores a checkpoint on OpenCode 1.x, with no model call: a user's message, its summary, and a compaction part.
//
// No call makes a summary, or puts a message anywhere but at the end. So both are posted as prompts, and rewritten as
// they pass through `chat.message`. That is undocumented. If OpenCode does not take the summary, the first message is
// still a checkpoint to Foldline, and nothing to the model.
import { shaped, withMessages } from "../shape.js"
import { fromRows } from "./messages.js"

const SPARE_ROWS = 64 // that may have come after the checkpoint's place

/** For each message on its way through `chat.message`, by id. @type {Map<string, (message: any, parts: Part[]) => void>} */
export const rewrites = new Map()

/**
 * Stores the cuts that are waiting, if there are any.
 * @param {Hub} host  @param {import("./calls.js").Session1} session
 * @param {{ in_step: boolean, message?: string }} moment
 */
export async function storeCheckpoint(host, session, moment) {
  if (session.state.cannotStore) return
  const reply = await host.engine.ask(() => ({ type: "storing", session: session.id, ...moment }))
  if (reply?.type !== "store" || !reply.shape.checkpoint) return
  const { shape, after, goes_on } = reply
  const stored = reply.shape.checkpoint
  const all = await session.rows(reply.rows + SPARE_ROWS)
  const rows = all.slice(0, all.findIndex(({ info }) => info.id === after) + 1)
  const { created } = rows[rows.length - 1].info.time
  const foldline = withMessages(stored, shaped(fromRows(sinceCompaction(rows)), stored.metadata.foldline.model, shape))

  // With the time of the message before them, these ids sort straight after it.
  const [holder, summary] = [`${after}f0`, `${after}f1`]
  const parts = [
    { type: "text", text: stored.title, ignored: true, metadata: { foldline } },
    { type: "text", text: stored.metadata.recent, synthetic: true },
  ]
  const { info, parts: written } = await post(session, holder, parts, (message) => (message.time = { created }))
  if (info.time.created !== created) {
    // Out of its place it would hide messages that it does not hold. The cuts go on waiting, and shaping each request.
    session.state.cannotStore = true
    for (const { id } of written) await session.call("DELETE", `/message/${holder}/part/${id}`)
    return
  }
  const answer = await post(session, summary, [{ type: "text", text: stored.summary, ignored: true }], (message, [text]) => {
    const { providerID, modelID } = message.model
    for (const name of ["model", "system", "format", "tools"]) delete message[name]
    delete text.ignored
    Object.assign(message, {
      role: "assistant",
      parentID: holder,
      summary: true,
      finish: goes_on ? "tool-calls" : "stop",
      time: { created, completed: Date.now() },
      ...{ providerID, modelID, mode: "compaction", agent: "compaction", path: { cwd: session.directory, root: session.directory } },
      ...{ cost: 0, tokens: { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } } },
    })
  })
  if (answer.info.role === "assistant") {
    const id = `${written.at(-1)?.id}f0`
    await session.call("PATCH", `/message/${holder}/part/${id}`, { id, sessionID: session.id, messageID: holder, type: "compaction", auto: false })
  }
  void host.tell("stored", session.id)
}

/** @param {import("./calls.js").Session1} session  @param {string} id  @param {object[]} parts  @param {(message: any, parts: Part[]) => void} rewrite */
async function post(session, id, parts, rewrite) {
  rewrites.set(id, rewrite)
  await session.post(parts, { messageID: id }).finally(() => rewrites.delete(id))
  return session.row(id)
}

/** The rows that OpenCode would send, in its order: its newest summary comes before the tail that it kept. @param {Row[]} rows */
export function sinceCompaction(rows) {
  const at = rows.findLastIndex(({ info }) => info.role === "assistant" && info.summary && info.finish && !info.error)
  const start = at < 0 ? -1 : rows.findIndex(({ info }) => info.id === rows[at].info.parentID)
  if (start < 0) return rows
  const tailId = rows[start].parts.find(({ type }) => type === "compaction")?.tail_start_id
  const tail = rows.findIndex(({ info }) => info.id === tailId)
  return [...rows.slice(start, at + 1), ...(tail < 0 ? [] : rows.slice(tail, start)), ...rows.slice(at + 1)]
}
