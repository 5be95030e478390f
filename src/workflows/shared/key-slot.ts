/** What the runs with one set of labels have done under a key. No run is shown another slot than its own. */
import type { EffectRecord, FreedAction } from '../../protocol';

/** One call, and the name from which its idempotency key was made. */
export interface Attempt {
  token: string;
  digest?: string;
  brief: string;
  /** As in its `Hold`. */
  untrusted?: string;
  runId?: string;
  action: string;
  /** A person approved it although the slot had a finished action. */
  isSeparate?: boolean;
  /** The latest runs that were told that it is done, or whose approvers were asked whether it is. */
  toldTo?: string[];
}

export interface Finished extends Attempt {
  result?: string;
  /** ISO 8601. */
  at?: string;
  /** The tokens of other attempts at this action that also count as done. */
  twins?: string[];
}

export interface Slot {
  /** The runs' labels, as `labelHashes` gives them. Absent if they are not known, or were forgotten: then it is no run's. */
  labels?: string[];
  /** With `repeats`, it names the next action. Every attempt at that action makes its idempotency key from the name. */
  action: string;
  repeats: number;
  done: Finished[];
  unknown: (Attempt & { effect: EffectRecord })[];
  /** Present while the key's holder is a call, or an undo, of this slot. */
  held?: Pick<Attempt, 'action' | 'isSeparate'>;
  freed?: (FreedAction & { token: string })[];
}

/** With these, a key's state fits into a payload. */
const MAX = { emptySlots: 100, doneInSlot: 100, resultsLength: 200_000, toldTo: 10, twins: 10 };

export const emptySlot = (action: string): Slot => ({ action, repeats: 0, done: [], unknown: [] });

export const nextAction = ({ action, repeats }: Slot): string => (repeats > 0 ? `${action} again ${repeats}` : action);

export const hasActed = ({ done, unknown }: Slot): boolean => done.length + unknown.length > 0;

export const hasAll = ({ labels }: Slot, wanted: string[]): boolean => wanted.every((each) => labels?.includes(each));

export const isOf = (slot: Slot, labels: string[]): boolean =>
  slot.labels?.length === labels.length && hasAll(slot, labels);

export function recordTold(attempt: Attempt, runId: string): void {
  attempt.toldTo = [...new Set([...(attempt.toldTo ?? []), runId])].slice(-MAX.toldTo);
}

/** The other runs that take the action of this call for done. */
export function reliersOf(slots: Slot[], token: string): string[] {
  const finished = slots
    .flatMap(({ done }) => done)
    .find((each) => each.token === token || each.twins?.includes(token));
  if (!finished) return [];
  const told = (finished.toldTo ?? []).filter((runId) => runId !== finished.runId);
  return finished.token === token || !finished.runId ? told : [finished.runId, ...told];
}

/** Two attempts under one name are one action, so the first result stands. */
export function addFinished(slot: Slot, finished: Finished): void {
  const same = slot.done.find(({ action }) => action === finished.action);
  if (same) {
    same.twins = [...(same.twins ?? []), finished.token].slice(-MAX.twins);
    for (const runId of [finished.toldTo ?? [], finished.runId ?? []].flat()) recordTold(same, runId);
  }
  if (same || (!finished.isSeparate && slot.done.length > 0)) return;
  slot.done = [...slot.done, finished].slice(-MAX.doneInSlot);
  slot.repeats++;
}

/** Drops the oldest slots that hold nothing, and the results of the oldest slots. The first slot stays. */
export function trimmed(slots: Slot[]): Slot[] {
  const empty = slots.slice(1).filter((slot) => !hasActed(slot) && !slot.held && !slot.freed);
  const dropped = new Set(empty.slice(0, -MAX.emptySlots));
  let length = 0;
  for (const finished of slots.flatMap(({ done }) => done).reverse()) {
    length += finished.result?.length ?? 0;
    if (length > MAX.resultsLength) finished.result = undefined;
  }
  return slots.filter((slot) => !dropped.has(slot));
}
