// The bridge's own types. The engine's side of each is in core/engine/protocol.py.

type Context = import("@opencode/plugin").Plugin.Context
type RequestEvent = import("@opencode/plugin/promise/session").SessionCompaction
type Listing = Awaited<ReturnType<typeof import("./request.js").listingOf>>

/** Written above the bridge when it is installed. */
declare const INSTALL: { python: string; build: string; path: string; project: boolean }
declare const FIGURES: Record<"assumedWindow" | "compactAt" | "bytesPerToken" | "fileBytes", number> & { shares: number[] }
declare const TEXT: Record<
  "notice" | "command" | "engineDown" | "unmanaged" | "retrying" | "toolAway" | "held" | "leftOut" | "afterResult" | "lostMedia",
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

type Revision = unknown // only the engine reads it

type Shape = {
  type: "shape" | "committing"
  revision: Revision
  base: string
  drop: string[]
  insert: Record<string, Message[]>
  edits: Edits
  checkpoint?: { summary: string; metadata: { recent: string; foldline: object } }
}
type Stubs = { type: "stubs"; revision: Revision; edits: Edits }

/** How a request goes out, apart from its shape. */
type Sent = {
  ask?: string
  templated: boolean
  unprompted?: boolean
  max_tokens?: number
  caching: Caching | null
  hide_tools: string[]
  own_tools_only?: boolean
  confirm?: boolean
  debug?: boolean
}

type Reply =
  | ({ type: "send"; shape: Shape | Stubs | null; actions?: Action[] } & Sent)
  | { type: "stop"; shape: Shape; actions: Action[] }
  | { type: "commit"; shape: Shape; actions: Action[] }
  | { type: "act"; actions?: Action[] }
  | { type: "result"; text: string; shape?: Shape; actions?: Action[] }
  | { type: "mistake" | "unmanaged"; error: string }
  | { type: "verdict"; again: boolean }
  | { type: "wait" | "away" }

type SessionState = {
  shape?: Shape
  sent?: Sent // for the newest step
  preamble?: string // the system prompt and tools, as the engine last heard them
  generation?: number // of that engine
  positions?: Positions
  committing?: boolean // the next compaction is Foldline's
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
