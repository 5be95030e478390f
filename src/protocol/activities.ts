/** What the workflow asks of a worker, and what it gets back. */
import type { Approval, ApprovalOutcome, Decision } from './approvals';
import type { KeptFile, Restored } from './changed-files';
import type { Facts } from './facts';
import type { FileRef } from './files';
import type { Steering } from './mail';
import type { Json, JsonObject } from './json';
import type { AssistantMessage, Failure, TranscriptDelta } from './messages';
import type { Note } from './notes';
import type { CountedOutcome, OutcomeReport, Settled, Settlement } from './outcomes';
import type { PausableCall, PauseAnswer } from './pauses';
import type { Effect, RunPolicy, ToolPolicy } from './policy';
import type { PromptDigests, StoredPrompt, TranscriptPiece } from './requests';
import type { Rewind } from './rewind';
import type { CallUsage, Labels, Replaced, ReplyProblem, RunContext, RunEnding, RunErrorCode } from './run';
import type { CallQuota, CounterAnswer, CounterQuestion, KeyAnswer, KeyQuestion } from './shared';
import type { KeyRecord, LentLedger, ThreadMemory, ToolKey } from './stored';
import type { ToolWaitSubject } from './waits';

/** The agent and the run that an activity works for. */
export interface Caller {
  agent: string;
  context?: RunContext;
  trace?: string;
}

/** `passing`: the same request may work later. */
export type Refusal = { type: 'refused'; code: RunErrorCode; message: string; passing?: true };

/** `taskRef` is the worker's name for the message that holds the run's input. */
export type Opened = { type: 'opened'; policy: RunPolicy; taskRef?: string };

export interface AllowedTools {
  allowTools?: string[];
  /** In a sub-agent: the `allowTools` of the topmost run. A tool with side effects has to be among them. */
  allowSideEffects?: string[];
}

export interface ModelCall extends Caller, AllowedTools {
  /** A position in the agent's model and fallbacks. */
  model: number;
  step: number;
  /** Neither a last answer nor a summary may call tools. */
  purpose?: 'last_answer' | 'summary';
  /** What the text to summarise is cut to. */
  maxBytes?: number;
  /** The run's transcript says which words are Holdfast's. */
  marksNotices?: true;
  /** The run has finished a side effect. Set only after an unusable reply. */
  hasActed?: true;
  /** Detects a reset, as in a ToolCall. Set only if the run has side effects that it can undo. */
  execution?: string;
  transcript: TranscriptDelta;
  /** For readers of history: the whole transcript, when `transcript.tail` is not all that changed since the last call. */
  pieces?: TranscriptPiece[] | 'too_large';
  /** Digests of the prompt parts that this execution's history holds. If absent, the reply stores no prompt. */
  stored?: Partial<PromptDigests>;
  /** It is a local activity, which cannot query its run. */
  local?: true;
}

export interface ReadyCall {
  policy: ToolPolicy;
  /** Present when validation changed the arguments, as a default does. */
  args?: JsonObject;
  key?: string;
  /** The start of the workflow id of a shared key. */
  keyId?: string;
  quota?: CallQuota;
  /** `autoApprove` does not lift `always`. */
  ask?: boolean | 'always';
  /** Only if `needsApproval` states them. */
  from?: 'user';
  approvers?: number;
  approvalTimeoutMs?: number;
  preview?: string;
  /** Names the state of the world that `preview` was made from. */
  basis?: string;
  /** The digests of its targets, which an approval makes trusted. Only where outside text can enter the conversation. */
  targets?: string[];
  /** Outside text had entered the conversation, so the call's targets were checked. */
  checked?: true;
  /** That check found no trusted origin. */
  untrusted?: Approval['untrusted'];
  /** What the conversation hands on: its mark to a shared key, and its mark and origins to a sub-agent. */
  facts?: Facts;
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
  prompt?: StoredPrompt | 'too_large';
  /** The size of the deferred tools that the request offered. */
  foundBytes?: number;
  /** The input of a local model call. History does not hold a local activity's input, so its result repeats it. */
  call?: Omit<ModelCall, keyof Caller>;
  ms: number;
}

export type ModelErrorKind =
  'transient' | 'rate_limited' | 'timeout' | 'auth' | 'quota' | 'unknown_model' | 'bad_request' | 'context_overflow';

/** The kinds that are retried, and then waited out. */
export const PASSING_KINDS: readonly string[] = ['transient', 'rate_limited', 'timeout'] satisfies ModelErrorKind[];

/**
 * What is known of an idempotent call's attempts. `refused`: none of them acted. `ended`: one may have acted.
 * `unseen`: one timed out or lost its worker, and may even be running still.
 */
export type AttemptsSoFar = 'refused' | 'ended' | 'unseen';

