/** One entry of the ledger, and how it is stored. */
import type { EffectRecord } from '../../protocol';
import { canonical, clip, hash } from '../../text';
import { whatIsUnknown } from '../released';

/** `result` is kept only for a call with a key, which may be asked for again. */
export type Outcome =
  | { type: 'done'; result?: string }
  /** It stands, and its one undo is used up. */
  | { type: 'undo_failed'; cause: string; result?: string }
  | { type: 'unknown'; cause: string }
  /** It was done, and may or may not have been undone. */
  | { type: 'undo_unknown'; cause: string; result?: string };

/** A call that changed the world, or may have. */
export interface SideEffect extends Readonly<Omit<EffectRecord, 'result' | 'doubt' | 'unknown' | 'notUndone'>> {
  readonly outcome: Outcome;
}

export type UnknownEffect = SideEffect & { outcome: { type: 'unknown' | 'undo_unknown' } };

type Named = Pick<EffectRecord, 'runId' | 'callId'>;

const LISTED = 50;

const UNDO_UNKNOWN = 'Its undo may or may not have happened.';

export const isUnknown = (effect: SideEffect): effect is UnknownEffect =>
  effect.outcome.type === 'unknown' || effect.outcome.type === 'undo_unknown';

export const keyName = (tool: string, key: string): string => hash(`${tool} ${key}`);

/** Equal for an effect and for a call that would repeat it. Of a file's change, the ledger has only the brief. */
export const actionName = ({ tool, key, args, brief }: Pick<EffectRecord, 'tool' | 'key' | 'args' | 'brief'>): string =>
  keyName(tool, key ?? (args ? canonical(args) : brief));

export const isSameCall = (a: Named, b: Named): boolean => a.runId === b.runId && a.callId === b.callId;

export const undoUnknown = (why: string): string => `${UNDO_UNKNOWN} ${clip(why, 500)}`;

export const withUnknownUndo = (effect: SideEffect, why: string): SideEffect => ({
  ...effect,
  outcome: { type: 'undo_unknown', cause: undoUnknown(why), result: toRecord(effect).result },
});

/** A list of calls for the model to read. */
export function listOf(calls: { tool: string; brief: string }[]): string {
  const lines = calls.slice(0, LISTED).map(({ tool, brief }) => `\n- ${tool} ${brief}`);
  return lines.join('') + (calls.length > LISTED ? `\n- and ${calls.length - LISTED} more` : '');
}

export function toRecord({ outcome, ...call }: SideEffect): EffectRecord {
  switch (outcome.type) {
    case 'done':
      return { ...call, result: outcome.result };
    case 'undo_failed':
      return { ...call, result: outcome.result, notUndone: outcome.cause };
    case 'unknown':
      return { ...call, doubt: outcome.cause, unknown: 'call' };
    case 'undo_unknown':
      return { ...call, result: outcome.result, doubt: outcome.cause, unknown: 'undo' };
  }
}

export function fromRecord({ result, doubt: cause, unknown, notUndone, ...call }: EffectRecord): SideEffect {
  if (cause && (unknown ?? whatIsUnknown(cause)) === 'undo')
    return { ...call, outcome: { type: 'undo_unknown', cause, result } };
  if (cause) return { ...call, outcome: { type: 'unknown', cause } };
  if (notUndone) return { ...call, outcome: { type: 'undo_failed', cause: notUndone, result } };
  return { ...call, outcome: { type: 'done', result } };
}
