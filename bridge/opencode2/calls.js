// What the bridge asks of OpenCode 2, and has it do.
import { isLoopback } from "../request.js"

// The packages that speak Anthropic's Messages API, as OpenCode names them once it has resolved the user's config.
const MESSAGES_API = /^(@opencode\/ai\/providers\/(anthropic|anthropic-compatible|.+[/-]messages)|aisdk:@ai-sdk\/(google-vertex\/)?anthropic)$/
const CLAUDE_AGENT = "@opencode/claude-agent"

/** @implements {Calls} */
export class OpenCode2 {
  major = 2

  /** @param {Context} ctx */
  constructor(ctx) {
    this.ctx = ctx
    this.version = ctx.app.version
    this.channel = ctx.app.channel ?? "latest"
  }

  /** @param {Hub} host  @param {Action["call"]} call  @param {any} input */
  async make(host, call, input) {
    const { sessionID, foldline } = input
    if (call === "compact" && input.id) host.state(sessionID).committing = true
    if (call !== "remember") return this.ctx.session[call](input)
    // An update replaces all of the metadata, which other plugins use too.
    const { metadata } = await this.ctx.session.get({ sessionID })
    await this.ctx.session.update({ sessionID, metadata: { ...metadata, foldline } })
  }
}

/** Only limits and prices: an entry also holds the provider's key. @param {Context} ctx  @param {string} key  @returns {Promise<Listing>} */
export async function listingOf(ctx, key) {
  const models = await ctx.model.list().then(({ data }) => data, () => [])
  /** @type {any} */
  const model = models.find(({ providerID, id }) => `${providerID}/${id}` === key)
  const cost = model?.cost?.find((/** @type {any} */ tier) => !tier.tier)
  const ttl = /^(\d+)([smh])$/.exec(model?.settings?.cache?.ttl ?? "")
  return {
    key,
    context: model?.limit?.context ?? 0,
    input_limit: model?.limit?.input ?? 0,
    output_limit: model?.limit?.output ?? 0,
    input_price: cost?.input ?? 0,
    output_price: cost?.output ?? 0,
    read_price: cost?.cache?.read ?? 0,
    write_price: cost?.cache?.write ?? 0,
    model_id: model?.modelID ?? "",
    anthropic_api: MESSAGES_API.test(model?.package ?? ""),
    replays: model?.package === CLAUDE_AGENT,
    cache_seconds: ttl ? Number(ttl[1]) * 60 ** "smh".indexOf(ttl[2]) : 0,
    loopback: isLoopback(model?.settings?.baseURL),
    alternates: /mistral$/.test(model?.package ?? ""),
    catalogued: Boolean(model?.time?.released),
  }
}
