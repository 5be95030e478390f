/** The ids of the starts that a thread has taken. The thread keeps them, and a client can rebuild them from its history. */
import { hash, jsonBytes } from '../text';

/** The hash of an id. One that steered another run comes with the id of that run. */
export type TakenId = string | [hash: string, runId: string];

/** What is left of a payload beside the conversation and the unknown outcomes. It holds about 8,000 ids. */
const MAX_BYTES = 150_000;

const hashOf = (taken: TakenId): string => (typeof taken === 'string' ? taken : taken[0]);

/** Adds the ids that a run reports as it leaves, and drops the oldest that no longer fit. */
export function withIdsOf(
  { runId, idHashes = [] }: { runId: string; idHashes?: string[] },
  before: TakenId[] = [],
): TakenId[] {
  const own = hash(runId);
  const added = idHashes.map((each): TakenId => (each === own ? each : [each, runId]));
  const all = [...before.filter((each) => !idHashes.includes(hashOf(each))), ...added];
  let start = 0;
  for (let excess = jsonBytes(all) - MAX_BYTES; excess > 0;) excess -= jsonBytes(all[start++]) + ','.length;
  return all.slice(start);
}

/** The id of the run that took the start with this id. */
export function takerAmong(taken: TakenId[] = [], id: string): string | undefined {
  const wanted = hash(id);
  const found = taken.find((each) => hashOf(each) === wanted);
  return typeof found === 'string' ? id : found?.[1];
}

export const idField = (id: string | undefined): { id?: string } => (id === undefined ? {} : { id });
