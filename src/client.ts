/** `holdfast/client`: starts, follows and answers runs. It loads no worker, no native module and no model SDK. */
export { DefinitionError } from './agent/definition';
export { BlobError, type BlobErrorCode } from './blobs';
export { blobStore } from './blobs/setting';
export { AgentClient, type AgentContext, type AgentOutput, type StartOptions } from './client/agent-client';
export type { PruneOptions, PruneReport } from './client/blobs/prune';
export { AgentRun } from './client/agent-run';
export type { ApprovalsOptions } from './client/approvals';
export type { ListedDecision } from './client/audit/decisions';
export type { AuditFilter, AuditGap, AuditOptions, AuditProgress, AuditRow } from './client/audit/options';
export type { ListedSideEffect } from './client/audit/side-effects';
export type { ReportedSideEffect, SideEffectsUndone } from './client/taking-back/take-back';
export type { Allowance, BudgetAllowance } from './client/allowances';
export {
  AgentRunError,
  DecisionError,
  RetryError,
  type RetryErrorCode,
  RunExistsError,
  RunNotFoundError,
  SendError,
  ThreadBusyError,
  ThreadLabelsError,
  UndoError,
  type UndoErrorCode,
} from './client/errors';
export type * from './client/event-types';
export type { RunFilter } from './client/filter/filter';
export type { EventOptions } from './client/history/events';
export type { StepRequest } from './client/history/request-reader';
export type { RunSideEffect } from './client/history/side-effects';
export type { Edit, EditPreview } from './client/preview-edit';
export { RequestNotFoundError } from './client/request';
export { ForgetError, type ForgetErrorCode } from './client/forget/error';
export type { ForgetOptions, ForgetReport } from './client/forget/forget';
export type { InboxEntry } from './client/inbox';
export { type FreeKeyOptions, KeyError, type KeyErrorCode, type KeyOptions } from './client/keys';
export type { ListOptions } from './client/list';
export type { RunSummary } from './client/listing';
export type { RunPriority } from './client/priority';
export type { FoundOutcome } from './client/outcomes/find';
export type { ListedOutcome, OutcomesOptions } from './client/outcomes/list';
export { type Reconciliation, SettleError, type SettleErrorCode } from './client/outcomes/settle';
export type { CallInFlight } from './client/pauses/in-flight';
export type { PauseOptions, PauseReport } from './client/pauses/pause';
export { PauseError, type PauseErrorCode } from './client/pauses/store';
export type { UnpauseOptions, UnpauseReport } from './client/pauses/unpause';
export type { Delivery } from './client/send';
export { AgentThread, type ConversationMessage } from './client/threads/agent-thread';
export type { DeleteThreadOptions } from './client/threads/delete';
export type { ThreadRunsOptions } from './client/threads/latest-runs';
export type { ConnectOptions } from './connection';
export { encryption, EncryptionError } from './encryption/codec';
export { FileError } from './files/errors';
export type { FileInput } from './files/input';
export { FILE_LIMITS } from './protocol';
export type {
  Approval,
  CallUsage,
  ChangedFile,
  Decision,
  FileKind,
  FileRef,
  IgnoredBecause,
  KeyRecords,
  Labels,
  Limits,
  Pause,
  PauseScope,
  RunContext,
  RunEnding,
  RunErrorCode,
  RunFailure,
  Replaced,
  RunOptions,
  RunPhase,
  RunResult,
  RunTotals,
  Settlement,
  StopReason,
  ThreadMessage,
  UndoOptions,
  UndoReport,
  UnknownOutcome,
  Usage,
  Wait,
  WaitOutcome,
} from './protocol';
export type * from './rehearsal/recording';
