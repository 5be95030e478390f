/** What runs say to the workflows that they share: keys, counters and unknown outcomes. */
import type { Decision } from './approvals';
import type { ToolPolicy } from './policy';
import type { RunContext, UnknownOutcome } from './run';
import type { EffectRecord } from './stored';

/** What a person has found out about a call whose outcome was unknown. */
export type Settlement = Extract<Decision, { type: 'happened' | 'not_happened' }>;

/** An unknown outcome that nobody has settled. */
export interface OpenOutcome extends UnknownOutcome {
  id: string;
  agent: string;
  thread?: string;
  /** The call was done, and its undo is in doubt. `happened` then says that the action still stands. */
  undo?: true;
  /** ISO 8601. */
  since: string;
}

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
}

export interface Settled {
  id: string;
  settlement: Settlement;
}

/** `settled`: this settlement stands. `too_late`: that one came first. */
export type SettleAnswer =
  | { type: 'settled' | 'too_late'; settlement: Settlement }
  | { type: 'malformed' | 'unauthorized' | 'still_unknown'; message: string };

/** A call or an undo that is under way. If its execution ends without a word, `report` is filed. */
export interface Hold {
  runId: string;
  execution: string;
  token: string;
  digest?: string;
  brief: string;
  report: OutcomeReport;
}

export interface KeyQuestion {
  runId: string;
  ttlMs: number;
  /** Without it the run only looks, and is sent `keyChanged` when the answer no longer holds. */
  hold?: Hold;
  /** The unknown outcomes that a person has let this call pass. */
  despite: string[];
}

export type KeyAnswer =
  /** A question with a hold now has the key. */
  | { type: 'free'; action: string }
  | { type: 'busy'; runId: string }
  | { type: 'done'; digest?: string; brief: string; result: string }
  | { type: 'unknown'; effects: EffectRecord[] };

/** `id` is that of the hold's outcome. */
export type KeyNews =
  | { type: 'undoing'; hold: Hold }
  | { type: 'done'; id: string; result: string }
  | { type: 'released'; id: string }
  | { type: 'unknown'; id: string; cause: string };

/** What a reservation comes to in the end. */
export interface Adjustment {
  token: string;
  amount: number;
}

export interface CounterQuestion {
  /** Without it nothing is reserved. */
  token?: string;
  max: number;
  /** How long the reservation counts. */
  forMs: number;
  least: number;
  /** While much is left, up to this is reserved. */
  most?: number;
  /** A person has let it pass `max`. */
  force?: boolean;
  /** Applied first. */
  adjustment?: Adjustment;
}

export type CounterAnswer = { type: 'granted'; amount: number } | { type: 'over'; used: number };

/** An amount that counts until a time. Only one with a token can still be adjusted. */
export interface Share {
  token?: string;
  amount: number;
  until: number;
}

export interface SavedCounter {
  shares: Share[];
  /** That of the last question. */
  max?: number;
}

/** The workflow's id, or why the call cannot be counted. */
export type CallQuota = { id: string; amount: number; max: number; perMs: number } | { problem: string };

export type BudgetPeriod = 'day' | 'month';

export interface BudgetPolicy {
  /** With the name of a period, the id of its counter. */
  id: string;
  measure: 'tokens' | 'costUsd';
  max: number;
  per: BudgetPeriod;
}

/** The counter of a budget at `time`, and when its UTC day or month ends. */
export function periodOf({ id, per }: Pick<BudgetPolicy, 'id' | 'per'>, time: number) {
  const date = new Date(time);
  const [year, month, day] = [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()];
  return {
    counter: `${id}/${date.toISOString().slice(0, per === 'day' ? 10 : 7)}`,
    endsAt: per === 'day' ? Date.UTC(year, month, day + 1) : Date.UTC(year, month + 1),
  };
}
