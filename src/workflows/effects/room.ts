/** Keeps the ledger within its size. */
import { jsonBytes } from '../../text';
import { isUnknown, type SideEffect, toRecord } from './side-effect';

/** The size leaves out `unknown`, so that a ledger fills up at the same call as it did before that field was stored. */
const measured = (effect: SideEffect) => ({ ...toRecord(effect), unknown: undefined });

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

const FORGOTTEN = 'The run forgot this change and earlier ones, for lack of room. `holdfast undo` restores them all.';

/** The last change of a file stays, so that an undo does not report that nothing stands. */
function cutDown(effects: SideEffect[]): SideEffect[] {
  const last = effects.findLast((effect) => effect.file && essentials(effect).length === 0);
  return effects.flatMap((effect): SideEffect[] =>
    effect === last ? [{ ...effect, outcome: { type: 'undo_failed', cause: FORGOTTEN } }] : essentials(effect),
  );
}

/** Cuts the older half down to its essentials if that is needed, and then all but the newest. */
export function fitted(effects: SideEffect[], maxBytes: number): SideEffect[] {
  let kept = effects;
  for (const share of [0.5, 1]) {
    if (jsonBytes(kept.map(measured)) <= maxBytes) break;
    const old = Math.floor((kept.length - 1) * share);
    kept = [...cutDown(kept.slice(0, old)), ...kept.slice(old)];
  }
  return kept;
}

export const essentialBytes = (effects: SideEffect[]): number => jsonBytes(effects.flatMap(essentials).map(measured));

export const hasRoom = (effects: SideEffect[], added: unknown, maxBytes: number): boolean =>
  jsonBytes([effects.flatMap(essentials).map(measured), added]) <= maxBytes;
