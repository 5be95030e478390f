/** The whole story of a run, as plain JSON that needs no server and no blob store. These types are public. */
import type {
  Approval,
  AssistantMessage,
  CallUsage,
  DecisionType,
  Effect,
  FailureKind,
  FileRef,
  Json,
  Labels,
  RunContext,
  RunEnding,
  RunErrorCode,
  RunOptions,
  StopReason,
  TextMessage,
  ToolWaitSubject,
  Usage,
  WaitOutcome,
} from '../protocol';

export interface Recording {
  version: 1;
  runId: string;
  agent: string;
  /** ISO 8601. */
  startedAt: string;
  /** Why this is not the whole run. A caller is incomplete if one of its sub-agents is. */
  incomplete?: string;
  input: string;
  files?: RecordedFile[];
  context?: RunContext;
  labels?: Labels;
  thread?: string;
  /** After a retry, the limits are those that the run went on with. */
  options: Pick<RunOptions, 'limits' | 'onLimit' | 'allowTools' | 'autoApprove'>;
  /** The thread's conversation when the run began. */
  earlier?: RecordedMessage[];
  /** What came before the first model call, as during a `delay`. */
  before?: Said[];
  steps: RecordedStep[];
  /** How often the run had ended and was retried. Its steps go on across those endings. */
  retries?: number;
  /** Absent while the run is open. */
  ending?: RecordedEnding;
  /** Includes that of its sub-agents. */
  usage: Usage;
}

export interface RecordedFile extends Omit<FileRef, 'blob' | 'data'> {
  /** Its bytes, in base64. */
  data: string;
}

/** A provider's own data, such as its reasoning, is left out. */
export type RecordedMessage =
  Omit<AssistantMessage, 'native'> | (Omit<TextMessage, 'files'> & { files?: RecordedFile[] });

/** One reply of a model, and what followed from it. */
export interface RecordedStep {
  /** Absent for an ordinary step. */
  purpose?: 'last_answer' | 'summary';
  model?: string;
  /** As the model gave it, before validation. */
  reply: { text: string; calls: { tool: string; args: Json }[] };
  /** Why the reply was of no use. */
  problem?: { kind: string; message: string };
  usage?: CallUsage;
  /** One for each of the reply's calls, in order. Empty if the reply was an answer or of no use. */
  calls: RecordedCall[];
  /** What came from outside, from when the model was asked for this reply until it was asked for the next. */
  then?: Said[];
}

export interface RecordedCall {
  /** The step and the position, such as `3.1`. */
  id: string;
  tool: string;
  /** Absent if the tool was unknown or the arguments were invalid. */
  effect?: Effect;
  /** As the tool got them or would have, with defaults and a person's edit. */
  args: Json;
  /** Only if a person edited the call: the arguments before that, with defaults. */
  askedArgs?: Json;
  /** `not_run`: it was invalid, rejected or skipped, as `kind` says. `open`: the recording ends before its result. */
  outcome: 'done' | 'failed' | 'unknown' | 'not_run' | 'open';
  /**
   * Where the result came from, if not from the tool. With `key`, `person` or `middleware`, this call did not act.
   * `person`: an earlier call with an unknown outcome was found to have happened.
   */
  via?: 'key' | 'reconcile' | 'person' | 'agent' | 'middleware';
  /** The name of the middleware that answered or refused the call. */
  middleware?: string;
  /** The text that the model was given, or the failure's message. */
  result?: string;
  /** An untrusted tool returned text, which has no fields even if it reads as JSON. */
  isText?: true;
  /** Digests of the values in the fields that an untrusted tool excepts. */
  origins?: string[];
  kind?: FailureKind;
  /** The tool's advice to the model, with a failure. */
  hint?: string;
  files?: RecordedFile[];
  /** What its tool's `quota` counted for `args`. */
  amount?: number;
  /** When a side effect began, in ISO 8601. */
  at?: string;
  /** Digests of its shared key and its quota as they were then. */
  rules?: { key?: string; quota?: string };
  /** The run undid it before it ended. */
  undone?: true;
  approvals?: RecordedApproval[];
  /** What it waited for. The outcome is absent if it still waits. */
  wait?: ToolWaitSubject & { outcome?: WaitOutcome; waitedMs?: number };
  subAgent?: Recording;
}

export interface RecordedApproval {
  /** `paused`: nobody was asked, and a person rejected the call when they lifted its pause. */
  why: Approval['why'] | 'paused';
  /** With `quota`: how much all runs had used. */
  quotaUsed?: number;
  /** The run's own user was asked to confirm the call. */
  from?: 'user';
  /** Absent if it still waits. */
  decision?: DecisionType | 'expired' | 'withdrawn';
  by?: string;
  reason?: string;
  /** Of an edit, as the person gave them. */
  args?: Json;
  /** Of `happened`. */
  result?: Json;
  /** Where several people had to approve: those who had before this decision. */
  approvedBy?: string[];
}

/**
 * An `answer` is a message that became the result of a question. What comes while a sub-agent works is passed on to it,
 * and so is in both recordings.
 */
export type Said = (
  | { type: 'message' | 'answer'; text: string; files?: RecordedFile[]; by?: string }
  | { type: 'event'; event: string; payload?: Json }
) & {
  /** It came while the model wrote the `reply`, or while the call at this index ran or waited. Absent: after them all. */
  during?: 'reply' | number;
};

export interface RecordedEnding {
  status: RunEnding['status'];
  code?: RunErrorCode;
  message?: string;
  reason?: StopReason;
  output?: unknown;
}
