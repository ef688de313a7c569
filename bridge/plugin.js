// The OpenCode plugin. It reports to the engine and does what that says; its only decisions are for when that is away.
import { existsSync } from "node:fs"
import { positionsOf, rewrite } from "./anthropic.js"
import { Engine } from "./engine.js"
import { arrange, checkpointIn, edit, isMarker, revive } from "./shape.js"

const OWN_TOOLS = TEXT.tools.map((tool) => tool.name)
const REMEMBERED_SESSIONS = 64
const NATIVE_AT = 0.85

/** OpenCode sets a plugin up once per project, and again whenever it is reloaded. All of those share this. */
class Host {
  /** @param {Context} ctx */
  constructor(ctx) {
    this.build = INSTALL.build + INSTALL.python
    this.ctx = ctx // any project's will do: the session API is the process's
    /** @type {Set<string>} */
    this.directories = new Set()
    /** @type {Map<string, SessionState>} */
    this.sessions = new Map()
    /** @type {Set<string>} */
    this.events = new Set()
    const hello = () => ({ ...INSTALL, host: process.pid, version: ctx.app.version, directories: [...this.directories] })
    this.engine = new Engine(hello, (actions) => this.act(actions))
  }

  /** @param {string} id */
  state(id) {
    const state = this.sessions.get(id) ?? {}
    this.sessions.delete(id)
    if (this.sessions.set(id, state).size > REMEMBERED_SESSIONS) this.sessions.delete([...this.sessions.keys()][0])
    return state
  }

  /** Whether another project's plugin has had this event. @param {string} id */
  heard(id) {
    if (this.events.has(id)) return true
    if (this.events.add(id).size > 1000) this.events.delete([...this.events][0])
    return false
  }

  /** @param {Action[]} actions */
  async act(actions = []) {
    for (const { call, input } of actions) {
      if (call === "compact" && input.id) this.state(input.sessionID).committing = true
      await this.ctx.session[call](input).catch(() => {})
    }
  }

  /** @param {string} type  @param {string} session */
  async tell(type, session, details = {}) {
    const reply = await this.engine.ask(() => ({ type, session, ...details }))
    await this.act(reply?.actions)
    return reply
  }

  /** Why the session is unmanaged, if that is more than a passing absence. @param {Reply | undefined} reply */
  trouble(reply) {
    if (reply?.error) return `${reply.error} ${TEXT.unmanaged}`
    return !reply && this.engine.down ? `${TEXT.engineDown} ${TEXT.unmanaged}` : ""
  }

  /** @param {string} sessionID  @param {Reply | undefined} reply */
  async warn(sessionID, reply, again = false) {
    const description = this.trouble(reply)
    const state = this.state(sessionID)
    if (!description || (state.warned && !again)) return
    state.warned = true
    const input = { sessionID, text: TEXT.marker, description, resume: false, metadata: { foldline: {} } }
    await this.act([{ call: "synthetic", input }])
  }
}

/** @param {Context} ctx */
function hostFor(ctx) {
  const shared = /** @type {Record<symbol, Host | undefined>} */ (/** @type {unknown} */ (globalThis))
  const key = Symbol.for("foldline.host")
  if (shared[key]?.build !== INSTALL.build + INSTALL.python || shared[key].engine.stopped) {
    shared[key]?.engine.stop()
    shared[key] = new Host(ctx)
  }
  const host = shared[key]
  host.ctx = ctx
  host.directories.add(ctx.location.directory)
  if (host.engine.child) host.engine.greet()
  else host.engine.start()
  return host
}

/** Only limits and prices: an entry also holds the provider's key. @param {any} model  @param {string} key */
function listingOf(model, key) {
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
    anthropic_api: /anthropic/.test(model?.package ?? ""),
    cache_seconds: ttl ? Number(ttl[1]) * 60 ** "smh".indexOf(ttl[2]) : 0,
    loopback: /^https?:\/\/(localhost|127\.|\[::1\])/.test(model?.settings?.baseURL ?? ""),
    catalogued: Boolean(model?.time?.released),
  }
}

/** A hook that throws fails the user's turn. @template T  @param {(event: T) => Promise<unknown>} hook */
const safely = (hook) => async (/** @type {T} */ event) => void (await hook(event).catch(() => {}))