/** The second detail of an activity's failure. The first is the name of the model or the tool. */
export interface FailureDetails {
  /** For an idempotent call: what is known of its attempts, including the one that has just failed. */
  soFar?: AttemptsSoFar;
  retryAfterMs?: number;
  /** The run was reset, and this is its execution now. No request was made. */
  resetTo?: string;
}

/** A model activity's heartbeat: the end of the text so far, which starts at `offset`. */
export interface StreamProgress {
  step: number;
  attempt: number;
  offset: number;
  text: string;
  /** How many attempts have failed so far, not counting those that lost their worker. */
  failures?: number;
}

export interface ToolCall extends Caller {
  /** In a sub-agent: the agents of the runs above it, outermost first. Their middleware wraps the call too. */
  callers?: string[];
  callId: string;
  tool: string;
  args: JsonObject;
  /** The effect that the workflow scheduled it for. */
  effect: Effect;
  /** Names the action; the idempotency key is its hash. */
  action: string;
  /** The execution id that the workflow has recorded. If the activity runs in another execution, the run was reset. */
  execution?: string;
  /** Set for an idempotent call, except in runs begun before 0.3.0. There, a call that got no answer counts as failed. */
  unansweredIsUnknown?: true;
  /** The run's, for a call that a pause can hold. */
  labels?: Labels;
  /** For such a call in a sub-agent: the tools that the runs above it called to get there. */
  callersTools?: string[];
  /** From the pause that has held this call, or an earlier one of its reply. */
  heldAt?: number;
  /** Its targets were checked, so middleware may not add any. */
  checked?: true;
  approved?: boolean;
  approvedBy?: string[];
  /** The `basis` of the preview that a person approved. */
  basis?: string;
  maxBytes?: number;
  /** For `find_tools`, which finds only what the run may call. */
  allowed?: AllowedTools;
  /** The thread that the files of the result belong to. */
  thread?: string;
  /** Undo the call, which returned `value`. `runId` made it, and may be a sub-agent. */
  undo?: { value?: Json; runId?: string };
  /** For `holdfast.reconcile`, when another workflow asks: the run that made the call. */
  runId?: string;
  /** For `holdfast.reconcile`: the call's verdict said that it was still running. */
  stillRunning?: true;
}

export type ToolDone = {
  type: 'done';
  content: string;
  files?: FileRef[];
  ref?: string;
  /** What `undo` is given. */
  value?: Json;
  /** What a file tool replaced. */
  kept?: KeptFile;
  /** Middleware answered in the tool's place. */
  bypassed?: boolean;
  /** The middleware that ended the call without passing it on. */
  middleware?: string;
  /** An untrusted tool returned text. A rehearsal must not find fields in it. */
  isText?: true;
  /** For the result's message. */
  facts?: Facts;
};

export interface ToolWait {
  subject: ToolWaitSubject;
  timeoutMs: number;
}

export type HeldAnswer = Exclude<PauseAnswer, { type: 'free' }>;

export type ToolVerdict =
  | ToolDone
  /** `thrownAt` is a file's name and a line, for the tool's author. The model is not told. */
  | { type: 'failed'; error: Failure; thrownAt?: string; middleware?: string }
  /** `stillRunning`: the call was given up, and nobody has seen the tool return. `advice` is for the tool's author. */
  | { type: 'unknown'; cause: string; stillRunning?: true; advice?: string; thrownAt?: string }
  | { type: 'reset'; execution: string }
  /** No attempt of the call has acted. */
  | { type: 'held'; answer: HeldAnswer }
  | { type: 'delegate'; task: string }
  | ({ type: 'wait' } & ToolWait);

/** The worker had no free slot for a tool, and began nothing. The call is to wait on `taskQueue`. An undo never gets this. */
export type ToolBusy = { type: 'busy'; taskQueue: string };

export type ToolOutcome = (ToolVerdict | ToolBusy) & { callId: string; ms: number };

/** How a write or its undo ended, from a worker that could not say so in time. `id` is that of its outcome. */
export interface LateResult {
  id: string;
  verdict: Extract<ToolVerdict, { type: 'done' | 'failed' | 'unknown' }>;
  /** Absent if the worker does not know either. */
  settlement?: Settlement;
}

/** Asks the `authorize` of each of these agents about a decision. */
export interface Authorization {
  agents: string[];
  decision: Decision;
  approval: Approval;
  requestId?: string;
}

export interface EditToCheck extends Caller {
  tool: string;
  args: Json;
  authorize?: Authorization;
  /** Names the run, if another workflow asks. A person then reads the errors, so they are in plain words. */
  previewOf?: string;
  /** Asks for the digests of the edit's targets. */
  withTargets?: true;
}

export type CheckedEdit = PreparedCall | { unauthorized: string };

export type EndNotice = Caller & { ending: RunEnding };

export type ApprovalNotice = Caller & { approval: Approval };

/** `notifies`: the agent has an `onApproval` too. */
export type FollowedApproval = ApprovalNotice & { notifies?: boolean };

