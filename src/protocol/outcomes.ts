/** An unknown outcome, as the whole namespace knows it. */
import { clipBytes, CUT, isDeeper, jsonBytes } from '../text';
import type { Json } from './json';
import { hash } from '../text';
import type { Decision } from './approvals';
import type { BreakerPolicy, ToolPolicy } from './policy';
import type { Labels, RunContext, UnknownOutcome } from './run';

/** What a person has found out about a call whose outcome was unknown. */
export type Settlement = Extract<Decision, { type: 'happened' | 'not_happened' }>;

/** An unknown outcome that nobody has settled. */
export interface OpenOutcome extends UnknownOutcome {
  id: string;
  agent: string;
  thread?: string;
  labels?: Labels;
  /** The call was done, and its undo is in doubt. `happened` then says that the action still stands. */
  undo?: true;
  /** ISO 8601. */
  since: string;
}

export const outcomeIdOf = (execution: string, callId: string): string => `${execution}-${callId}`;

export const undoOutcomeIdOf = (execution: string, { runId, callId }: { runId: string; callId: string }): string =>
  `${execution}-undo-${hash(`${runId} ${callId}`)}`;

/** Ties a call to the state that it shares. `key` and `quota` are workflow ids. */
export interface SharedNames {
  token: string;
  key?: string;
  quota?: string;
}

/** All that it takes to settle an unknown outcome after its run is gone. */
export interface OutcomeReport {
  outcome: OpenOutcome;
  taskQueue: string;
  /** Each may refuse a settlement. */
  agents: string[];
  context?: RunContext;
  shared?: SharedNames;
  /** Only if the tool's `reconcile` can be asked. */
  reconcile?: { policy: ToolPolicy; action: string };
  breaker?: BreakerPolicy;
}

export type CountedOutcome = Pick<OpenOutcome, 'id' | 'runId' | 'agent' | 'tool' | 'since'> & {
  breaker: BreakerPolicy;
};

export interface Settled {
  id: string;
  settlement: Settlement;
}

/** The `by` of a settlement that the worker which ran the call has made. */
export const BY_WORKER = 'holdfast worker';

/** With its other fields, a settlement has to fit the limit on a result. */
const MAX_SETTLED_RESULT_BYTES = 60_000;

/** A settlement's result, which an undo is given: `value` if that fits, and otherwise the start of `content`. */
export function settledResult(value: Json | undefined, content: string): Json {
  const fits = value !== undefined && jsonBytes(value) <= MAX_SETTLED_RESULT_BYTES && !isDeeper([value]);
  return fits ? value : clipBytes(content, MAX_SETTLED_RESULT_BYTES, CUT);
}

/** `settled`: this settlement stands. `too_late`: that one came first. */
export type SettleAnswer =
  | { type: 'settled' | 'too_late'; settlement: Settlement }
  | { type: 'malformed' | 'unauthorized' | 'still_unknown'; message: string };