/** @param {Context} ctx  @param {Host} host */
function requestHooks(ctx, host) {
  /** @type {Map<string, ReturnType<typeof listingOf>>} */
  const listings = new Map()

  /** @param {import("@opencode/plugin/promise/session").SessionCompaction} event  @param {string} purpose */
  async function shapeRequest(event, purpose) {
    const state = host.state(event.sessionID)
    const key = `${event.model.providerID}/${event.model.id}`
    if (!listings.has(key)) {
      const models = await ctx.model.list().then(({ data }) => data, () => [])
      listings.set(key, listingOf(models.find((model) => `${model.providerID}/${model.id}` === key), key))
    }
    const model = listings.get(key)
    const fixed = event.system.map((part) => part.text).join("\n") + JSON.stringify(event.tools)
    const answer = await host.engine.ask(() => ({
      type: "request",
      session: event.sessionID,
      purpose,
      model,
      has_tools: "compress" in event.tools,
      max_tokens: event.options.maxTokens ?? 0,
      fixed: state.fixed === fixed && state.generation === host.engine.generation ? null : fixed,
      revision: state.shape?.revision ?? "",
    }))
    const reply = answer?.error ? undefined : answer
    if (reply && purpose === "step") Object.assign(state, { fixed, generation: host.engine.generation, reply })
    if (reply?.shape && purpose === "step") state.shape = reply.shape

    const raw = /** @type {Message[]} */ (/** @type {unknown} */ (event.messages))
    const checkpoint = checkpointIn(raw)
    const held = state.shape?.base === (checkpoint?.id ?? "") ? state.shape : undefined
    /** @type {Partial<Shape>} */
    const shape = reply?.shape ?? held ?? { edits: checkpoint?.edits }
    const arranged = arrange(raw, key, shape)
    if (purpose === "compaction") {
      const ours = reply || state.committing
      state.committing = false
      if (ours && shape.checkpoint) {
        const { summary, metadata } = shape.checkpoint
        const foldline = { ...metadata.foldline, messages: JSON.parse(JSON.stringify(arranged)) }
        event.result = { summary, metadata: { ...metadata, keepID: undefined, foldline } }
        return
      }
    }
    const messages = await revive(edit(arranged, shape.edits ?? {}), raw[0]?.constructor)
    if (reply?.ask) messages.push({ role: "user", content: [{ type: "text", text: reply.ask }] })
    const woken = isMarker(raw[raw.length - 1])
    event.messages = /** @type {any} */ (messages)
    const { hide_tools = [], caching } = reply ?? state.reply ?? {}
    for (const name of host.trouble(answer) ? OWN_TOOLS : hide_tools) delete event.tools[name]
    if (reply?.max_tokens) event.options.maxTokens = reply.max_tokens
    state.positions = caching && positionsOf(messages, caching)
    if (reply?.debug) void host.tell("snapshot", event.sessionID, { request: { system: event.system, messages } })
    if (reply) return host.act(reply.actions)
    if (purpose !== "step") return
    const input = { sessionID: event.sessionID }
    if (woken && messages.at(-1)?.role === "assistant") return host.act([{ call: "interrupt", input }])
    const size = (fixed + JSON.stringify(messages, (name, value) => (name === "data" || name === "uri" ? "" : value))).length / 3
    const window = Math.min(model?.context || 131072, model?.input_limit || Infinity)
    if (host.trouble(answer) && size > NATIVE_AT * window && messages.length > 4) await host.act([{ call: "compact", input }])
  }

  return { listings, shapeRequest }
}

/** @param {Context} ctx  @param {Host} host */
async function registerHttp(ctx, host) {
  await ctx.session.hook("http.request", safely(async (event) => {
    const positions = host.sessions.get(event.sessionID)?.positions
    if (positions && event.kind !== "title") event.request = await rewrite(event.request, positions)
  }))
  await ctx.session.hook("http.response", safely(async (event) => {
    const { status } = event.response
    if (event.kind !== "primary" || ![400, 413, 422].includes(status)) return
    const state = host.state(event.sessionID)
    const body = (await event.response.clone().text()).slice(0, 4000)
    const reply = await host.tell("refused", event.sessionID, { status, body, clearing: Boolean(state.positions?.cleared) })
    // OpenCode retries a 503, and builds the request anew for it.
    state.retrying = reply?.again
    if (reply?.again) event.response = new Response(TEXT.retrying, { status: 503 })
  }))
  await ctx.session.hook("retry", (event) => {
    const state = host.state(event.sessionID)
    if (state.retrying) event.decision = { retry: true, delay: 0 }
    state.retrying = false
  })
}

