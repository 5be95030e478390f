/** What today's agent does in the world of one recording. */
import type { Model } from '../agent/model';
import type { Approval, Json, Usage } from '../protocol';
import type { Call } from '../workflows/call';
import type { RecordedApproval, RecordedCall, RecordedEnding, RecordedStep } from './recording';

export interface PlayOptions {
  /** Replies in place of the agent's models and those of its sub-agents. */
  model?: Model;
  /** Keeps the recording's replies, and asks no model. */
  recordedReplies?: boolean;
  /** Runs a read that the recording cannot answer. */
  liveReads?: boolean;
  /** From `writesIn`, over all recordings of the rehearsal. Those of the played recording always count. */
  writes?: Writes;
  /** Give all cases the same object. */
  spend?: Spend;
  signal?: AbortSignal;
}

/** Names of tools. `byMiddleware` are those for which middleware has answered, and so may have acted itself. */
export interface Writes {
  tools: ReadonlySet<string>;
  byMiddleware: ReadonlySet<string>;
}

export interface Spend {
  readonly limitUsd: number;
  /** Includes an estimate for each request that is under way. */
  spentUsd: number;
}

interface PlayedCall {
  agent: string;
  tool: string;
  args: Json;
}

/** A side effect that would have been attempted, or that waits for a decision which nobody has made. */
export interface PlayedEffect extends PlayedCall {
  /** What the tool's `quota` counts. */
  amount?: number;
  /** The recording's own object for the same action, whose outcome came again. Absent for a new side effect. */
  matches?: RecordedCall;
  /** Present if a person is asked first. */
  needsApproval?: Approval['why'];
  /** The recording has no decision for that approval. */
  waits?: true;
  /** What a person decided about the call as the model made it. With no `needsApproval`, it now runs unasked. */
  earlierDecision?: 'approve' | 'edit' | 'reject';
}

export interface PlayedApproval extends PlayedCall, Pick<Approval, 'why' | 'from'> {
  /** The recorded decision, which came again. With `reject` or `edit`, a call that a person objected to is back. */
  decision?: RecordedApproval['decision'];
  /** The recording has no decision for it. */
  waits?: true;
}

/** A side effect that got past the case's own keys and quotas, and has yet to meet those of the other cases. */
export interface Act {
  effect: PlayedEffect;
  call: Pick<Call, 'policy' | 'keyId' | 'quota' | 'shared'>;
  /** Its entry in the played steps. */
  entry: RecordedCall;
  approvals: PlayedApproval[];
}

export interface Stop {
  because:
    | 'unrecorded_read'
    | 'unrecorded_write'
    | 'undecided'
    /** The case went another way after a read whose recorded answer is from the other side of a write. */
    | 'stale_read'
    | 'other_runs'
    | 'replies_ran_out'
    | 'recording_ended'
    | 'cost_limit'
    | 'aborted'
    | 'error';
  message: string;
}

export interface Played {
  effects: PlayedEffect[];
  acts: Act[];
  /** The recorded side effects that no effect matches. They are dropped only if the case has not `stopped`. */
  unmatched: RecordedCall[];
  approvals: PlayedApproval[];
  liveReads: PlayedCall[];
  steps: RecordedStep[];
  /** Absent if the case has stopped. */
  ending?: RecordedEnding;
  stopped?: Stop;
  /** What the run would have used. With recorded replies, each counts as it did then. */
  usage: Usage;
  /** What the rehearsal's own requests have cost. */
  spentUsd: number;
}
