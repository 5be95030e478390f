import {
  belongsToOthers,
  type ChangedFile,
  type IgnoredBecause,
  type RunErrorCode,
  type RunFailure,
  type StopReason,
  type UndoReport,
  type UnknownOutcome,
  type Usage,
} from '../protocol';

/** A run failed, was cancelled or was terminated. */
export class AgentRunError extends Error {
  override name = 'AgentRunError';
  readonly code: RunErrorCode;
  readonly runId: string;
  readonly usage: Usage;
  readonly unknownOutcomes: UnknownOutcome[];
  /** The limit, when `code` is `limit_exceeded`. */
  readonly reason?: StopReason;
  readonly undo?: UndoReport;
  readonly changedFiles?: ChangedFile[];

  constructor(failure: RunFailure) {
    super(failure.message);
    this.code = failure.code;
    this.runId = failure.runId;
    this.usage = failure.usage;
    this.unknownOutcomes = failure.unknownOutcomes;
    this.reason = failure.reason;
    this.undo = failure.undo;
    this.changedFiles = failure.changedFiles;
  }
}

/** A decision was refused, and changed nothing. */
export class DecisionError extends Error {
  override name = 'DecisionError';

  constructor(
    readonly code: IgnoredBecause,
    message: string,
  ) {
    super(message);
  }
}

/** A message or an event was refused, and the run will not see it. */
export class SendError extends Error {
  override name = 'SendError';

  constructor(
    readonly code: 'malformed' | 'too_large' | 'backlog' | 'ended',
    message: string,
  ) {
    super(message);
  }
}

/** A thread has open runs, so nothing was deleted. */
export class ThreadBusyError extends Error {
  override name = 'ThreadBusyError';

  constructor(
    readonly thread: string,
    readonly runIds: string[],
  ) {
    const runs = runIds.map((id) => JSON.stringify(id)).join(', ');
    super(
      `Thread ${JSON.stringify(thread)} has open runs, so nothing was deleted. Let them end, or cancel them: ${runs}.`,
    );
  }
}

/** A thread belongs to other labels, so nothing was started, sent or appended. */
export class ThreadLabelsError extends Error {
  override name = 'ThreadLabelsError';

  constructor(
    readonly thread: string,
    /** The names of the thread's labels that were missing or had another value. */
    readonly mismatched: string[],
  ) {
    super(belongsToOthers(thread, mismatched));
  }
}

export class RunNotFoundError extends Error {
  override name = 'RunNotFoundError';

  constructor(
    readonly runId: string,
    namespace: string,
  ) {
    super(`No run ${JSON.stringify(runId)} in namespace "${namespace}". Check the id, or list the runs.`);
  }
}

export class RunExistsError extends Error {
  override name = 'RunExistsError';

  constructor(readonly runId: string) {
    super(`The id ${JSON.stringify(runId)} is in use, so nothing was started. Pick that run up, or choose another id.`);
  }
}

export type RetryErrorCode =
  'open' | 'completed' | 'terminated' | 'sub_agent' | 'thread_moved_on' | 'unreadable' | 'no_worker';

const WHY_NOT_RETRIED: Record<RetryErrorCode, string> = {
  open: 'it has not ended.',
  completed: 'it completed. Start a new run.',
  terminated: 'it was terminated, so it recorded no step to go on from. Start a new run.',
  sub_agent: 'it is a sub-agent. Retry the run that called it.',
  thread_moved_on: 'its thread has moved on or was deleted. Start a new run on the thread.',
  unreadable: 'its history cannot be replayed, or holds too little.',
  no_worker: 'no worker answered, and one has to read its history. Start a worker.',
};

/** A retry was refused, and changed nothing. */
export class RetryError extends Error {
  override name = 'RetryError';

  constructor(
    readonly runId: string,
    readonly code: RetryErrorCode,
    detail?: string,
    options?: ErrorOptions,
  ) {
    super(
      `Run ${JSON.stringify(runId)} cannot be retried: ${WHY_NOT_RETRIED[code]}${detail ? ` ${detail}` : ''}`,
      options,
    );
  }
}

export type UndoErrorCode = 'open' | 'sub_agent' | 'ended' | 'unreadable' | 'no_worker';

const WHY_NOT_UNDONE: Record<UndoErrorCode, string> = {
  open: 'it has not ended. Cancel it with an undo, or wait for its end.',
  sub_agent: 'it is a sub-agent. Undo the run that called it.',
  ended: 'it had ended before the cancel. Undo it with `run.undo()` or `holdfast undo`.',
  unreadable: WHY_NOT_RETRIED.unreadable,
  no_worker: WHY_NOT_RETRIED.no_worker,
};

/** An undo was refused, and changed nothing. */
export class UndoError extends Error {
  override name = 'UndoError';

  constructor(
    readonly runId: string,
    readonly code: UndoErrorCode,
    detail?: string,
  ) {
    super(`Nothing of run ${JSON.stringify(runId)} was undone: ${WHY_NOT_UNDONE[code]}${detail ? ` ${detail}` : ''}`);
  }
}
