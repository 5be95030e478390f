/** What a run waits for, other than an approval. These types are public. */

export type WaitSubject =
  /** Its models have failed for a reason that passes. */
  { type: 'outage'; cause: string };

export type Wait = WaitSubject & {
  id: string;
  runId: string;
  agent: string;
  /** ISO 8601. */
  since: string;
  /** When it times out. */
  until: string;
};

/** `over`: what it waited for has come. `dropped`: the run was cancelled or reached a limit. */
export type WaitOutcome = 'over' | 'timeout' | 'dropped';
