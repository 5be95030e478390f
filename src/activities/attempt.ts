import { ApplicationFailure, type Logger, type MetricMeter } from '@temporalio/common';
import type { RunInfo } from '../agent/middleware';
import type { Blobs } from '../blobs';
import type { AttemptsSoFar, Caller, FailureDetails, Message, StreamProgress, TranscriptPage } from '../protocol';

/** Which of Holdfast's search attributes the namespace has. */
export type Registered = 'none' | 'agent_and_state' | 'all';

/** What one attempt of an activity gets from the place where it runs: a Temporal worker, or `holdfast/testing`. */
export interface Attempt {
  readonly runId: string;
  readonly execution: string;
  /** From 1. */
  readonly number: number;
  /** Of a model call: how many earlier attempts failed by themselves. The others lost their worker. */
  readonly failures: number;
  /** Of an idempotent call: what is known of the attempts before this one. With none, it is `refused`. */
  readonly earlier: AttemptsSoFar;
  /** When the first attempt was scheduled, by Temporal's clock. */
  readonly scheduledAt?: number;
  readonly taskQueue: string;
  /** Aborts when the run is cancelled, the worker has to stop, or Temporal has given the attempt up. */
  readonly unwanted: AbortSignal;
  /** Aborts only when the run is cancelled. */
  readonly cancelled: AbortSignal;
  readonly log: Pick<Logger, 'info' | 'warn'>;
  readonly meter: MetricMeter;
  /** Absent if the worker has no blob store. */
  readonly blobs?: Blobs;
  progress(progress: StreamProgress): void;
  /** Has Temporal record that a write begins. Resolves with the milliseconds that it has; with none it must not begin. */
  claim(): Promise<number>;
  readTranscript(page: TranscriptPage): Promise<Message[]>;
  searchAttributes(): Promise<Registered>;
}

export const runInfo = ({ context = {} }: Caller, { runId }: Attempt): RunInfo => ({ runId, context });

/** What the failure of an idempotent call's attempt has to tell the next attempt. */
export const soFarOf = (error: unknown): AttemptsSoFar | undefined =>
  error instanceof ApplicationFailure ? (error.details?.[1] as FailureDetails | undefined)?.soFar : undefined;

/** Ends an attempt. Temporal makes another after `delayMs`, if that is given. */
export const attemptFailed = (
  kind: string,
  message: string,
  delayMs?: number,
  ...details: [string?, FailureDetails?]
): Error =>
  // Benign, because the activity has written its own log line.
  ApplicationFailure.create({
    type: kind,
    message,
    details,
    category: 'BENIGN',
    nonRetryable: delayMs === undefined,
    nextRetryDelay: delayMs,
  });
