// The plugin on OpenCode 2: its hooks, tools and command.
import { Host, safely } from "../host.js"
import { unseenOverflow } from "../refusals.js"
import { OWN_TOOLS, shapeRequest } from "../request.js"
import { withContent, withMessages } from "../shape.js"
import { needsConsent, refuseIfHeld, runTool } from "../tools.js"
import { listingOf, OpenCode2 } from "./calls.js"
import { INVALID, registerHttp } from "./http.js"

const NO_IDLE_HOOK = /^2\.[01]\./

/** @param {Context} ctx  @param {Host} host  @param {Map<string, Listing>} listings */
async function registerRequests(ctx, host, listings) {
  for (const [hook, purpose] of /** @type {const} */ ([["context", "step"], ["generate", "side"], ["compaction", "compaction"]])) {
    await ctx.session.hook(hook, safely(async (event) => {
      const key = `${event.model.providerID}/${event.model.id}`
      const model = listings.get(key) ?? (await listingOf(ctx, key))
      listings.set(key, model)
      await onRequest(host, /** @type {RequestEvent} */ (event), purpose, model)
    }))
  }
}

/** @param {Host} host  @param {RequestEvent} event  @param {Outgoing["purpose"]} purpose  @param {Listing} model */
async function onRequest(host, event, purpose, model) {
  const raw = /** @type {Message[]} */ (/** @type {unknown} */ (event.messages))
  const last = raw.at(-1)
  const { messages, actions, checkpoint, hidden, maxTokens } = await shapeRequest(host, {
    session: event.sessionID,
    purpose,
    model,
    messages: raw,
    system: event.system,
    preamble: event.system.map((part) => part.text).join("\n") + JSON.stringify(event.tools),
    tools: Object.keys(event.tools),
    closing: last?.role === "assistant" && !last.id && last.content[0]?.type === "text",
    resumable: !NO_IDLE_HOOK.test(host.calls.version),
    maxTokens: event.options.maxTokens ?? 0,
    revive: (shaped) => revive(shaped, raw[0]?.constructor),
  })
  if (checkpoint) {
    // Without `keepID: undefined`, OpenCode adds recent history of its own.
    const metadata = { ...checkpoint.metadata, keepID: undefined, foldline: withMessages(checkpoint, messages) }
    event.result = { summary: checkpoint.summary, metadata }
  } else event.messages = /** @type {any} */ (messages)
  for (const name of hidden) delete event.tools[name]
  if (maxTokens) event.options.maxTokens = maxTokens
  await host.act(actions)
}

/**
 * OpenCode takes an attachment only as an instance of its own class, which a stored message has lost.
 * @param {Message[]} messages  @param {any} schema of OpenCode's messages
 */
async function revive(messages, schema) {
  const lost = (/** @type {Part} */ part) => part.type === "media" && !part.media.mediaType
  for (const message of messages.filter(({ role, content }) => role === "user" && content.some(lost))) {
    const index = messages.indexOf(message)
    try {
      messages[index] = /** @type {Message} */ ((await import("effect")).Schema.decodeUnknownSync(schema)(message))
    } catch {
      const parts = message.content.map((part) => (part.type === "media" ? { type: "text", text: TEXT.lostMedia } : part))
      messages[index] = withContent(message, parts)
    }
  }
  return messages
}

/** @param {Context} ctx  @param {Host} host */
async function registerTools(ctx, host) {
  /** @param {string} name  @param {any} input  @param {import("@opencode/plugin/promise/tool").ToolContext} call */
  async function execute(name, input, { sessionID, agent, messageID, id }) {
    if (needsConsent(host, sessionID, name)) {
      await ctx.permission.assert({ sessionID, agent, action: "compress", resources: [name], source: { type: "tool", messageID, id } })
    }
    return { content: await runTool(host, { session: sessionID, name, input, message: messageID }) }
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
  await ctx.tool.hook("execute.before", (event) => refuseIfHeld(host, event.sessionID, event.tool))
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
      // An invalid request that never came to `retry` is an overflow.
      const overflow = error.type === INVALID ? unseenOverflow(host.state(event.data.sessionID), error.message, error.status) : undefined
      const reply = await host.tell("ended", event.data.sessionID, { outcome: event.type.split(".")[2], error: error.message, overflow })
      await host.warn(event.data.sessionID, reply)
    }
  }
}

/** @param {Context} ctx */
export async function setup(ctx) {
  if (!ctx.session) return // OpenCode 1.x calls this too
  const host = Host.join(new OpenCode2(ctx), ctx.location.directory)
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
}
