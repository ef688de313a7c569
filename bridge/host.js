// What all projects of one OpenCode process share: the engine, and what is known of each session.
import { existsSync } from "node:fs"
import { Engine } from "./engine.js"

const REMEMBERED = 256

/** Drops the oldest. @param {Map<string, unknown> | Set<string>} items */
const bound = (items) => items.size > REMEMBERED && items.delete(items.keys().next().value ?? "")

/** A hook that throws fails the user's turn. @template {unknown[]} T  @param {(...given: T) => Promise<unknown>} hook */
export const safely = (hook) => async (/** @type {T} */ ...given) => void (await hook(...given).catch(() => {}))

export class Host {
  /** @param {Calls} calls */
  constructor(calls) {
    this.calls = calls // any project's will do
    /** @type {Record<string, boolean>} */
    this.bridges = {}
    /** @type {Set<string>} */
    this.directories = new Set()
    /** @type {Map<string, SessionState>} */
    this.sessions = new Map()
    /** @type {Set<string>} */
    this.events = new Set()
    const own = { build: INSTALL.build, bridges: this.bridges, host: process.pid, major: calls.major, channel: calls.channel }
    this.engine = new Engine(
      () => ({ ...own, version: this.calls.version, directories: [...this.directories] }),
      (actions) => this.act(actions),
    )
  }

  /** OpenCode sets a plugin up once per project, and again whenever it is reloaded. @param {Calls} calls  @param {string} directory */
  static join(calls, directory) {
    /** @type {Map<string, Host>} */
    const hosts = (/** @type {any} */ (globalThis)[Symbol.for("foldline.hosts")] ??= new Map())
    const key = `${INSTALL.build} ${INSTALL.python}`
    for (const [name, other] of hosts) {
      if (name !== key) other.leave(INSTALL.path)
      if (other.engine.stopped) hosts.delete(name)
    }
    const host = hosts.get(key) ?? new Host(calls)
    hosts.set(key, host)
    host.calls = calls
    host.bridges[INSTALL.path] = INSTALL.project
    host.directories.add(directory)
    if (host.engine.child) host.engine.greet()
    else host.engine.start()
    return host
  }

  /** The file at `path` is gone, or is another version's now. @param {string} path */
  leave(path) {
    delete this.bridges[path]
    if (!Object.keys(this.bridges).length) this.engine.stop()
  }

  /** An idle project is shut down too, but its sessions can still be woken. @param {string} directory */
  close(directory) {
    if (existsSync(INSTALL.path)) return
    this.directories.delete(directory)
    this.engine.greet()
    this.leave(INSTALL.path)
  }

  /** @param {string} id */
  state(id) {
    const state = this.sessions.get(id) ?? {}
    this.sessions.delete(id)
    bound(this.sessions.set(id, state))
    return state
  }

  /** Whether another project's plugin has had this event. @param {string} id */
  heard(id) {
    if (this.events.has(id)) return true
    bound(this.events.add(id))
    return false
  }

  /** @param {Action[]} actions */
  async act(actions = []) {
    for (const { call, input } of actions) {
      await this.calls.make(this, call, input).catch((error) => {
        // A command is waiting for the turn that this would have started.
        if (call === "synthetic" && input.resume) void this.tell("ended", input.sessionID, { outcome: "failed", error: `${error}` })
      })
      if (call === "remember") void this.tell("stored", input.sessionID)
    }
  }

  /** @param {string} type  @param {string} session */
  async tell(type, session, details = {}) {
    const reply = await this.engine.ask(() => ({ type, session, ...details }))
    if (reply?.type === "act") await this.act(reply.actions)
    return reply
  }

  /** Why the session is unmanaged, if that is more than a passing absence. @param {Reply | undefined} reply */
  trouble(reply) {
    if (reply?.type === "unmanaged") return `${reply.error} ${TEXT.unmanaged}`
    return !reply && this.engine.down ? `${TEXT.engineDown} ${TEXT.unmanaged}` : ""
  }

  /** @param {string} sessionID  @param {Reply | undefined} reply */
  async warn(sessionID, reply, again = false) {
    const description = this.trouble(reply)
    const state = this.state(sessionID)
    if (!description || (state.warned && !again)) return
    state.warned = true
    const input = { sessionID, text: TEXT.notice, description, resume: false, metadata: { foldline: {} } }
    await this.act([{ call: "synthetic", input }])
  }
}
