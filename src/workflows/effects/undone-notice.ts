import type { Ledger } from './ledger';
import { listOf, type SideEffect } from './side-effect';

/** Tells a model which of `effects`, whose results it has read, no longer stand or may not. Undefined if all stand. */
export function undoneNotice(ledger: Ledger, effects: SideEffect[], why: string): string | undefined {
  const undone = effects.filter((effect) => !ledger.current(effect));
  const unknown = effects.filter((effect) => ledger.current(effect)?.outcome.type === 'undo_unknown');
  const parts = [
    undone.length > 0 && `${why}, and these actions were undone:${listOf(undone)}`,
    unknown.length > 0 && `${why}, and these actions may or may not have been undone:${listOf(unknown)}`,
  ];
  return parts.filter(Boolean).join('\n') || undefined;
}
