// The OpenCode plugin: its hooks, tools and command. It reports to the engine and does what that says.
import { isSigned, rewrite } from "./anthropic.js"
import { Host } from "./host.js"
import { onFrame, onResponse, onRetry, unseenOverflow } from "./refusals.js"
import { listingOf, OWN_TOOLS, shapeRequest } from "./request.js"

/** A hook that throws fails the user's turn. @template T  @param {(event: T) => Promise<unknown>} hook */
const safely = (hook) => async (/** @type {T} */ event) => void (await hook(event).catch(() => {}))

/** @param {Context} ctx  @param {Host} host  @param {Map<string, Listing>} listings */
async function registerRequests(ctx, host, listings) {
  for (const [hook, purpose] of /** @type {const} */ ([["context", "step"], ["generate", "side"], ["compaction", "compaction"]])) {
    await ctx.session.hook(hook, safely(async (event) => {
      const key = `${event.model.providerID}/${event.model.id}`
      const model = listings.get(key) ?? (await listingOf(ctx, key))
      listings.set(key, model)
      await shapeRequest(host, event, purpose, model)
    }))
  }
}

/** @param {Context} ctx  @param {Host} host */
async function registerHttp(ctx, host) {
  await ctx.session.hook("http.request", safely(async (event) => {
    const state = host.sessions.get(event.sessionID)
    if (!state?.positions || event.kind === "title") return
    if (!isSigned(event.request)) event.request = await rewrite(event.request, state.positions)
    else if (!state.signed || state.positions.cleared) state.signed = Boolean(await host.tell("signed", event.sessionID))
  }))
  await ctx.session.hook("http.response", safely((event) => onResponse(host, event)))
  await ctx.session.hook("experimental.ws.receive", safely((event) => onFrame(host, event)))
  await ctx.session.hook("retry", safely((event) => onRetry(host, event)))
  // Copilot bills a request that ends on a user's message as the user's own, unless it is told otherwise.
  await ctx.session.hook("model.request", (event) => {
    if (event.kind === "primary" && host.sessions.get(event.sessionID)?.sent?.unprompted) event.headers["x-initiator"] = "agent"
  }, { providerID: "github-copilot" })
}

/** @param {Context} ctx  @param {Host} host */
async function registerTools(ctx, host) {
  /** @param {string} name  @param {any} input  @param {import("@opencode/plugin/promise/tool").ToolContext} call */
  async function execute(name, input, { sessionID, agent, messageID, id }) {
    const state = host.state(sessionID)
    if (state.sent?.confirm && name !== "recall") {
      await ctx.permission.assert({ sessionID, agent, action: "compress", resources: [name], source: { type: "tool", messageID, id } })
    }
    const event = () => ({ type: "tool", session: sessionID, name, input, message: messageID })
    let reply = await host.engine.ask(event)
    for (let pause = 2; reply?.type === "wait" && pause < 5000; pause *= 1.5) {
      await new Promise((resolve) => setTimeout(resolve, pause))
      reply = await host.engine.ask(event)
    }
    if (reply?.type !== "result") throw new Error(reply && "error" in reply ? reply.error : TEXT.toolAway)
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
    const confirm = event.action === "compress" && host.sessions.get(event.sessionID)?.sent?.confirm
    if (confirm && event.effect === "allow") event.effect = "ask"
  })
  await ctx.tool.hook("execute.before", (event) => {
    const held = host.sessions.get(event.sessionID)?.sent?.own_tools_only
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
      /** @type {{ type?: string, message?: string, status?: number }} */
      const error = "error" in event.data ? event.data.error : {}
      const overflow = unseenOverflow(host.state(event.data.sessionID), error)
      const reply = await host.tell("ended", event.data.sessionID, { outcome: event.type.split(".")[2], error: error.message, overflow })
      await host.warn(event.data.sessionID, reply)
    }
  }
}

export default {
  id: "foldline",
  /** @param {Context} ctx */
  async setup(ctx) {
    const host = Host.join(ctx)
    const listings = new Map()
    await registerRequests(ctx, host, listings)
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
      host.close(ctx.location.directory)
    }
  },
}
