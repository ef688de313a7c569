// A request and its response on OpenCode 1.x, where no hook sees HTTP. `chat.headers` tags each step's request, and a
// wrapper around the global `fetch` finds it. A login plugin's own `fetch` ends there too.
//
// To have a refused request made again, its error is swapped for an empty stream. OpenCode then starts a new step.
import { cannotRewrite, isSigned, rewrite } from "../anthropic.js"
import { intercepts, retriesInvalid, SIZE_STATUSES, watched } from "../refusals.js"

export const TAG = "x-foldline-session"
const WRAPPED = Symbol.for("foldline.fetch")

/** @param {Hub} host */
export function wrapFetch(host) {
  const global = /** @type {any} */ (globalThis)
  const first = !global[WRAPPED]
  global[WRAPPED] = send.bind(null, host)
  if (!first) return
  const inner = globalThis.fetch
  /** @type {(input: any, init?: RequestInit) => Promise<Response>} */
  const wrapper = (input, init) => {
    const given = init?.headers ?? input?.headers
    const headers = given && new Headers(given)
    return headers?.has(TAG) ? global[WRAPPED](inner, input, { ...init, headers }) : inner(input, init)
  }
  globalThis.fetch = Object.assign(wrapper, inner)
}

/** @param {Hub} host  @param {typeof fetch} inner  @param {any} input  @param {RequestInit & { headers: Headers }} init */
async function send(host, inner, input, init) {
  const session = init.headers.get(TAG) ?? ""
  const state = host.state(session)
  const { promise, resolve } = /** @type {PromiseWithResolvers<void>} */ (Promise.withResolvers())
  state.streamed = promise
  if (await prepare(host, session, input, init).catch(() => false)) return emptyStream()
  const response = await inner(input, init)
  if (response.ok) {
    return watched(response, async (error, stream) => {
      const again = await triesAgain(host, session, error, 0)
      if (again) stream.terminate()
      return again
    }, async (empty) => {
      if (empty && state.sent?.ask) await host.tell("spoke", session, { text: "" }) // no hook tells of an empty reply
      resolve()
    })
  }
  const again = response.status < 500 && (await triesAgain(host, session, await response.clone().text(), response.status).catch(() => false))
  return again ? emptyStream() : response
}

const emptyStream = () => new Response("", { headers: { "content-type": "text/event-stream" } })

/** True if the request must be shaped again. @param {Hub} host  @param {string} session  @param {any} input  @param {RequestInit & { headers: Headers }} init */
async function prepare(host, session, input, init) {
  const { positions, measure } = host.state(session)
  const signed = isSigned(init.headers)
  if (!signed) init.headers.delete(TAG)
  if (!positions && !measure) return
  const text = await (init.body ? new Response(init.body) : input.clone()).text()
  if (measure?.(JSON.parse(text))) return true
  if (positions && signed) await cannotRewrite(host, session)
  else if (positions) init.body = rewrite(text, init.headers, positions)
}

/** @param {Hub} host  @param {string} session  @param {string} body  @param {number} status */
async function triesAgain(host, session, body, status) {
  const state = host.state(session)
  let again = await intercepts(host, session, body, status)
  const invalid = status ? SIZE_STATUSES.includes(status) : /invalid_request|validation/i.test(body)
  if (!state.judged && invalid) again = await retriesInvalid(host, session, body, status)
  Object.assign(state, { judged: state.judged || again, again, retrying: false })
  return again
}
