/**
 * Every name and type that crosses Temporal, but for what one workflow hands to another (`workflows/state.ts`, `host.ts`
 * and `thread.ts`). Histories hold these shapes: add optional fields, change none.
 */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

// Names

export const DEFAULT_TASK_QUEUE = 'holdfast';
export const WORKFLOWS = { run: 'agentRun', thread: 'agentThread' } as const;
export const SIGNALS = {
  decide: 'decide',
  undoOnCancel: 'undoOnCancel',
  handBack: 'handBack',
  join: 'join',
  turn: 'turn',
  leave: 'leave',
} as const;
export const QUERIES = { status: 'status', transcript: 'transcript', thread: 'thread' } as const;
export const SEARCH_ATTRIBUTES = { agent: 'HoldfastAgent', state: 'HoldfastState' } as const;
export const MEMO_KEY = 'holdfast';
export const threadWorkflowId = (thread: string): string => `holdfast-thread/${thread}`;

/** The start of a run's input, as listings show it. */
export const taskOf = (input: string): string => [...input.slice(0, 400)].slice(0, 200).join('');

/** The Temporal UI reads summaries and details as Markdown. In a one-line code span, text stays text. */
export const literal = (text: string): string =>
  `\`${String(text)
    .replaceAll('`', "'")
    .replace(/[\p{Cc}\p{Cf}\u2028\u2029]+/gu, ' ')}\``;

/** Sizes as JSON, in bytes. Together they keep each payload under Temporal's 2 MiB. */
export const MAX_BYTES = {
  input: 256_000,
  context: 16_000,
  reply: 300_000,
  result: 64_000,
  resultsOfReply: 400_000,
  error: 4_000,
  transcript: 1_000_000,
  ledger: 400_000,
} as const;

// Starting a run

/** What the caller knows about a run, such as a tenant or a user. Add your own fields by declaration merging. */
export interface RunContext {
  [key: string]: unknown;
}

/** Milliseconds, or text such as `'30s'`, `'10m'` or `'7d'`. */
export type Duration = number | string;

export interface ThreadLimits {
  modelCalls?: number;
  toolCalls?: number;
  tokens?: number;
  costUsd?: number;
}

export interface Limits<Time = Duration> extends ThreadLimits {
  /** Calls of single tools, by name. */
  perTool?: Record<string, number>;
  /** Working time. Waits for a person or for a thread do not count. */
  duration?: Time;
  /** How often one call may give the same result while nothing changes. Default 2. */
  repeats?: number;
  /** Steps in a row in which every tool call failed. Default 5. */
  failures?: number;
}

export type OnLimit = 'answer' | 'stop' | 'fail';

export interface RunOptions {
  thread?: string;
  /** Each limit named here replaces the agent's. */
  limits?: Limits;
  onLimit?: OnLimit;
  /** Hides all other tools and refuses calls to them. */
  allowTools?: string[];
  context?: RunContext;
  /** Lifts `needsApproval`. A write after an unknown outcome or a reset still waits for a person. */
  autoApprove?: boolean;
}

export interface RunInput extends RunOptions {
  agent: string;
  input: string;
}

// What a run gives

export interface TokenCounts {
  /** Includes the cached ones. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
}

export interface CallUsage extends TokenCounts {
  /** Absent when the model's price is not known. */
  costUsd?: number;
  estimated?: boolean;
}

export interface Usage extends TokenCounts {
  modelCalls: number;
  toolCalls: number;
  tokens: number;
  costUsd: number;
  /** A server reported no usage, so some tokens were estimated from the text. */
  estimated: boolean;
  /** A model had no known price, so `costUsd` leaves its calls out. */
  unpriced: boolean;
}

export type StopReason = 'model_calls' | 'tool_calls' | 'tokens' | 'cost' | 'duration' | 'loop' | 'failures';

export type ReplyProblem = 'parse_error' | 'empty_reply' | 'cut_off_reply' | 'invalid_output' | 'multiple_outputs';

