// The plugin on OpenCode 1.x: its hooks, tools and command. OpenCode makes one for each directory.
import { Host, safely } from "../host.js"
import { OWN_TOOLS, shapeRequest } from "../request.js"
import { needsConsent, refuseIfHeld, runTool } from "../tools.js"
import { OpenCode1 } from "./calls.js"
import { rewrites, sinceCompaction } from "./checkpoint.js"
import { TAG, wrapFetch } from "./http.js"
import { fromRows, lessBlocks, ownData, takeReminders, toRows, withReminders } from "./messages.js"
import { onEvent } from "./turns.js"

const CONSENT = "foldline" // a permission that is always asked for
const MOST_OUTPUT = 32000 // tokens that OpenCode allows an answer
const SIDE_AGENTS = ["title", "compaction", "summary"]
const STREAM_MS = 30000
const TOOL_NAME = /"name":"([^"]+)"/g

/** @param {{ client: any, directory: string }} input */
export async function server({ client, directory }) {
  const opencode = new OpenCode1(client)
  const host = Host.join(opencode, directory)
  const project = new Project(host, opencode, directory)
  wrapFetch(host)
  opencode.request("GET", "/global/health", {}).then(({ version }) => ((opencode.version = version), host.engine.greet()), () => {})
  return {
    config: async (/** @type {any} */ config) => project.configure(config),
    event: safely(({ event }) => onEvent(host, opencode, event)),
    dispose: async () => host.close(directory),
    "chat.message": safely(({ sessionID }, { message, parts }) => project.onMessage(sessionID, message, parts)),
    "experimental.session.compacting": async (/** @type {any} */ { sessionID }) => void project.compacting.add(sessionID),
    "experimental.chat.messages.transform": safely((_, { messages }) => project.onRequest(messages)),
    "experimental.chat.system.transform": safely(async ({ sessionID }, { system }) => project.systems.set(sessionID, system)),
    "chat.params": safely(async ({ sessionID, agent }, /** @type {any} */ params) => SIDE_AGENTS.includes(agent) || project.onParams(sessionID, params)),
    "chat.headers": safely(async ({ sessionID, agent, model }, { headers }) => {
      if (SIDE_AGENTS.includes(agent)) return
      headers[TAG] = sessionID
      // Copilot bills a request that ends on a user's message as the user's own, unless it is told otherwise.
      if (model.providerID.includes("github-copilot") && host.state(sessionID).sent?.unprompted) headers["x-initiator"] = "agent"
    }),
    "experimental.text.complete": safely(async ({ sessionID }, { text }) => host.state(sessionID).sent?.ask && host.tell("spoke", sessionID, { text })),
    "command.execute.before": async (/** @type {any} */ { command, sessionID, arguments: text }) => {
      if (command !== "compress") return
      await host.warn(sessionID, await host.tell("slash", sessionID, { text }), true)
      throw new Error(TEXT.answered) // the only way to keep the command from the model
    },
    "tool.execute.before": async (/** @type {any} */ { tool, sessionID }) => {
      const state = host.state(sessionID)
      state.calls = (state.calls ?? 0) + 1
      refuseIfHeld(host, sessionID, tool)
      await safely(async () => (await opencode.session(host, sessionID)).commit(host, { in_step: true }))()
    },
    // Otherwise every argument would be required.
    "tool.definition": async (/** @type {any} */ { toolID }, /** @type {any} */ definition) => {
      definition.jsonSchema = TEXT.tools.find(({ name }) => name === toolID)?.input ?? definition.jsonSchema
    },
    tool: Object.fromEntries(TEXT.tools.map(({ name, description, input }) => [
      name,
      { description, args: input.properties, execute: (/** @type {any} */ input, /** @type {any} */ context) => project.execute(name, input, context) },
    ])),
  }
}

class Project {
  /** @param {Host} host  @param {OpenCode1} opencode  @param {string} directory */
  constructor(host, opencode, directory) {
    this.host = host
    this.opencode = opencode
    this.directory = directory
    /** Sessions whose next `transform` is for OpenCode's own summary. @type {Set<string>} */
    this.compacting = new Set()
    /** The system prompt of each request on its way. @type {Map<string, string[]>} */
    this.systems = new Map()
    /** It is known only once a request has been shaped, so that of the last one stands in. @type {Map<string, Preamble>} */
    this.preambles = new Map()
    /** @type {Map<string, Listing> | undefined} */
    this.listings = undefined
    /** @type {Record<string, { steps?: number }>} */
    this.agents = {}
    this.setNative = (/** @type {boolean} */ _) => {}
  }

  /** The object stays live, and no file is changed. @param {any} config */
  configure(config) {
    const own = config.compaction
    this.setNative = (/** @type {boolean} */ on) => void (config.compaction = on ? { ...own, auto: true } : { ...own, auto: false, prune: false })
    this.setNative(false)
    this.agents = config.agent ?? {}
    config.command = { ...config.command, compress: { template: "$ARGUMENTS", description: TEXT.command } }
    // Agents that deny whatever they do not list, as `explore` does, must be able to fold too. The last rule counts.
    const named = OWN_TOOLS.map((name) => [name, config.permission?.[name] ?? "allow"])
    for (const owner of [config, ...Object.values(config.agent ?? {})]) {
      const rules = typeof owner.permission === "string" ? { "*": owner.permission } : owner.permission
      owner.permission = { ...rules, ...Object.fromEntries(named.filter(([name]) => !rules?.[name])), [CONSENT]: "ask" }
    }
  }

