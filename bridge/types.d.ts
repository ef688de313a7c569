// The bridge's own types. The engine's side of each is in core/engine/protocol.py.

type Context = import("@opencode/plugin").Plugin.Context
type RequestEvent = import("@opencode/plugin/promise/session").SessionCompaction
type Listing = Awaited<ReturnType<typeof import("./request.js").listingOf>>

/** Written above the bridge when it is installed. */
declare const INSTALL: { python: string; build: string; path: string; project: boolean }
declare const TEXT: Record<
  "marker" | "command" | "engineDown" | "unmanaged" | "retrying" | "toolAway" | "held" | "leftOut" | "afterResult" | "lostMedia",
  string
> & { tools: { name: string; description: string; input: Record<string, unknown> }[] }

type Part = { type: string; text?: string; [field: string]: any }
type Message = { id?: string; role: string; content: Part[]; metadata?: any }
type Edits = Record<string, Record<string, string>>
type Checkpoint = { id: string; model: string; edits?: Edits; messages: Message[] }
type Action = { call: "compact" | "synthetic" | "interrupt" | "remember"; input: any }
type Refusal = { message: string; status: number; overflow: boolean | null }
type Caching = { anchors: string[]; edge: string; spare: string[] }
type Positions = { anchors: number[]; cleared: number; spare: string[] }

type Shape = {
  revision: string
  base: string
  drop: string[]
  insert: Record<string, Message[]>
  edits: Edits
  adds?: boolean
  checkpoint?: { summary: string; metadata: { recent: string; foldline: object } }
}

type Reply = {
  shape?: Shape
  ask?: string
  templated?: boolean
  unprompted?: boolean
  max_tokens?: number
  caching?: Caching
  hide_tools?: string[]
  own_tools_only?: boolean
  confirm?: boolean
  debug?: boolean
  text?: string
  error?: string
  again?: boolean
  native?: boolean
  away?: boolean
  actions?: Action[]
}

type SessionState = {
  shape?: Shape
  reply?: Reply
  fixed?: string
  generation?: number
  positions?: Positions
  committing?: boolean
  purpose?: "step" | "compaction" // of the newest request
  judged?: boolean // its error has been looked at
  retrying?: boolean // and OpenCode is to make it again
  again?: boolean // the next request is that one
  shrinks?: number // how often it has been refused with no engine to help
  outOfTurn?: boolean // the newest request has a message that a strict provider would refuse
  strictly?: "tried" | "kept" // such messages are joined
  signed?: boolean // the engine knows that its requests are
  warned?: boolean
}
