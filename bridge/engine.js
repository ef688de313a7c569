// The engine: one child for the whole OpenCode process, restarted when it dies or hangs.
import { spawn } from "node:child_process"
import { createInterface } from "node:readline"

const SILENCE_MS = 3000
const START_MS = 10000
const REST_MS = 5000
const MAIN_CHANNELS = ["latest", "dev", "beta", "next", "prod"]

/** The store of this OpenCode, by OpenCode's own rule. @param {string} channel */
function storeName(channel) {
  const { OPENCODE_DB, OPENCODE_DISABLE_CHANNEL_DB = "" } = process.env
  const shared = MAIN_CHANNELS.includes(channel) || ["1", "true"].includes(OPENCODE_DISABLE_CHANNEL_DB)
  return OPENCODE_DB ?? (shared ? "opencode.db" : `opencode-${channel.replace(/[^a-zA-Z0-9._-]/g, "-")}.db`)
}

export class Engine {
  /** @param {() => Record<string, any>} hello  @param {(actions?: Action[]) => unknown} act */
  constructor(hello, act) {
    this.hello = hello
    this.act = act
    /** @type {import("node:child_process").ChildProcess | undefined} */
    this.child = undefined
    /** @type {Map<number, (reply?: Reply) => void>} */
    this.waiting = new Map()
    /** @type {NodeJS.Timeout | undefined} */
    this.watchdog = undefined
    this.serial = this.generation = this.failedStarts = this.restUntil = 0
    this.answered = this.stopped = false
  }

  get down() {
    return this.failedStarts >= 3
  }

  start() {
    if (this.child || this.stopped || performance.now() < this.restUntil) return
    const { channel, major } = this.hello()
    // OpenCode 1.x does not tell its channel, so there the engine looks for the store that it has open.
    const env = { ...process.env, ...(channel && { OPENCODE_DB: storeName(channel) }), FOLDLINE_OPENCODE_MAJOR: `${major}` }
    // -E and -P keep the project's own Python files and variables out of the engine.
    const child = spawn(INSTALL.python, ["-E", "-P", "-m", "foldline.core.engine"], {
      stdio: ["pipe", "pipe", "ignore"],
      // Otherwise glibc keeps the room of the largest output that each thread has ever held.
      env: { ...env, MALLOC_ARENA_MAX: "1", MALLOC_MMAP_THRESHOLD_: "131072" },
      windowsHide: true,
    })
    this.child = child
    this.answered = false
    this.generation++
    for (const end of ["error", "exit"]) child.on(end, () => this.lost(child))
    child.stdin?.on("error", () => {})
    if (child.stdout) createInterface({ input: child.stdout }).on("line", (line) => this.heard(child, line))
    child.unref()
    this.greet()
  }

  greet() {
    this.child?.stdin?.write(JSON.stringify({ type: "hello", ...this.hello() }) + "\n")
  }

  stop() {
    this.stopped = true
    this.child?.stdin?.end()
  }

  /** @param {import("node:child_process").ChildProcess} child  @param {string} line */
  heard(child, line) {
    if (child !== this.child || !line.startsWith("{")) return
    let reply
    try {
      reply = JSON.parse(line)
    } catch {
      return // cut off by the engine's death
    }
    this.answered = true
    this.failedStarts = 0
    const resolve = this.waiting.get(reply.id)
    this.waiting.delete(reply.id)
    this.watch()
    if (resolve) resolve(reply)
    else if (reply.type === "act") this.act(reply.actions)
  }

  /** @param {import("node:child_process").ChildProcess} child */
  lost(child) {
    if (child !== this.child) return
    child.kill("SIGKILL")
    this.child = undefined
    if (!this.answered) this.failedStarts++
    if (this.down) this.restUntil = performance.now() + REST_MS
    else setTimeout(() => this.start(), 50).unref()
    for (const resolve of this.waiting.values()) resolve()
    this.waiting.clear()
    this.watch()
  }

  watch() {
    clearTimeout(this.watchdog)
    const child = this.child
    if (!child || !this.waiting.size) return
    const hung = () => {
      if (!this.answered) this.failedStarts = 3 // waiting for it again would only hold up the turn
      this.lost(child)
    }
    this.watchdog = setTimeout(hung, this.answered ? SILENCE_MS : START_MS)
  }

  /**
   * Resolves to nothing if the engine stays away, or says to go on without it.
   * @param {() => object} event  @returns {Promise<Reply | undefined>}
   */
  async ask(event) {
    for (let attempt = 0; attempt < 3; attempt++) {
      this.start()
      if (!this.child) return
      const id = ++this.serial
      const began = performance.now()
      this.child.stdin?.write(JSON.stringify({ id, ...event() }) + "\n")
      /** @type {Reply | undefined} */
      const reply = await new Promise((resolve) => {
        if (this.waiting.set(id, resolve).size === 1) this.watch()
      })
      if (reply) return reply.type === "away" ? undefined : reply
      if (attempt && performance.now() - began >= SILENCE_MS) return
    }
  }
}
