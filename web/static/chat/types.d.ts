// What the gateway's chela.conversation method answers. The Go types of the same names define it.

export interface Block {
  type: "text" | "thinking" | "image" | "toolCall";
  text?: string;
  thinking?: string;
  id?: string;
  name?: string;
  arguments?: Record<string, unknown>;
}

export interface Message {
  role: "user" | "assistant" | "toolResult";
  content: Block[] | null;
  preamble?: string;
  synthetic?: boolean;
  model?: string;
  usage?: Usage;
  toolCallId?: string;
  isError?: boolean;
  callStatus?: "denied" | "skipped" | "interrupted";
  details?: { status?: string; diffs?: FileDiff[] };
}

export interface FileDiff {
  path: string;
  added: number;
  removed: number;
  hunks?: string;
  leftOut?: string;
}

export interface Usage {
  totalTokens: number;
  cost: { total: number };
}

export interface Entry {
  seq: number;
  runId?: string;
  time: string;
  message?: Message;
  /** The files that it sends, mentions or has written. */
  files?: import("../lib/files.js").FileInfo[];
  compaction?: { summary: string; tokensBefore: number; tokensAfter?: number };
}

export interface Outcome {
  runId: string;
  sessionId?: string;
  status: "ok" | "error" | "aborted";
  reply?: string;
  error?: string;
  notices?: string[];
  skipped?: string;
  model?: string;
  usage?: Usage;
  startedAt: string;
  endedAt: string;
}

export interface RunState {
  state: "waiting" | "running" | "ready" | "parked" | "ended";
  channel?: string;
  guest?: string;
  compact?: boolean;
  retry?: boolean;
  recovered?: boolean;
  outcome?: Outcome;
}

export interface Session {
  key: string;
  sessionId: string;
  title: string;
  settings: { label?: string; model?: string; thinking?: string };
  updatedAt: string;
  createdAt: string;
  archivedAt?: string;
  /** A reset has replaced this conversation. */
  earlier?: boolean;
  /** Where its first untrusted text came from. */
  untrusted?: string;
  entries: number;
  contextTokens: number;
  model: string;
  cost: number;
}

export interface FoundSession extends Session {
  passage?: { seq: number; text: string };
  running?: boolean;
}

export interface View {
  session: Session;
  entries: Entry[];
  runs: Record<string, RunState>;
  active?: string;
  waiting: { id: string; text: string }[];
  inputs: Record<string, RunState>;
  model?: string;
  contextWindow?: number;
  textOnly?: boolean;
  noModel?: string;
}