/** `latest` has the fields of the approval that may have changed since it opened. */
export type ApprovalClosing = { outcome: ApprovalOutcome; latest?: Pick<Approval, 'callId' | 'approvedBy'> };

/** `unreadable`: it has not ended for good, Temporal no longer has it, or no worker can replay it. */
export type EndedAnswer = { type: 'answer'; value: unknown } | { type: 'never_ran' } | { type: 'unreadable' };

/** The activities that reach the workflows which runs share. */
export interface SharedActivities {
  /** A run that has been reset takes no key in the name of its old execution. */
  'holdfast.askKey'(question: KeyQuestion & { id: string }): Promise<KeyAnswer | { type: 'reset'; execution: string }>;
  'holdfast.askCounter'(question: CounterQuestion & { id: string }): Promise<CounterAnswer>;
  /** A second report of one outcome changes nothing. */
  'holdfast.reportOutcome'(report: OutcomeReport): Promise<void>;
  /** Returns those that are settled. The others will send the run `settled`. */
  'holdfast.watchOutcomes'(ids: string[]): Promise<Settled[]>;
}

/** The activities that talk only to Temporal. */
export interface TemporalActivities extends SharedActivities {
  'holdfast.joinThread'(thread: string): Promise<void>;
  /** Gives a message to the next run of the thread, which it starts if there is none. Returns that run's id. */
  'holdfast.forward'(steering: Steering): Promise<string>;
  /** Whether a worker took the model call that this execution scheduled last. */
  'holdfast.wasModelCallTaken'(nothing: undefined): Promise<boolean>;
  /** For a thread that does not know its labels: those of its earlier runs. `newcomers` do not count. */
  'holdfast.labelsOfThread'(newcomers: string[]): Promise<Labels>;
  'holdfast.readThread'(thread: string): Promise<ThreadMemory>;
  /** For a run that has the turn. It only reads. */
  'holdfast.rewind'(asked: { thread: string; replaced: Replaced }): Promise<Rewind>;
  /** The answer of each of these callers, in their order. */
  'holdfast.askCallers'(asked: ToolKey & Pick<LentLedger, 'keyHolders'>): Promise<KeyRecord[]>;
  'holdfast.queryEnded'(asked: { runId: string; executionId?: string; query: string }): Promise<EndedAnswer>;
  /** When Temporal received a signal of this execution. `index` counts those of that name, from 0. */
  'holdfast.signalTime'(signal: { name: string; index: number }): Promise<number>;
  /** Counts an unknown outcome for its tool's breaker, which may pause the tool. */
  'holdfast.countOutcome'(outcome: CountedOutcome): Promise<void>;
  /** Starts a workflow that goes on trying `holdfast.onEnd`. */
  'holdfast.retryOnEnd'(notice: EndNotice): Promise<void>;
}

export interface Activities extends TemporalActivities {
  'holdfast.open'(input: unknown): Promise<Opened | (Refusal & { hasOnEnd?: boolean })>;
  'holdfast.model'(call: ModelCall): Promise<ModelOutcome>;
  'holdfast.tool'(call: ToolCall): Promise<ToolOutcome>;
  /** Gives `unknown` if the call may still be running, or if it has ended with no result and has no `reconcile`. */
  'holdfast.reconcile'(
    call: ToolCall,
  ): Promise<ToolDone | { type: 'not_happened' } | { type: 'unknown'; cause: string }>;
  'holdfast.checkPause'(call: PausableCall & { heldAt?: number }): Promise<PauseAnswer>;
  'holdfast.restoreFile'(file: KeptFile): Promise<Restored>;
  'holdfast.checkEdit'(edit: EditToCheck): Promise<CheckedEdit>;
  /** `content` is for the model. It throws if the tool is gone. */
  'holdfast.checkEvent'(
    event: Caller & { tool: string; payload?: Json; maxBytes: number; args?: JsonObject },
  ): Promise<{ content: string; facts?: Facts } | { problem: string }>;
  /** Why the decision does not count, if it does not. */
  'holdfast.authorize'(asked: Authorization & { context?: RunContext }): Promise<string | undefined>;
  'holdfast.onEnd'(notice: EndNotice): Promise<void>;
  'holdfast.notify'(notice: ApprovalNotice): Promise<void>;
  'holdfast.onApprovalClosed'(notice: ApprovalNotice & ApprovalClosing): Promise<void>;
  /** Returns its notes, which puts them into history. If `authorize` refuses, it returns a note of that instead. */
  'holdfast.note'(entry: Caller & { notes: Note[]; authorize?: Authorization }): Promise<Note[]>;
}

export type ActivityName = keyof Activities;
export type InputOf<Name extends ActivityName> = Parameters<Activities[Name]>[0];
export type OutputOf<Name extends ActivityName> = Awaited<ReturnType<Activities[Name]>>;
