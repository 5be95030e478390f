/** What a rehearsal has found. These types are public. */
import type { Money } from '../agent/money';
import type { Json, Usage } from '../protocol';
import type { RecordedEnding, RecordedStep, Recording } from './recording';

export interface RehearsedCall {
  tool: string;
  args: Json;
  /** What the tool's `quota` counts. */
  amount?: number;
  money?: Money;
}

/** How one play of a recording compares with it. */
export interface Comparison {
  verdict: 'same' | 'changed' | 'inconclusive';
  added: RehearsedCall[];
  /** Empty if the case stopped early, since the agent might still have made those calls. */
  dropped: RehearsedCall[];
  changed: (RehearsedCall & { was: RehearsedCall })[];
  changedEnding?: { was: string; now: string };
  /** For each tool, how many approvals are new, and how many are no longer asked for. */
  approvals: { tool: string; more: number; fewer: number }[];
  /** Calls that a person decided on, and that would now run without asking. */
  unasked: (RehearsedCall & { decision: 'approve' | 'edit' | 'reject' })[];
  /** Calls that a person rejected or edited, and that the agent proposes again. Alone, they are no change. */
  proposedAgain: (RehearsedCall & { decision: 'edit' | 'reject' })[];
  liveReads: RehearsedCall[];
  /** Why the case did not reach its end. */
  stopped?: { because: string; message: string };
  /** What today's agent did, in the shape of the recording's steps. */
  steps: RecordedStep[];
  ending?: RecordedEnding;
  usage: Usage;
}

/** With `times`, the comparison is that of the first play which changed, or else of the first inconclusive one. */
export interface RehearsedCase extends Comparison {
  runId: string;
  recording: Recording;
  /** How many plays had each verdict. */
  times: Record<Comparison['verdict'], number>;
  /** Some plays were the same and some differed, so the agent varies by itself. That is still no pass. */
  noise: boolean;
  failedCheck?: string;
}

export interface RehearsalReport {
  /** Every case is the same, and has passed `check`. */
  passed: boolean;
  /** One sentence for each reason that it has not passed. */
  problems: string[];
  cases: RehearsedCase[];
  /** What the rehearsal's own requests to priced models have cost. */
  spentUsd: number;
}
