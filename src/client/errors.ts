import type {
  IgnoredBecause,
  RunErrorCode,
  RunFailure,
  StopReason,
  UndoReport,
  UnknownOutcome,
  Usage,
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

  constructor(failure: RunFailure) {
    super(failure.message);
    this.code = failure.code;
    this.runId = failure.runId;
    this.usage = failure.usage;
    this.unknownOutcomes = failure.unknownOutcomes;
    this.reason = failure.reason;
    this.undo = failure.undo;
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
