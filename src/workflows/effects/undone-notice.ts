import type { Run } from '../run/run';
import { listOf, type SideEffect } from './side-effect';

/** Tells the model which of `effects`, whose results it has read, no longer stand or may not. */
export function tellWhatWasUndone({ ledger, transcript }: Run, effects: SideEffect[], why: string): void {
  const undone = effects.filter((effect) => !ledger.current(effect));
  const inDoubt = effects.filter((effect) => ledger.current(effect)?.outcome.type === 'undo_unknown');
  const parts = [
    undone.length > 0 && `${why}, and these actions were undone:${listOf(undone)}`,
    inDoubt.length > 0 && `${why}, and these actions may or may not have been undone:${listOf(inDoubt)}`,
  ].filter(Boolean);
  if (parts.length > 0) transcript.tell(parts.join('\n'));
}