/** @param {Context} ctx  @param {Host} host */
async function registerTools(ctx, host) {
  /** @param {string} name  @param {any} input  @param {import("@opencode/plugin/promise/tool").ToolContext} call */
  async function execute(name, input, { sessionID, agent, messageID, id }) {
    const state = host.state(sessionID)
    if (state.reply?.confirm && name !== "recall") {
      await ctx.permission.assert({ sessionID, agent, action: "compress", resources: [name], source: { type: "tool", messageID, id } })
    }
    const event = () => ({ type: "tool", session: sessionID, name, input, message: messageID })
    let reply = await host.engine.ask(event)
    for (let pause = 2; reply?.again && pause < 5000; pause *= 1.5) {
      await new Promise((resolve) => setTimeout(resolve, pause))
      reply = await host.engine.ask(event)
    }
    if (!reply?.text) throw new Error(reply?.error ?? TEXT.toolAway)
    state.shape = reply.shape ?? state.shape
    await host.act(reply.actions)
    return { content: reply.text }
  }
  await ctx.tool.transform((tools) => {
    for (const tool of TEXT.tools) {
      tools.add({ ...tool, options: { codemode: false }, execute: (input, call) => execute(tool.name, input, call) })
    }
  })
  // Agents that deny whatever they do not list, as `explore` does, must be able to fold too.
  await ctx.agent.transform((agents) => {
    for (const { id, permissions } of agents.list()) {
      const unnamed = OWN_TOOLS.filter((name) => !permissions.some((rule) => rule.action === name))
      agents.update(id, (agent) => {
        for (const action of unnamed) agent.permissions.push({ action, resource: "*", effect: "allow" })
      })
    }
  })
  await ctx.permission.hook("evaluate", (event) => {
    const confirm = event.action === "compress" && host.sessions.get(event.sessionID)?.reply?.confirm
    if (confirm && event.effect === "allow") event.effect = "ask"
  })
  await ctx.tool.hook("execute.before", (event) => {
    const held = host.sessions.get(event.sessionID)?.reply?.own_tools_only
    if (held && !OWN_TOOLS.includes(event.tool)) throw new Error(TEXT.held)
  })
}

/** @param {Context} ctx  @param {Host} host  @param {Map<string, unknown>} listings  @param {AbortSignal} signal */
async function follow(ctx, host, listings, signal) {
  const ends = /** @type {const} */ (["session.execution.succeeded", "session.execution.failed", "session.execution.interrupted"])
  const types = /** @type {const} */ ([...ends, "session.deleted", "model.updated"])
  for await (const event of ctx.event.subscribe({ types, signal })) {
    if (!types.includes(event.type)) continue // OpenCode 2.1 sends every type
    if (event.type === "model.updated") listings.clear()
    else if (host.heard(event.id)) continue
    else if (event.type === "session.deleted") await host.tell("deleted", event.data.sessionID)
    else if (host.sessions.has(event.data.sessionID)) {
      const error = "error" in event.data ? event.data.error.message : ""
      const reply = await host.tell("ended", event.data.sessionID, { outcome: event.type.split(".")[2], error })
      await host.warn(event.data.sessionID, reply)
    }
  }
}

export default {
  id: "foldline",
  /** @param {Context} ctx */
  async setup(ctx) {
    const host = hostFor(ctx)
    const { listings, shapeRequest } = requestHooks(ctx, host)
    await ctx.session.hook("context", safely((event) => shapeRequest(event, "step")))
    await ctx.session.hook("generate", safely((event) => shapeRequest(event, "side")))
    await ctx.session.hook("compaction", safely((event) => shapeRequest(event, "compaction")))
    await ctx.session.hook("prompt", safely(async ({ sessionID }) => host.warn(sessionID, await host.tell("prompt", sessionID))))
    await ctx.session.hook("experimental.idle", safely(({ sessionID }) => host.tell("idle", sessionID)))
    await registerHttp(ctx, host)
    await registerTools(ctx, host)
    await ctx.command.transform((commands) => {
      commands.add({
        name: "compress",
        description: TEXT.command,
        execute: async ({ sessionID, prompt }) => host.warn(sessionID, await host.tell("slash", sessionID, { text: prompt.text }), true),
      })
    })
    const events = new AbortController()
    follow(ctx, host, listings, events.signal).catch(() => {})
    return () => {
      events.abort()
      if (!existsSync(INSTALL.path)) host.engine.stop()
    }
  },
}
