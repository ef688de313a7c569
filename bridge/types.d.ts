// The bridge's own types. The engine's side of each is in core/engine/protocol.py.

type Context = import("@opencode/plugin").Plugin.Context
type RequestEvent = import("@opencode/plugin/promise/session").SessionCompaction
type Hub = import("./host.js").Host
type Listing = { key: string; context: number; output_limit: number; input_limit?: number; alternates?: boolean; [field: string]: unknown }

/** What one version of OpenCode does for an action. */
interface Calls {
  major: number
  version: string
  channel?: string
  make(host: Hub, call: Action["call"], input: any): Promise<unknown>
}

/** Written above the bridge when it is installed. */
declare const INSTALL: { python: string; build: string; path: string; project: boolean }
declare const FIGURES: Record<"assumedWindow" | "compactAt" | "bytesPerToken" | "fileBytes" | "mostTools", number> & { shares: number[] }
declare const TEXT: Record<
  "notice" | "command" | "engineDown" | "unmanaged" | "retrying" | "toolAway" | "answered" | "held" | "leftOut" | "afterResult" | "lostMedia",
  string
> & { tools: { name: string; description: string; input: Record<string, any> }[] }

type Part = { type: string; text?: string; [field: string | symbol]: any }
type Message = { id?: string; role: string; content: Part[]; metadata?: any; by?: object; [source: symbol]: any }
type Row = { info: any; parts: Part[] } // a message as OpenCode 1.x stores it
type Preamble = { system: string; text: string; tools: string[] }
type ToolCall = { session: string; name: string; input: unknown; message: string }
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
  checkpoint?: Stored
}
type Stored = { title?: string; summary: string; metadata: { recent: string; foldline: { model: string } } }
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
  | { type: "store"; shape: Shape; after: string; rows: number; goes_on: boolean }
  | { type: "act"; actions?: Action[] }
  | { type: "result"; text: string; shape?: Shape; actions?: Action[] }
  | { type: "mistake" | "unmanaged"; error: string }
  | { type: "verdict"; again: boolean }
  | { type: "wait" | "away" }

/** A request as OpenCode has made it. */
type Outgoing = {
  session: string
  purpose: "step" | "side" | "compaction"
  model: Listing
  messages: Message[]
  system: unknown // for the debug log
  preamble: string | null
  tools: string[]
  closing: boolean
  resumable: boolean
  maxTokens: number
  revive?: (shaped: Message[]) => Promise<Message[]> // puts back what this OpenCode needs in them
}

type Outcome = { messages: Message[]; actions: Action[]; hidden: string[]; checkpoint?: Stored; maxTokens?: number; unmanaged?: boolean }

type SessionState = {
  shape?: Shape
  sent?: Sent // for the newest step
  preamble?: string | null // the system prompt and tools, as the engine last heard them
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
  // Only on OpenCode 1.x:
  directory?: string
  user?: any // the user's newest message
  busy?: boolean
  responding?: boolean // the newest response is unfinished
  error?: any // that the turn has met
  notices?: any[] // that wait for the turn's end
  ending?: Promise<void> // all that follows the end of the last turn
  storing?: Promise<void> // the newest checkpoint
  cannotStore?: boolean
  usage?: string // the agent and the model of the newest request
  hidden?: string[] // Foldline's tools that it does not offer
  measure?: (body: any) => boolean // takes its preamble, and says whether it must be shaped again
  steps?: number // in this turn
  measured?: boolean // in this turn
  streamed?: Promise<void> // its response's end, if the bridge has seen it go out
  calls?: number // that its response has made
}
