/** The ledger of a run's side effects, and what it says about a new call. */
import { type EffectRecord, type JsonObject, MAX_BYTES, type ToolPolicy, type UnknownOutcome } from '../../protocol';
import { jsonBytes } from '../../text';

export type Ledger = EffectRecord[];

interface Action {
  tool: string;
  key?: string;
  policy: ToolPolicy;
}

export const finishedAs = (ledger: Ledger, { tool, key }: Action): EffectRecord | undefined =>
  key === undefined ? undefined : ledger.find((each) => each.tool === tool && each.key === key && !each.doubt);

/** The unknown outcomes that this call might repeat. Without a key on both, any call of the tool might. */
export const doubtsAbout = (ledger: Ledger, { tool, key, policy }: Action): EffectRecord[] =>
  ledger.filter(
    (each) =>
      each.doubt &&
      ((each.tool === tool && (each.key ?? key) === (key ?? each.key)) || (each.anyTool && policy.effect !== 'read')),
  );

export const isSameCall = (a: EffectRecord, b: EffectRecord): boolean => a.runId === b.runId && a.callId === b.callId;

/** Whether the run or one of its sub-agents made the call, and not its parent or an earlier run of its thread. */
export const isOwn = (record: EffectRecord, runId: string): boolean => `${record.runId}/`.startsWith(`${runId}/`);

export const unknownOutcomes = (ledger: Ledger, runId: string): UnknownOutcome[] =>
  ledger.flatMap((record) => {
    const { callId, tool, args, brief, key, doubt } = record;
    return doubt && isOwn(record, runId)
      ? [{ runId: record.runId, callId, tool, args: args ?? brief, key, cause: doubt }]
      : [];
  });

/** What must stay of a record when space is short: a key, an undo, a doubt, or nothing. */
function essence(record: EffectRecord): EffectRecord[] {
  if (record.doubt) return [record];
  return record.undo || record.key !== undefined ? [{ ...record, result: undefined }] : [];
}

export function withRecord(ledger: Ledger, record: EffectRecord): Ledger {
  let all = [...ledger, record];
  for (const share of [0.5, 1]) {
    if (jsonBytes(all) <= MAX_BYTES.ledger) break;
    const old = Math.floor((all.length - 1) * share);
    all = [...all.slice(0, old).flatMap(essence), ...all.slice(old)];
  }
  return all;
}

/** A side effect that could not be recorded does not run. */
export const hasRoomFor = (ledger: Ledger, policy: ToolPolicy, args: JsonObject): boolean =>
  policy.effect === 'read' || jsonBytes([ledger.flatMap(essence), policy.undo && args]) <= MAX_BYTES.ledger;