export type RunErrorCode =
  | ReplyProblem
  | 'invalid_input'
  | 'unknown_agent'
  | 'price_unknown'
  | 'limit_exceeded'
  | 'model_failed'
  | 'model_refused'
  | 'content_filtered'
  | 'context_overflow'
  | 'agent_code_failed'
  | 'thread_unavailable'
  | 'cancelled'
  | 'terminated';

export interface UnknownOutcome {
  runId: string;
  callId: string;
  tool: string;
  args: Json;
  key?: string;
  /** Why nobody knows whether it happened. */
  cause: string;
}

export interface UndoEntry {
  runId: string;
  callId: string;
  tool: string;
  /** The start of the call's arguments. */
  brief: string;
  cause?: string;
}

export interface UndoReport {
  undone: UndoEntry[];
  notUndone: UndoEntry[];
  /** The write, or its undo, may or may not have happened. */
  unknown: UndoEntry[];
}

interface Account {
  runId: string;
  usage: Usage;
  unknownOutcomes: UnknownOutcome[];
}

export type RunResult<Output = unknown> = Account &
  (
    | { status: 'completed'; output: Output; reason?: undefined }
    | { status: 'stopped'; output: Output | string; reason: StopReason }
  );

export interface RunFailure extends Account {
  status: 'failed' | 'cancelled';
  code: RunErrorCode;
  message: string;
  reason?: StopReason;
  undo?: UndoReport;
}

export type RunEnding = RunResult | RunFailure;
export type RunPhase = 'queued' | 'running' | 'waiting' | RunEnding['status'];

/** The answer to the `status` query. */
export interface RunStatus extends Account {
  agent: string;
  state: RunPhase;
  step: number;
  approvals: Approval[];
}

/** What Temporal can list about a run with no worker. */
export interface RunMemo {
  agent: string;
  /** The start of the input. */
  task: string;
  state: RunPhase;
  /** As many pending approvals as fit; `waiting` counts them all. */
  approvals?: Approval[];
  waiting?: number;
  usage?: Usage;
  unknownOutcomes?: number;
}

// Approvals

export type DecisionType = 'approve' | 'edit' | 'reject' | 'happened';

export type Decision = { by?: string; reason?: string } & (
  | { type: 'approve' | 'reject' }
  | { type: 'edit'; args: Json }
  /** The earlier call with the unknown outcome did happen, with this result. The waiting call does not run. */
  | { type: 'happened'; result: Json }
);

/** `requestId` lets a sender find what became of its own signal. */
export type DecideSignal = Decision & { approvalId: string; requestId?: string };

export interface Approval {
  id: string;
  runId: string;
  agent: string;
  callId: string;
  tool: string;
  args: Json;
  /** What the call would do, such as a diff. */
  preview?: string;
  /** In a listing, large `args` are cut to a string. `run.approvals()` gives them whole. */
  truncated?: boolean;
  why: 'policy' | 'unknown_outcome' | 'reset';
  /** `why`, as a sentence for the person who decides. */
  explanation: string;
  decisions: DecisionType[];
  /** Why the last edit was refused. */
  problem?: string;
  requestedAt: string;
  expiresAt: string;
}

export type IgnoredBecause = 'malformed' | 'not_pending' | 'not_allowed' | 'invalid_edit';

// The transcript

export type ToolErrorKind =
  'invalid_arguments' | 'not_found' | 'permission_denied' | 'rate_limited' | 'transient' | 'timeout' | 'failed';

export type FailureKind =
  | ToolErrorKind
  | ReplyProblem
  | 'unknown_tool'
  | 'unknown_outcome'
  | 'not_started'
  | 'tool_changed'
  | 'middleware_failed'
  | 'rejected'
  | 'key_conflict'
  | 'repeated'
  | 'not_run';

export interface Failure {
  kind: FailureKind;
  message: string;
  hint?: string;
}

export interface AssistantMessage {
  role: 'assistant';
  content: string;
  /** Their results are the next messages, in this order. */
  calls?: { name: string; args: JsonObject }[];
  /** Reasoning, signatures and call ids. Only the model named by `author` gets them back. */
  native?: { author: string; data: Json };
}

