/** What a run takes and gives. These types are public. */
import type { Approval } from './approvals';
import type { ChangedFile } from './changed-files';
import type { FileRef } from './files';
import type { Json } from './json';
import type { Wait } from './waits';

/** What the caller knows about a run, such as a tenant or a user. Add your own fields by declaration merging. */
export interface RunContext {
  [key: string]: unknown;
}

/** Short texts by which runs are found, such as `{ tenant: 'acme' }`. */
export type Labels = Record<string, string>;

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
  /** Working time. Waits do not count. */
  duration?: Time;
  /** How often one call may give the same result while nothing changes. Default 2. */
  repeats?: number;
  /** Steps in a row in which every tool call failed. Default 5. */
  failures?: number;
}

export type OnLimit = 'answer' | 'stop' | 'fail';
export type OnFailure = 'undo' | 'keep';

export interface RunOptions {
  thread?: string;
  /** Each limit named here replaces the agent's. */
  limits?: Limits;
  onLimit?: OnLimit;
  /** Hides all other tools and refuses calls to them. */
  allowTools?: string[];
  context?: RunContext;
  /** At most 8, with names of up to 32 characters and values of up to 100. Sub-agents inherit them. */
  labels?: Labels;
  /** Names the labels that may differ between the runs of a thread. The thread neither takes nor compares them. */
  varyingLabels?: string[];
  /** Lifts `needsApproval`. A write after an unknown outcome or a reset still waits for a person. */
  autoApprove?: boolean;
  /** Fails the run with `unknown_agent` if the worker has the agent only as a sub-agent. For a name that a user gave. */
  refuseSubAgent?: boolean;
  /** The run begins this much later, or when it is sent a message. At most 365 days. */
  delay?: Duration;
}

/** A message of a thread: the input of a run, or one that the run was sent. */
export interface Replaced {
  run: string;
  /** The `id` of a message that the run was sent. Default: the run's input. */
  message?: string;
}

export interface RunInput extends RunOptions {
  agent: string;
  input: string;
  files?: FileRef[];
  /** The `id` of a start on a thread. The thread remembers it, and keeps it on the input's message. */
  inputId?: string;
  replaces?: Replaced;
}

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
  /** The server counted far fewer input tokens than were sent, so it seems to have dropped part of the prompt. */
  promptCut?: boolean;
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

/** `side_effects`: the run's record of its side effects has no room for another. */
export type StopReason =
  'model_calls' | 'tool_calls' | 'tokens' | 'cost' | 'duration' | 'loop' | 'failures' | 'budget' | 'side_effects';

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
  | 'tools_unavailable'
  | 'file_unreadable'
  | 'agent_code_failed'
  | 'thread_unavailable'
  | 'thread_moved_on'
  | 'thread_labels'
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
  /** The file, for a call of a workspace's file tool. */
  path?: string;
  cause?: string;
  /** Other runs that were told that the action is done. It stands until a person undoes it with `evenIfReliedOn`. */
  reliedOnBy?: string[];
}

export interface UndoOptions {
  /** Who asks. History keeps it. */
  by?: string;
  /** Also reverses an action that another run was told is done. */
  evenIfReliedOn?: boolean;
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
  /** In an ending, if there are any: the files that the workspace's file tools changed, and that were not restored. */
  changedFiles?: ChangedFile[];
  /** In an ending, if an undo was asked for: what became of each side effect. */
  undo?: UndoReport;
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
}

export type RunEnding<Output = unknown> = RunResult<Output> | (RunFailure & { output?: undefined });
export type RunPhase = 'queued' | 'running' | 'waiting' | RunEnding['status'];

/** The answer to the `status` query. */
export interface RunStatus extends Account {
  agent: string;
  state: RunPhase;
  step: number;
  approvals: Approval[];
  waits?: Wait[];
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
  /** What else it waits for. */
  waits?: Wait[];
  usage?: Usage;
  unknownOutcomes?: number;
}