  /** @param {string} id  @param {any} message  @param {Part[]} parts */
  async onMessage(id, message, parts) {
    const state = this.host.state(id)
    state.directory = this.directory
    if (rewrites.has(message.id) || parts[0]?.ignored) {
      message.tools = state.user?.tools
      return rewrites.get(message.id)?.(message, parts)
    }
    state.user = { ...message }
    state.measured = false
    await Promise.all([state.ending, state.storing])
    const reply = await this.host.engine.ask(() => ({ type: "prompt", session: id }))
    if (reply?.type !== "act") return
    // A notice posted now would take the place of the prompt as the newest message.
    const notices = (reply.actions ?? []).map(({ input }) => input)
    state.notices = [...(state.notices ?? []), ...notices]
  }

  /** @param {Row[]} rows which OpenCode sends as they are left */
  async onRequest(rows) {
    const id = rows[0]?.info.sessionID ?? [...this.compacting][0]
    const compacted = this.compacting.delete(id)
    const { host, opencode } = this
    const state = Object.assign(host.state(id), { directory: this.directory, busy: true, calls: 0, streamed: undefined })
    // For its own summary OpenCode leaves out the checkpoint, which holds the latest request and the tail.
    const all = compacted ? sinceCompaction(await (await opencode.session(host, id)).rows()) : rows
    const user = all.filter(({ info }) => info.role === "user").reduce((one, other) => (one.info.time.created > other.info.time.created ? one : other)).info
    const key = `${user.model.providerID}/${user.model.modelID}`
    this.listings ??= await opencode.listings(this.directory).catch(() => undefined)
    const model = this.listings?.get(key) ?? { key, output_limit: 0, context: 0 }
    const known = this.preambles.get((state.usage = `${user.agent} ${key}`))
    const reminders = takeReminders(rows)
    const holder = compacted ? all.filter((row) => ownData(row)?.messages).map(lessBlocks) : []
    const { messages, actions, hidden, unmanaged } = await shapeRequest(host, {
      session: id,
      purpose: compacted ? "compaction" : "step",
      model,
      messages: fromRows([...holder, ...rows]),
      system: known?.system,
      preamble: known?.text ?? null,
      tools: known?.tools ?? [...OWN_TOOLS, "read"],
      closing: (state.steps = (state.steps ?? 0) + 1) >= (this.agents[user.agent]?.steps ?? Infinity),
      resumable: true,
      maxTokens: Math.min(model.output_limit || MOST_OUTPUT, MOST_OUTPUT),
      revive: async (shaped) => withReminders(shaped, reminders),
    })
    rows.length = 0
    for (const row of toRows(messages, user)) rows.push(row)
    if (!compacted) state.user ??= { ...user }
    state.hidden = hidden
    user.tools = { ...user.tools, ...Object.fromEntries(hidden.map((name) => [name, false])) }
    this.setNative(Boolean(unmanaged))
    await host.act(actions)
  }

  /** @param {string} id  @param {{ maxOutputTokens?: number }} params */
  onParams(id, params) {
    const state = this.host.state(id)
    const { usage = "", hidden = [], sent } = state
    if (params.maxOutputTokens && sent?.max_tokens) params.maxOutputTokens = Math.min(params.maxOutputTokens, sent.max_tokens)
    const system = this.systems.get(id)?.join("\n") ?? ""
    this.systems.delete(id)
    // Only the body has the tools. It is parsed for them once in a turn, and when the system prompt changes.
    state.measure = state.measured && this.preambles.get(usage)?.system === system ? undefined : (body) => {
      const tools = JSON.stringify(body.tools ?? body.toolConfig ?? [])
      const names = [...tools.matchAll(TOOL_NAME)].map(([, name]) => name.replace(/^mcp_/, "").toLowerCase())
      const [before, all] = [this.preambles.get(usage)?.tools, [...names, ...hidden]]
      this.preambles.set(usage, { system, text: system + tools, tools: all })
      state.measured = true
      // Foldline's tools must not be all that an agent has, nor too many.
      const misfit = names.length > FIGURES.mostTools || (names.length > 0 && names.every((name) => OWN_TOOLS.includes(name)))
      return misfit && all.length !== before?.length
    }
  }

  /** @param {string} name  @param {any} input  @param {any} context */
  async execute(name, input, { sessionID, messageID, ask }) {
    const { host } = this
    const session = await this.opencode.session(host, sessionID)
    if (needsConsent(host, sessionID, name)) await ask({ permission: CONSENT, patterns: [name], always: ["*"], metadata: {} })
    // A tool starts as soon as its call has come, and more calls may follow in the same response.
    if (name !== "recall") await Promise.race([session.state.streamed, pause(STREAM_MS)]).then(() => pause(20))
    const text = await runTool(host, { session: sessionID, name, input, message: messageID })
    await session.commit(host, { in_step: true, message: session.state.calls === 1 ? messageID : undefined })
    return text
  }
}

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms).unref())
