/** What runs say to the keys and counters that they share. */
import type { OutcomeReport } from './outcomes';
import type { BudgetPolicy } from './policy';
import type { EffectRecord } from './stored';

/** A call or an undo that is under way. If its execution ends without a word, `report` is filed. */
export interface Hold {
  runId: string;
  execution: string;
  token: string;
  digest?: string;
  brief: string;
  /** The source of outside text that the run had read. `brief` may quote that. */
  untrusted?: string;
  report: OutcomeReport;
}

export interface Question {
  /** When the run stops waiting for the answer, by Temporal's clock. */
  deadline: number;
}

/**
 * The result of the update `askMany`, in the order of its questions. Null stands for a question that was read too late.
 * If there are fewer answers than questions, the rest have had no effect and must be asked again.
 */
export type Answers<Answer> = (Answer | null)[];

/** A batch of questions or answers ends with the one that reaches this size. Replay depends on it. */
export const BATCH_BYTES = 200_000;

export interface KeyQuestion extends Question {
  runId: string;
  execution: string;
  ttlMs: number;
  /** Without it the run only looks, and is sent `keyChanged` when the answer no longer holds. */
  hold?: Hold;
  /** The ids of the unknown outcomes and the repeats that a person has let this call pass. */
  despite: string[];
  /** The run's, from `labelHashes`. Release 0.2.0 sent none. */
  labels?: string[];
  /** The tool states no `keyScope`, so not even an action with equal labels answers the call. */
  asksBeforeRepeat?: boolean;
  /** Makes `hold` that of an undo of the finished action. */
  undo?: { evenIfReliedOn?: boolean };
}

export type KeyAnswer =
  /** A question with a hold now has the key. */
  | { type: 'free'; action: string }
  /** It names the holder only to a run with equal labels. */
  | { type: 'busy'; runId?: string }
  | { type: 'done'; digest?: string; brief: string; result?: string; untrusted?: string }
  /** Another run has done the action, or may have. It is described only if its labels are equal. */
  | { type: 'repeat'; id: string; earlier?: KeyAction }
  /** To an undo: a person has freed the key. */
  | { type: 'freed'; by: string }
  | { type: 'unknown'; effects: EffectRecord[] }
  /** To an undo: these other runs were told that the action is done. */
  | { type: 'relied_on'; runIds: string[] };

/** A finished action that a key remembers. One that release 0.2.0 stored may have no run and no time. */
export interface KeyAction {
  runId?: string;
  /** The start of its arguments. It is empty once they have been forgotten. */
  brief: string;
  /** ISO 8601. */
  at?: string;
}

export interface FreedAction extends Omit<KeyAction, 'at'> {
  by: string;
  reason?: string;
  /** ISO 8601. */
  freedAt: string;
}

export interface KeyRecords {
  done: KeyAction[];
  /** Their ids. */
  unknownOutcomes: string[];
  freed: FreedAction[];
}

/** The update `free`. `labels` come from `labelHashes`. */
export interface FreeRequest extends Question {
  labels: string[];
  by: string;
  reason?: string;
}

export type FreeAnswer =
  | { type: 'freed'; records: KeyRecords }
  | { type: 'refused'; because: 'not_found' | 'ambiguous' | 'in_flight' | 'unknown_outcome' };

/**
 * The update `forget`, which answers false if an action of these labels is in flight or unknown. After true, the key
 * continues as new, and only its earlier executions hold their data.
 */
export interface ForgetRequest extends Question {
  labels: string[];
  /** Also forget the actions whose labels release 0.2.0 did not keep. */
  unlabelled?: boolean;
}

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

export interface CounterQuestion extends Question {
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
  /** Drops all that has been counted, first. */
  empty?: boolean;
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

/** The counter of a budget at `time`, and when its UTC day or month ends. */
export function periodOf({ id, per }: Pick<BudgetPolicy, 'id' | 'per'>, time: number) {
  const date = new Date(time);
  const [year, month, day] = [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()];
  return {
    counter: `${id}/${date.toISOString().slice(0, per === 'day' ? 10 : 7)}`,
    endsAt: per === 'day' ? Date.UTC(year, month, day + 1) : Date.UTC(year, month + 1),
  };
}