/** With `error`, `content` is the failure's message; the worker words the rest when it calls the model. */
export interface TextMessage {
  role: 'user' | 'tool';
  content: string;
  error?: Omit<Failure, 'message'>;
  /** This run's input, which compaction keeps. */
  task?: boolean;
}

export type Message = AssistantMessage | TextMessage;

/** The first `length` messages of a transcript, for a worker that may have most of them already. */
export interface TranscriptDelta {
  /** Within an epoch of one execution, messages are only appended. */
  epoch: number;
  length: number;
  /** The last of those messages. A string names one that a worker made and kept. */
  tail: (Message | string)[];
}

export type TranscriptPage = { epoch: number; from: number; to: number };

// Policies, as a worker states them

export type Effect = 'read' | 'idempotent' | 'write';

export interface Backoff {
  attempts: number;
  initialMs: number;
  maxMs: number;
}

export interface ModelPolicy {
  name: string;
  timeoutMs: number;
  retry: Backoff;
  contextWindow?: number;
  usdPerInputToken?: number;
  taskQueue?: string;
}

export interface ToolPolicy {
  effect: Effect;
  timeoutMs: number;
  /** Absent when it is `TOOL_BACKOFF`. A write has one attempt whatever this says. */
  retry?: Backoff;
  taskQueue?: string;
  local?: boolean;
  repeatable?: boolean;
  reconcile?: boolean;
  undo?: boolean;
  decisions?: DecisionType[];
  /** The tool is this agent, run as a child workflow. */
  agent?: string;
}

export const TOOL_BACKOFF: Backoff = { attempts: 3, initialMs: 500, maxMs: 30_000 };

/** Fixed when a run starts. */
export interface RunPolicy {
  limits: Limits<number>;
  threadLimits?: ThreadLimits;
  onLimit: OnLimit;
  approvalTimeoutMs: number;
  models: ModelPolicy[];
  /** The size of the instructions and tool definitions. */
  promptBytes: number;
  notifies?: boolean;
  searchAttributes?: boolean;
  trace?: string;
}

// Activities

/** Whose call this is. */
export interface Caller {
  agent: string;
  context?: RunContext;
  trace?: string;
}

export type Refusal = { type: 'refused'; code: RunErrorCode; message: string };

export interface ModelCall extends Caller {
  /** A position in the agent's model and fallbacks. */
  model: number;
  step: number;
  /** Neither a last answer nor a summary offers tools. */
  purpose?: 'last_answer' | 'summary';
  /** What the text to summarise is cut to. */
  maxBytes?: number;
  allowTools?: string[];
  transcript: TranscriptDelta;
}

export interface ReadyCall {
  policy: ToolPolicy;
  /** Present when validation changed the arguments, as a default does. */
  args?: JsonObject;
  key?: string;
  /** `autoApprove` does not lift `always`. */
  ask?: boolean | 'always';
  preview?: string;
}

export type PreparedCall = ReadyCall | { error: Failure };

export type Verdict =
  /** One for each of the message's calls. */
  | { type: 'calls'; calls: PreparedCall[] }
  /** With no `output`, the message's text is the answer. */
  | { type: 'answer'; output?: Json }
  | { type: 'problem'; kind: ReplyProblem; message: string }
  | Refusal;

export interface ModelOutcome {
  model: string;
  message: AssistantMessage;
  ref?: string;
  verdict: Verdict;
  /** Absent when no request was made. */
  usage?: CallUsage;
  ms: number;
}

export type ModelErrorKind =
  'transient' | 'rate_limited' | 'timeout' | 'auth' | 'quota' | 'unknown_model' | 'bad_request' | 'context_overflow';

/** A model activity's heartbeat: the end of the text so far, which starts at `offset`. */
export interface StreamProgress {
  step: number;
  attempt: number;
  offset: number;
  text: string;
}

