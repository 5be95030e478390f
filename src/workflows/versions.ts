/**
 * Every version that replay depends on. docs/architecture.md says how to add one. Add entries, and never change or remove
 * one: stored histories name them.
 */

/**
 * Patches: changes that reach open runs, and those of threads and keys. Any other change is a switch in `revisions.ts`.
 * Ask `host.has(change)` at the last moment before the two ways part, so that
 * a run which never gets there records nothing.
 */
export type Change =
  /** A thread continues as new when it is sent `renew`. */
  | 'renew-thread'
  /** A read runs again, and is no repeat, once compaction has removed its result. */
  | 'reread'
  /** A passing failure of all models is waited out. */
  | 'outage'
  /** `onFailure: 'keep'` skips the undo. */
  | 'keep'
  /** A write that is still running after its timeout is waited for. */
  | 'late-result'
  /** Many changes in a row write the memo once. */
  | 'pace-memo'
  /** A person can say that an unknown outcome did not happen. */
  | 'not-happened'
  /** A decision that is read after its approval's expiry counts only if it was sent before. */
  | 'late-decision'
  /** An action that was undone has a new idempotency key when it is done again. */
  | 'new-key-after-undo'
  /** A run that was reset asks the execution before it what that has undone. */
  | 'undo-before-reset'
  /** A thread or a caller asks a terminated run what it did. */
  | 'ask-terminated'
  /** A run takes the signals `send` and `emit`, and a thread takes `append`. */
  | 'mail'
  /** An approval carries the task and the model's words, which changes how many fit into a memo. */
  | 'approval-context'
  /** A decision is noted before it takes effect, so that the worker can refuse it. */
  | 'authorize'
  /** The agent's `onEnd` is called. */
  | 'on-end'
  /** An unknown outcome is filed, so that it can be listed and settled. */
  | 'file-outcome'
  /** The undo of an idempotent tool that gets no answer is unknown, and not failed. */
  | 'unanswered-undo'
  /** The ledger holds what a file tool replaced, and a cancel with undo restores it. */
  | 'keep-files'
  /** A cancel that comes together with the model's answer ends the run as cancelled. */
  | 'cancel-at-answer'
  /** A sub-agent gets only the unknown outcomes of its caller's ledger, and asks for a key when it needs one. */
  | 'lend-ledger'
  /** A run continues as new between the sub-agents of one reply. */
  | 'continue-in-reply'
  /** A run leaves its thread's conversation with the thread, and waits for its client to have joined. */
  | 'thread-by-reference'
  /** A thread with a large conversation continues as new less often. */
  | 'long-thread'
  /** A model with `local` is called in a local activity. */
  | 'local-model'
  /** Compaction waits while the server's count of images and PDFs leaves room. */
  | 'counted-files'
  /** A key stays held when an earlier question of its holder arrives late. */
  | 'late-question'
  /** A run on a thread publishes that it is queued only if its turn is late. */
  | 'publish-late-turn'
  /** A call takes only the hand-back of the sub-agent that it started. */
  | 'match-hand-back'
  /** A malformed signal is ignored, and one that only the user's payload converter can decode is read. */
  | 'check-signals'
  /** A run that ends forwards a steering message which its model has not read. */
  | 'forward-message'
  /** A run that had no turn does not signal a thread whose name is too long for an id. */
  | 'long-thread-name'
  /** The worker that ran a call can settle its unknown outcome. */
  | 'settled-by-worker'
  /** A thread belongs to the labels of its first run, and refuses others. */
  | 'thread-labels'
  /** A message leaves approvals open, for a model that makes the same calls again. */
  | 'keep-approvals'
  /** A signal that comes during a cancel is noted like any other. */
  | 'signal-during-cancel'
  /** A thread writes a snapshot of its queue and size into its memo. */
  | 'thread-snapshot';

/**
 * The newest version of each state that one execution hands to another. Checkpoint 2 can start a retry, lie within
 * a step, or refer to a thread's messages. Checkpoint 3 can start an undo. Inheritance 2 lends the ledger. Key 2 has a
 * slot for each set of labels.
 */
export const STATE_VERSIONS = { checkpoint: 3, inheritance: 2, handBack: 1, thread: 1, leave: 1, key: 2, counter: 1 };

/** A state that names no version has version 1. */
export function checkVersion(kind: keyof typeof STATE_VERSIONS, { version = 1 }: { version?: number }): void {
  // A plain Error fails the workflow task and not the workflow, which goes on when a newer worker takes it.
  if (version > STATE_VERSIONS[kind])
    throw new Error(`This ${kind} has version ${version}, from a newer Holdfast. Upgrade this worker.`);
}
