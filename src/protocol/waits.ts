/** What a run waits for, other than an approval. These types are public. */

/** What a tool waits for. */
export type ToolWaitSubject =
  { type: 'question'; question: string } | { type: 'event'; event: string } | { type: 'sleep' };

export type WaitSubject =
  | (ToolWaitSubject & { callId: string; tool: string })
  /** The run was started with a `delay`. */
  | { type: 'delay' }
  /** Its models have failed for a reason that passes. */
  | { type: 'outage'; cause: string }
  /** Another run is at work on the same action, or a key, quota or budget cannot be reached. */
  | { type: 'shared'; cause: string }
  /** A pause holds the call. With no `pauseId`, a worker cannot tell whether one does. `cause` is for operators. */
  | { type: 'paused'; callId: string; tool: string; cause: string; pauseId?: string };

/** The `until` of a wait that has no time limit. */
export const NO_END = '9999-12-31T23:59:59.999Z';

export type Wait = WaitSubject & {
  id: string;
  runId: string;
  agent: string;
  /** ISO 8601. */
  since: string;
  /** When it ends at the latest. A `paused` wait has no limit, and gives the year 9999. */
  until: string;
};

/** `over`: what it waited for has come. `woken`: a message came first. `dropped`: the run was cancelled or reached a limit, or its held call was rejected. */
export type WaitOutcome = 'over' | 'timeout' | 'woken' | 'dropped';