export interface ToolCall extends Caller {
  callId: string;
  tool: string;
  args: JsonObject;
  /** The effect that the workflow scheduled it for. */
  effect: Effect;
  /** Names the action; the idempotency key is its hash. */
  action: string;
  /** The execution that the workflow takes itself for. Another one means that it was reset. */
  execution?: string;
  approved?: boolean;
  maxBytes?: number;
  /** Undo the call, which returned `value`. */
  undo?: { value?: Json };
}

export type ToolDone = {
  type: 'done';
  content: string;
  ref?: string;
  /** What `undo` is given. */
  value?: Json;
  /** Middleware answered in the tool's place. */
  bypassed?: boolean;
};

export type ToolVerdict =
  | ToolDone
  /** `thrownAt` is a file's name and a line, for the tool's author. The model is not told. */
  | { type: 'failed'; error: Failure; thrownAt?: string }
  | { type: 'unknown'; cause: string }
  | { type: 'reset'; execution: string }
  | { type: 'delegate'; task: string };

export type ToolOutcome = ToolVerdict & { callId: string; ms: number };

export interface Activities {
  'holdfast.open'(input: unknown): Promise<{ type: 'opened'; policy: RunPolicy } | Refusal>;
  'holdfast.model'(call: ModelCall): Promise<ModelOutcome>;
  'holdfast.tool'(call: ToolCall): Promise<ToolOutcome>;
  'holdfast.reconcile'(call: ToolCall): Promise<ToolDone | { type: 'not_happened' }>;
  'holdfast.checkEdit'(edit: Caller & { tool: string; args: Json }): Promise<PreparedCall>;
  'holdfast.notify'(notice: Caller & { approval: Approval }): Promise<void>;
  /** Returns its notes, which puts them into history. */
  'holdfast.note'(entry: Caller & { notes: Note[] }): Promise<Note[]>;
  'holdfast.joinThread'(thread: string): Promise<void>;
  'holdfast.readThread'(thread: string): Promise<ThreadMemory>;
}

// What only the workflow knows, written into history for `events()`, `show` and the logs

export interface ToolNote {
  type: 'tool';
  callId: string;
  tool: string;
  status: 'done' | 'failed' | 'unknown';
  /** The result, or the failure's message. */
  content: string;
  kind?: FailureKind;
  /** Where the result came from, when not from running the tool. */
  via?: 'key' | 'reconcile' | 'person' | 'agent';
}

export type Note =
  | ToolNote
  | { type: 'approval'; approval: Approval }
  | {
      type: 'decision';
      approvalId: string;
      callId: string;
      tool: string;
      /** `withdrawn`: the call will not run anyway, as after a cancel. */
      decision: Decision | { type: 'expired' | 'withdrawn' };
      waitedMs: number;
      requestId?: string;
    }
  | { type: 'decision_ignored'; because: IgnoredBecause; message: string; approvalId?: string; requestId?: string }
  | { type: 'compacted'; method: 'shrink' | 'summary'; fromBytes: number; toBytes: number }
  | { type: 'end'; ending: RunEnding };

// Side effects and threads

/** A finished or doubtful side effect. It holds only what a later step can need. */
export interface EffectRecord extends Omit<UndoEntry, 'cause'> {
  key?: string;
  /** A hash of the arguments. */
  digest?: string;
  args?: JsonObject;
  result?: string;
  /** Why the outcome is unknown. */
  doubt?: string;
  /** A sub-agent was lost, and may have called any tool. */
  anyTool?: boolean;
  /** Why its one undo failed. */
  notUndone?: string;
  undo?: { agent: string; policy: ToolPolicy; action: string; value?: Json };
}

export interface ThreadMemory {
  messages: Message[];
  usage: Usage;
  /** Unknown outcomes, which hold back later runs too. */
  doubts: EffectRecord[];
}

export interface ThreadLeave {
  runId: string;
  /**
   * What the run adds. Absent when it never had its turn. Its `messages` follow the first `keep` old ones, and its
   * `doubts` replace old ones of the same call.
   */
  memory?: ThreadMemory & { keep: number };
}
