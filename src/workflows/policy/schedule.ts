/** Timeouts and retries, by class of activity. */
import { type Backoff, type Effect, type ModelPolicy, TOOL_BACKOFF, type ToolPolicy } from '../../protocol';

export interface Schedule {
  /** Of one attempt. */
  timeoutMs: number;
  retry: Backoff;
  /** `abort` moves on at once, `wait` tells the activity and waits for its result, `ignore` does neither. */
  onCancel: 'abort' | 'wait' | 'ignore';
  heartbeatMs?: number;
  /** For all attempts together. */
  withinMs?: number;
  /** For a worker to pick it up. */
  startWithinMs?: number;
  local?: boolean;
  taskQueue?: string;
  summary?: string;
}

/** Activities enforce their own timeout. Temporal's comes this much later, for a worker that cannot. */
const GRACE_MS = 2_000;

/** A stalled event loop looks like a lost worker. For a write that means an unknown outcome, so it gets more slack. */
export const HEARTBEAT_MS = { read: 10_000, idempotent: 10_000, write: 30_000 } satisfies Record<Effect, number>;

/** The activity stops when the provider has failed `retry.attempts` times. These are for attempts that lose their worker. */
const LOST_ATTEMPTS = 20;

export const modelSchedule = (model: ModelPolicy, withinMs: number | undefined): Schedule => ({
  timeoutMs: model.timeoutMs + GRACE_MS,
  retry: { ...model.retry, attempts: model.retry.attempts + LOST_ATTEMPTS },
  onCancel: 'abort',
  heartbeatMs: HEARTBEAT_MS.read,
  withinMs,
  taskQueue: model.taskQueue,
});

/**
 * The pause between two rounds of an outage: half as long as it has lasted, from 2 s to 2 minutes. A long timeout
 * raises that cap, so that history gets some 200 rounds at most. Jitter keeps runs from coming back together.
 */
export function outageDelay(lastedMs: number, timeoutMs: number, retryAfterMs = 0): number {
  const capMs = Math.max(120_000, timeoutMs / 200);
  const backoffMs = Math.min(Math.max(2_000, lastedMs / 2), capMs) * (1 - Math.random() / 4);
  return Math.ceil(Math.max(backoffMs, retryAfterMs));
}

/**
 * The time until a held call checks again with no signal: half as long as it has waited, up to a cap. A long wait raises
 * the cap, so that a year adds some 500 checks to history. Jitter keeps runs from coming back together.
 */
export function pauseCheckDelay(lastedMs: number, cannotTell: boolean): number {
  const [firstMs, capMs] = cannotTell ? [1_000, 30_000] : [5_000, 600_000];
  const backoffMs = Math.min(Math.max(firstMs, lastedMs / 2), Math.max(capMs, lastedMs / 30));
  return Math.ceil(backoffMs * (1 - Math.random() / 4));
}

export function toolSchedule(
  { effect, timeoutMs, retry = TOOL_BACKOFF, local, taskQueue }: ToolPolicy,
  withinMs?: number,
): Schedule {
  return {
    timeoutMs: timeoutMs + GRACE_MS,
    // A write is attempted once: a timeout does not tell us that nothing happened.
    retry: effect === 'write' ? { ...retry, attempts: 1 } : retry,
    onCancel: effect === 'read' ? 'abort' : 'wait',
    heartbeatMs: HEARTBEAT_MS[effect],
    withinMs: effect === 'read' ? withinMs : undefined,
    // The run's own queue has a worker whenever the run moves. Another queue may have none.
    startWithinMs: taskQueue === undefined ? undefined : timeoutMs,
    local,
    taskQueue,
  };
}

export const reconcileSchedule = (policy: ToolPolicy): Schedule => ({
  // It may first wait for the write's late result, for as long again.
  ...toolSchedule({ ...policy, effect: 'read', timeoutMs: policy.timeoutMs * 2 }),
  retry: { attempts: 5, initialMs: 500, maxMs: 30_000 },
  onCancel: 'ignore',
});

export const restoreSchedule = (taskQueue?: string): Schedule => ({
  ...toolSchedule({ effect: 'idempotent', timeoutMs: 60_000, taskQueue }),
  onCancel: 'ignore',
});

export const NOTIFY: Schedule = {
  timeoutMs: 30_000,
  retry: { attempts: 20, initialMs: 1_000, maxMs: 600_000 },
  onCancel: 'ignore',
};

/** Its attempts last for about a week. */
export const ON_END: Schedule = { ...NOTIFY, retry: { attempts: 180, initialMs: 1_000, maxMs: 3_600_000 } };

/** Holdfast's own quick work. */
export const BOOKKEEPING: Schedule = {
  timeoutMs: 30_000,
  retry: { attempts: 3, initialMs: 200, maxMs: 1_000 },
  onCancel: 'ignore',
  local: true,
};

/** Calls to Temporal itself, which outlast its restarts. */
export const TEMPORAL_ACCESS: Schedule = {
  timeoutMs: 15_000,
  retry: { attempts: 100, initialMs: 200, maxMs: 30_000 },
  onCancel: 'abort',
};

/** It waits for a worker that can replay the run that is asked, for a few minutes. */
export const QUERY_OF_ENDED: Schedule = {
  timeoutMs: 30_000,
  retry: { attempts: 10, initialMs: 500, maxMs: 30_000 },
  onCancel: 'ignore',
};

/** A question to a key or a counter. Its answer is never dropped, since it may grant something. */
export const SHARED_STATE: Schedule = {
  timeoutMs: 15_000,
  retry: { attempts: 2, initialMs: 200, maxMs: 1_000 },
  onCancel: 'ignore',
  local: true,
};

export const deadlineOfQuestion = (now: number): number => now + SHARED_STATE.timeoutMs * SHARED_STATE.retry.attempts;

/** For what must not be lost. */
export const UNTIL_DONE: Schedule = {
  timeoutMs: 15_000,
  retry: { attempts: Infinity, initialMs: 200, maxMs: 60_000 },
  onCancel: 'ignore',
};
