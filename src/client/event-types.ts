/** What `run.events()` gives. Every event is plain JSON. */
import type {
  CallUsage,
  FileRef,
  Json,
  ModelCall,
  Note,
  ReplyProblem,
  RunEnding,
  RunErrorCode,
  ToolNote,
} from '../protocol';

export interface EventBase {
  /** The run that it happened in. A sub-agent's events carry the sub-agent's id and name. */
  runId: string;
  agent: string;
  /** ISO 8601. */
  at: string;
  /** Pass it as `after` to go on from here. */
  cursor: string;
}

/** Why an attempt gave no result. `kind` is a ModelErrorKind, a ToolErrorKind, or `lost` for a lost worker. */
export interface AttemptFailure {
  kind: string;
  message: string;
}

export interface StartEvent extends EventBase {
  type: 'start';
  input: string;
  files?: FileRef[];
  thread?: string;
}

interface OfModelCall extends EventBase {
  /** Counts the model's replies, from 1. A failed call has the step of the reply that follows it. */
  step: number;
  model: string;
  purpose?: ModelCall['purpose'];
}

export interface ModelStartEvent extends OfModelCall {
  type: 'model_start';
}

/** A model's reply. */
export interface ModelEvent extends OfModelCall {
  type: 'model';
  /** The whole text, whether or not it was streamed before. */
  text: string;
  /** Each of these gets exactly one `tool` event. `from` marks a call that the user is to confirm. */
  calls: { id: string; tool: string; args: Json; from?: 'user' }[];
  /** Absent when no request was made, as when middleware answered. */
  usage?: CallUsage;
  /** Of the last attempt. */
  ms: number;
  attempts: number;
  /** Of the attempt before the last. */
  lastFailure?: AttemptFailure;
  /** Why the reply was of no use. */
  problem?: { kind: ReplyProblem | RunErrorCode; message: string };
}

/** A model gave no reply in all its attempts. The next fallback is tried, if there is one. Discard the step's text. */
export interface ModelFailureEvent extends OfModelCall, AttemptFailure {
  type: 'model_failure';
  attempts: number;
}

/** More of a streamed reply. Live only: history does not hold it. */
export interface TextEvent extends EventBase {
  type: 'text';
  step: number;
  /** Where `text` starts in the reply. */
  offset: number;
  text: string;
}

/** A model call is attempted again. Discard the step's text. Live only. */
export interface RetryEvent extends OfModelCall {
  type: 'retry';
  /** The new attempt, from 2. */
  attempt: number;
  failure?: AttemptFailure;
}

interface OfToolCall extends EventBase {
  callId: string;
  tool: string;
  /** As the tool got them, with defaults and a person's edit. */
  args: Json;
  /** This is the undo of that call. */
  undo?: true;
  /** Of an undo: the sub-agent that made the call, if this run did not. */
  callRunId?: string;
}

/** History does not show the start of a read that runs as a local activity, so such a call has only its `tool` event. */
export interface ToolStartEvent extends OfToolCall {
  type: 'tool_start';
}

/** The result of a call. */
export interface ToolEvent extends OfToolCall, Pick<ToolNote, 'status' | 'content' | 'files' | 'kind' | 'via'> {
  type: 'tool';
  /** Where an error of no known kind was thrown, such as `agents.ts:12`. */
  thrownAt?: string;
  /** 0 when the tool did not run. */
  attempts: number;
  /** Of the last attempt, or of the sub-agent. Absent when the tool did not run. */
  ms?: number;
  /** Of the attempt before the last. */
  lastFailure?: AttemptFailure;
}

type Noted<Type extends Note['type']> = EventBase & Extract<Note, { type: Type }>;

export type ApprovalEvent = Noted<'approval'>;
export type DecisionEvent = Noted<'decision'>;
export type DecisionIgnoredEvent = Noted<'decision_ignored'>;
export type ApprovedEvent = Noted<'approved'>;
export type MessageEvent = Noted<'message'> & { by?: string };
export type MessageForwardedEvent = Noted<'message_forwarded'>;
export type ModelCutOffEvent = Noted<'model_cut_off'>;
export type EmittedEvent = Noted<'emitted'>;
export type SignalRefusedEvent = Noted<'signal_refused'>;
export type EventIgnoredEvent = Noted<'event_ignored'>;
export type WaitEvent = Noted<'wait'>;
export type WaitEndedEvent = Noted<'wait_ended'>;
export type RetriedEvent = Noted<'retried'>;
export type UndoRequestedEvent = Noted<'undo_requested'>;
export type UndoFinishedEvent = Noted<'undo_finished'>;
export type CompactedEvent = Noted<'compacted'>;

/** A cancel that named who asked for it. The run ends once a write in flight has finished. */
export interface CancelRequestedEvent extends EventBase {
  type: 'cancel_requested';
  by: string;
}

/** A run's last event, unless `retried` or `undo_requested` follows. The usage in its ending includes that of its sub-agents. */
export interface EndEvent extends EventBase {
  type: 'end';
  ending: RunEnding;
}

export type RunEvent =
  | StartEvent
  | ModelStartEvent
  | ModelEvent
  | ModelFailureEvent
  | ModelCutOffEvent
  | TextEvent
  | RetryEvent
  | ToolStartEvent
  | ToolEvent
  | ApprovalEvent
  | DecisionEvent
  | DecisionIgnoredEvent
  | ApprovedEvent
  | MessageEvent
  | MessageForwardedEvent
  | EmittedEvent
  | SignalRefusedEvent
  | EventIgnoredEvent
  | WaitEvent
  | WaitEndedEvent
  | CancelRequestedEvent
  | RetriedEvent
  | UndoRequestedEvent
  | UndoFinishedEvent
  | CompactedEvent
  | EndEvent;
