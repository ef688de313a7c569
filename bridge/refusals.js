// Has OpenCode make a refused request again, in the same turn, when the engine has a smaller one to try.
//
// OpenCode offers every error to its `retry` hook except an overflow, which ends the turn. So an overflow is caught on
// its way in, and swapped for an error that OpenCode does retry.
import { isOverflow } from "./verdict.js"

const MOST_CHARS = 4000
const PEEKED_BYTES = 1 << 20 // a response's opening events can repeat the whole system prompt
const SIZE_STATUSES = [400, 413, 422]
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
function errorIn(text) {
  if (!MIGHT_BE_ERROR.test(text)) return
  for (const [, json] of text.matchAll(ERROR_EVENT)) {
    try {
      const event = JSON.parse(json)
      if (event.error || event.response?.error || event.type === "error") return json
    } catch {} // the rest of it is still to come
  }
  return /:exception-type[^{]*(\{.*?"\})/s.exec(text)?.[1] // in Bedrock's binary framing
}

/** @param {import("./host.js").Host} host  @param {string} session  @param {Refusal} refusal */
async function tryAgain(host, session, refusal) {
  const state = host.state(session)
  const reply = await host.tell("refused", session, { refusal: { ...refusal, message: refusal.message.slice(0, MOST_CHARS) } })
  if (reply?.type === "verdict") return reply.again
  state.shrinks = refusal.overflow ? (state.shrinks ?? 0) + 1 : 0
  return state.shrinks > 0 && state.shrinks <= FIGURES.shares.length
}

/**
 * Whether the error is an overflow, and its request is to be made again.
 * @param {import("./host.js").Host} host  @param {string} session  @param {string} body  @param {number} status
 */
async function intercepts(host, session, body, status) {
  const message = messageIn(body)
  // Without OpenCode's verdict, any error that could be about size is worth a trial, as is one that gives no reason.
  const overflow = (await isOverflow(message, body, status)) ?? null
  const suspect = overflow ?? (!status || SIZE_STATUSES.includes(status))
  if (!suspect && (status || message)) return false
  const state = host.state(session)
  state.judged = true
  return (state.retrying = await tryAgain(host, session, { message, status, overflow }))
}

/** Watches a stream until its output begins. @param {Response} response  @param {(error: string) => Promise<boolean>} breaks */
function watched(response, breaks) {
  const decoder = new TextDecoder()
  /** @type {string | undefined} */
  let opening = ""
  const watcher = new TransformStream({
    async transform(chunk, stream) {
      if (opening !== undefined) {
        opening += decoder.decode(chunk, { stream: true })
        const error = errorIn(opening)
        if (error || opening.length > PEEKED_BYTES || OUTPUT_BEGAN.test(opening)) opening = undefined
        if (error && (await breaks(error).catch(() => false))) return stream.error(new Error(TEXT.retrying))
      }
      stream.enqueue(chunk)
    },
  })
  return new Response(response.body?.pipeThrough(watcher), response)
}

/** @param {import("./host.js").Host} host  @param {import("@opencode/plugin/promise/session").SessionHttpResponse} event */
export async function onResponse(host, event) {
  const { response, sessionID } = event
  if (event.kind !== "primary") return
  if (response.ok) event.response = watched(response, (error) => intercepts(host, sessionID, error, 0))
  else if (response.status < 500 && (await intercepts(host, sessionID, await response.clone().text(), response.status))) {
    event.response = new Response(TEXT.retrying, { status: 503 })
  }
}

/** @param {import("./host.js").Host} host  @param {import("@opencode/plugin/promise/session").SessionWebSocketReceive} event */
export async function onFrame(host, event) {
  const error = event.kind === "primary" && errorIn(event.frame)
  if (error && (await intercepts(host, event.sessionID, error, JSON.parse(error).status ?? 0))) {
    event.frame = JSON.stringify({ type: "error", status: 503, error: { type: "server_error", message: TEXT.retrying } })
  }
}

/** @param {import("./host.js").Host} host  @param {import("@opencode/plugin/promise/session").SessionRetry} event */
export async function onRetry(host, event) {
  const state = host.state(event.sessionID)
  const { type, status = 0, response, message } = /** @type {any} */ (event.error)
  if (state.purpose === "step" && !state.judged && type === "provider.invalid-request") {
    state.retrying = await tryAgain(host, event.sessionID, { message: messageIn(response?.body ?? message), status, overflow: false })
    state.retrying ||= triesStrictly(state)
  }
  if (state.retrying) event.decision = { retry: true, delay: 0 }
  Object.assign(state, { judged: true, again: state.retrying, retrying: false })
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

/**
 * An invalid request that failed the turn and never came to `retry` is an overflow that the bridge did not see coming.
 * @param {SessionState} state  @param {{ type?: string, message?: string, status?: number }} error
 * @returns {Refusal | undefined}
 */
export function unseenOverflow(state, { type, message = "", status = 0 }) {
  if (type !== "provider.invalid-request" || state.purpose !== "step" || state.judged) return
  return { message: message.slice(0, MOST_CHARS), status, overflow: true }
}
