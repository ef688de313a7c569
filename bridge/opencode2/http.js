// A request and its response on OpenCode 2, which has hooks for both.
//
// It offers every error to its `retry` hook except an overflow, which ends the turn. So an overflow is caught on its
// way in, and swapped for an error that OpenCode does retry.
import { cannotRewrite, isSigned, rewrite } from "../anthropic.js"
import { safely } from "../host.js"
import { errorIn, intercepts, retriesInvalid, watched } from "../refusals.js"

export const INVALID = "provider.invalid-request"

/** @param {Context} ctx  @param {Hub} host */
export async function registerHttp(ctx, host) {
  await ctx.session.hook("http.request", safely(async (event) => {
    const positions = host.sessions.get(event.sessionID)?.positions
    if (!positions || event.kind === "title") return
    const headers = new Headers(event.request.headers)
    if (isSigned(headers)) return cannotRewrite(host, event.sessionID)
    const body = rewrite(await event.request.clone().text(), headers, positions)
    event.request = new Request(event.request, { headers, body })
  }))
  await ctx.session.hook("http.response", safely((event) => onResponse(host, event)))
  await ctx.session.hook("experimental.ws.receive", safely((event) => onFrame(host, event)))
  await ctx.session.hook("retry", safely((event) => onRetry(host, event)))
  // Copilot bills a request that ends on a user's message as the user's own, unless it is told otherwise.
  await ctx.session.hook("model.request", (event) => {
    if (event.kind === "primary" && host.sessions.get(event.sessionID)?.sent?.unprompted) event.headers["x-initiator"] = "agent"
  }, { providerID: "github-copilot" })
}

/** @param {Hub} host  @param {import("@opencode/plugin/promise/session").SessionHttpResponse} event */
async function onResponse(host, event) {
  const { response, sessionID } = event
  if (event.kind !== "primary") return
  if (response.ok) {
    event.response = watched(response, async (error, stream) => {
      const again = await intercepts(host, sessionID, error, 0)
      if (again) stream.error(new Error(TEXT.retrying))
      return again
    })
  } else if (response.status < 500 && (await intercepts(host, sessionID, await response.clone().text(), response.status))) {
    event.response = new Response(TEXT.retrying, { status: 503 })
  }
}

/** @param {Hub} host  @param {import("@opencode/plugin/promise/session").SessionWebSocketReceive} event */
async function onFrame(host, event) {
  const error = event.kind === "primary" && errorIn(event.frame)
  if (error && (await intercepts(host, event.sessionID, error, JSON.parse(error).status ?? 0))) {
    event.frame = JSON.stringify({ type: "error", status: 503, error: { type: "server_error", message: TEXT.retrying } })
  }
}

/** @param {Hub} host  @param {import("@opencode/plugin/promise/session").SessionRetry} event */
async function onRetry(host, event) {
  const state = host.state(event.sessionID)
  const { type, status = 0, response, message } = /** @type {any} */ (event.error)
  if (state.purpose === "step" && !state.judged && type === INVALID) {
    state.retrying = await retriesInvalid(host, event.sessionID, response?.body ?? message, status)
  }
  if (state.retrying) event.decision = { retry: true, delay: 0 }
  Object.assign(state, { judged: true, again: state.retrying, retrying: false })
}
