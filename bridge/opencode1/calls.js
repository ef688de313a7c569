// What the bridge asks of OpenCode 1.x, and has it do. All of it goes through OpenCode's HTTP API, in the same process.
import { isLoopback } from "../request.js"
import { storeCheckpoint } from "./checkpoint.js"

const ANTHROPIC_PACKAGES = ["@ai-sdk/anthropic", "@ai-sdk/google-vertex/anthropic"]
const TOAST_MS = 10000

/** @implements {Calls} */
export class OpenCode1 {
  major = 1
  version = "1" // until OpenCode has told it, which it cannot while its plugins load

  /** @param {any} client */
  constructor(client) {
    this.client = client
  }

  /** @param {string} method  @param {string} url  @param {Record<string, unknown>} query  @param {unknown} [body] */
  async request(method, url, query, body) {
    const headers = { "content-type": "application/json" }
    const { data, error, response } = await this.client._client.request({ method, url, query, body, headers })
    if (!response?.ok) throw new Error(error?.data?.message ?? `OpenCode refused ${method} ${url} with ${response?.status}`)
    return data
  }

  /** @param {Hub} host  @param {string} id */
  async session(host, id) {
    const state = host.state(id)
    state.directory ??= (await this.request("GET", `/session/${id}`, {})).directory
    return new Session1(this, id, state)
  }

  /** @param {Hub} host  @param {Action["call"]} call  @param {any} input */
  async make(host, call, input) {
    const session = await this.session(host, input.sessionID)
    if (call === "interrupt") return session.call("POST", "/abort")
    if (call === "synthetic") return input.resume === false ? session.notify(input) : session.wake(input)
    if (call === "remember") {
      const { metadata } = await session.info() // an update replaces all of it, and other plugins use it too
      return session.call("PATCH", "", { metadata: { ...metadata, foldline: input.foldline } })
    }
    if (!input.id) return session.compactNatively()
    // While a session works, a checkpoint must wait for a tool call or the turn's end. Otherwise it costs a request.
    session.state.committing = true
    if (!session.state.busy) await session.commit(host, { in_step: false })
  }

  /** Only limits and prices: the answer also holds every provider's key. @param {string} directory  @returns {Promise<Map<string, Listing>>} */
  async listings(directory) {
    const { providers } = await this.request("GET", "/config/providers", { directory })
    const all = providers.flatMap((/** @type {any} */ provider) => Object.values(provider.models).map((model) => listed(provider, model)))
    return new Map(all.map((/** @type {Listing} */ listing) => [listing.key, listing]))
  }
}

/** @param {any} provider  @param {any} model  @returns {Listing} */
const listed = (provider, { id, api, limit, cost, release_date }) => ({
  key: `${provider.id}/${id}`,
  context: limit.context,
  input_limit: limit.input ?? 0,
  output_limit: limit.output,
  input_price: cost.input,
  output_price: cost.output,
  read_price: cost.cache.read,
  write_price: cost.cache.write,
  model_id: api.id,
  anthropic_api: ANTHROPIC_PACKAGES.includes(api.npm),
  alternates: api.npm === "@ai-sdk/mistral",
  loopback: isLoopback(provider.options?.baseURL ?? api.url),
  catalogued: Boolean(release_date),
})

export class Session1 {
  /** @param {OpenCode1} opencode  @param {string} id  @param {SessionState} state */
  constructor(opencode, id, state) {
    this.opencode = opencode
    this.id = id
    this.state = state
    this.directory = state.directory
  }

  /** @param {string} method  @param {string} path  @param {unknown} [body] */
  call(method, path, body, query = {}) {
    return this.opencode.request(method, `/session/${this.id}${path}`, { directory: this.directory, ...query }, body)
  }

  info = () => this.call("GET", "")

  /** The newest, or all. @param {number} [limit]  @returns {Promise<Row[]>} */
  rows = (limit) => this.call("GET", "/message", undefined, { limit })

  /** @param {string} id  @returns {Promise<Row>} */
  row = (id) => this.call("GET", `/message/${id}`)

  /** OpenCode takes the agent, the model and more from the newest user's message, so Foldline's repeat the user's own. */
  async settings() {
    if (this.state.user) return this.state.user
    const { agent, model } = await this.info()
    return { agent, model: model && { providerID: model.providerID, modelID: model.id, variant: model.variant === "default" ? undefined : model.variant } }
  }

  /** @param {object[]} parts  @param {{ messageID?: string, wakes?: boolean }} options */
  async post(parts, { messageID, wakes = false } = {}) {
    const { agent, model, system, format } = await this.settings()
    const body = { messageID, parts, agent, model: model && { ...model, variant: undefined }, variant: model?.variant, system, format }
    return wakes ? this.call("POST", "/prompt_async", body) : this.call("POST", "/message", { ...body, noReply: true })
  }

  /** A message in a working session would cost a request, and any message makes a staged undo final. @param {any} input */
  async notify(input) {
    const { revert, model } = await this.info()
    if (!this.state.busy && !revert && model) return this.post(noticeParts(input))
    if (this.state.busy) this.state.notices = [...(this.state.notices ?? []), input]
    await this.opencode.request("POST", "/tui/show-toast", { directory: this.directory }, { message: input.description, variant: "info", duration: TOAST_MS })
  }

  /** A session that is still at work goes on by itself once it has the message. @param {any} input */
  async wake(input) {
    const wakes = !this.state.busy
    this.state.busy = true
    await this.post(noticeParts(input), { wakes }).catch((error) => {
      this.state.busy = !wakes
      throw error
    })
  }

  /** It answers only when the turn is over. */
  async compactNatively() {
    const { providerID, modelID } = (await this.settings()).model
    this.call("POST", "/summarize", { providerID, modelID, auto: true }).catch(() => {})
  }

  /** One at a time. @param {Hub} host  @param {{ in_step: boolean, message?: string }} moment */
  commit(host, moment) {
    const { committing, storing = Promise.resolve() } = this.state
    this.state.committing = false
    return (this.state.storing = committing ? storing.then(() => storeCheckpoint(host, this, moment)).then(() => {}, () => {}) : storing)
  }
}

/**
 * The user sees the first part. Without the second, an upgrade to OpenCode 2 would make it an empty prompt, which
 * providers refuse.
 * @param {any} input
 */
const noticeParts = ({ description, text, metadata }) => [
  { type: "text", text: description, ignored: true, metadata },
  { type: "text", text, synthetic: true },
]
