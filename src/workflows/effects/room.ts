/** Keeps the ledger within its size. */
import { jsonBytes } from '../../text';
import { isUnknown, type SideEffect, toRecord } from './side-effect';

/** What must stay of an entry when space is short: an unknown outcome, a key or an undo. */
function essentials(effect: SideEffect): SideEffect[] {
  if (isUnknown(effect)) return [effect];
  if (!effect.undo && effect.key === undefined) return [];
  return [
    {
      ...effect,
      outcome: effect.outcome.type === 'undo_failed' ? { ...effect.outcome, result: undefined } : { type: 'done' },
    },
  ];
}

/** Cuts the older half down to its essentials if that is needed, and then all but the newest. */
export function fitted(effects: SideEffect[], maxBytes: number): SideEffect[] {
  let kept = effects;
  for (const share of [0.5, 1]) {
    if (jsonBytes(kept.map(toRecord)) <= maxBytes) break;
    const old = Math.floor((kept.length - 1) * share);
    kept = [...kept.slice(0, old).flatMap(essentials), ...kept.slice(old)];
  }
  return kept;
}

export const hasRoom = (effects: SideEffect[], added: unknown, maxBytes: number): boolean =>
  jsonBytes([effects.flatMap(essentials).map(toRecord), added]) <= maxBytes;
