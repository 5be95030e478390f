import type { Limits, Message, RunPolicy, StopReason, Usage } from '../../protocol';
import type { Ledger } from '../policy/effects';
import type { Outages } from '../policy/fallbacks';
import type { Counts } from '../policy/limits';
import type { Repeats } from '../policy/repeats';

/** A change to RunState that old states do not satisfy needs a new version, and a migration in `restore`. */
export const STATE_VERSION = 1;

/** All that a run knows between two steps. Continue-as-new carries it. */
export interface RunState {
  policy: RunPolicy;
  /** The policy's limits, narrowed to what the thread and the parent have left. */
  limits: Limits<number>;
  /** How many runs are above this one. */
  depth: number;
  /** The origin of the topmost run, which sub-agents share so that a key names one action for them all. */
  origin: string;
  step: number;
  usage: Usage;
  /** Calls of the tools that have their own limit. */
  perTool: Counts;
  startedAt: number;
  waitedMs: number;
  /** A limit that ends the run before its next step. */
  stop?: StopReason;
  /** In a row. */
  failedSteps: number;
  unusableReplies: number;
  repeats: Repeats;
  outages: Outages;
  ledger: Ledger;
  /** Idempotent calls that got no answer. Asking for one again is the same action. */
  unanswered: { call: string; action: string }[];
  wasReset: boolean;
  undoOnCancel?: boolean;
  window: {
    /** The tokens of the last request and reply, and the size of the transcript with them. */
    gauge?: { tokens: number; bytes: number };
    /** Learnt from a server's complaints. */
    capacity?: number;
    /** The size of the last request, if it overflowed. */
    overflowedAt?: number;
    /** Compaction got nowhere at this size. */
    stuckAt?: number;
  };
  /** Set once the run has its turn: how many of the thread's messages still open the transcript. */
  thread?: { keep: number };
}

export interface Checkpoint {
  version: number;
  state: RunState;
  messages: Message[];
}

export function restore(checkpoint: Checkpoint): Checkpoint {
  // A plain Error fails the workflow task and not the run, which goes on when a newer worker takes it.
  if (checkpoint.version > STATE_VERSION) {
    throw new Error(`This run has state version ${checkpoint.version}, from a newer Holdfast. Upgrade this worker.`);
  }
  return checkpoint;
}
