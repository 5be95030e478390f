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
  | { type: 'shared'; cause: string };

export type Wait = WaitSubject & {
  id: string;
  runId: string;
  agent: string;
  /** ISO 8601. */
  since: string;
  /** When it ends at the latest. */
  until: string;
};

/** `over`: what it waited for has come. `woken`: a message came first. `dropped`: the run was cancelled or reached a limit. */
export type WaitOutcome = 'over' | 'timeout' | 'woken' | 'dropped';
