// Decides whether a refused request is made again, in the same turn: the engine may have a smaller one to try.
import { isOverflow } from "./verdict.js"

const MOST_CHARS = 4000
const PEEKED_BYTES = 1 << 20 // a response's opening events can repeat the whole system prompt
export const SIZE_STATUSES = [400, 413, 422]
const ERROR_EVENT = /^(?:data: ?)?(\{.*\})\s*$/gm
const MIGHT_BE_ERROR = /"(error|exception|response\.failed)"|exception/i
const OUTPUT_BEGAN = /"(content|text|thinking|reasoning\w*|delta|arguments|partial_json)": ?"[^"]|"(functionCall|toolUse)"/

/** The provider's own words in an error's body. @param {string} body */
function messageIn(body) {
  try {
    const parsed = JSON.parse(body)
    const error = parsed.error ?? parsed.response?.error ?? parsed
    return `${typeof error === "string" ? error : (error.message ?? error.Message ?? error.detail ?? body)}`
  } catch {
    return body
  }
}

/** The body of an error event, if the text holds one. @param {string} text */
export function errorIn(text) {
  if (!MIGHT_BE_ERROR.test(text)) return
  for (const [, json] of text.matchAll(ERROR_EVENT)) {
    try {
      const event = JSON.parse(json)
      if (event.error || event.response?.error || event.type === "error") return json
    } catch {} // the rest of it is still to come
  }
  return /:exception-type[^{]*(\{.*?"\})/s.exec(text)?.[1] // in Bedrock's binary framing
}

/** @param {Hub} host  @param {string} session  @param {Refusal} refusal */
async function tryAgain(host, session, refusal) {
  const state = host.state(session)
  const reply = await host.tell("refused", session, { refusal: { ...refusal, message: refusal.message.slice(0, MOST_CHARS) } })
  if (reply?.type === "verdict") return reply.again
  state.shrinks = refusal.overflow ? (state.shrinks ?? 0) + 1 : 0
  return state.shrinks > 0 && state.shrinks <= FIGURES.shares.length
}

/**
 * Whether the error is an overflow, and its request is to be made again.
 * @param {Hub} host  @param {string} session  @param {string} body  @param {number} status
 */
export async function intercepts(host, session, body, status) {
  const message = messageIn(body)
  // Without OpenCode's verdict, any error that could be about size is worth a trial, as is one that gives no reason.
  const overflow = (await isOverflow(host.calls.major, message, body, status)) ?? null
  const suspect = overflow ?? (!status || SIZE_STATUSES.includes(status))
  if (!suspect && (status || message)) return false
  const state = host.state(session)
  state.judged = true
  return (state.retrying = await tryAgain(host, session, { message, status, overflow }))
}

/**
 * Whether to try again after an invalid request that is no overflow.
 * @param {Hub} host  @param {string} session  @param {string} body  @param {number} status
 */
export const retriesInvalid = async (host, session, body, status) =>
  (await tryAgain(host, session, { message: messageIn(body), status, overflow: false })) || triesStrictly(host.state(session))

/**
 * Watches a stream until its output begins. If an error comes first, `ends` may end the stream in its place.
 * @param {Response} response  @param {(error: string, stream: TransformStreamDefaultController) => Promise<boolean>} ends
 * @param {(empty: boolean) => void | Promise<void>} done
 */
export function watched(response, ends, done = () => {}) {
  const decoder = new TextDecoder()
  /** @type {string | undefined} */
  let opening = ""
  const watcher = new TransformStream({
    async transform(chunk, stream) {
      if (opening !== undefined) {
        opening += decoder.decode(chunk, { stream: true })
        const error = errorIn(opening)
        if (error || opening.length > PEEKED_BYTES || OUTPUT_BEGAN.test(opening)) opening = undefined
        if (error && (await ends(error, stream).catch(() => false))) return
      }
      stream.enqueue(chunk)
    },
    flush: () => done(opening !== undefined),
  })
  return new Response(response.body?.pipeThrough(watcher), response)
}

/**
 * OpenCode's own compaction would have flattened turns that the provider does not take, such as a prompt straight after
 * a result. Joining them hides nothing, so it needs no engine. It is taken back if it does not help.
 * @param {SessionState} state
 */
function triesStrictly(state) {
  if (state.strictly === "kept") return false
  state.strictly = !state.strictly && state.outOfTurn ? "tried" : undefined
  return Boolean(state.strictly)
}

/** An overflow that failed the turn before the bridge saw it. @param {SessionState} state  @returns {Refusal | undefined} */
export function unseenOverflow(state, message = "", status = 0) {
  if (state.purpose === "step" && !state.judged) return { message: message.slice(0, MOST_CHARS), status, overflow: true }
}
