/** Fills in what earlier releases did not store. Nothing here applies to state that today's code has written. */
import type { EffectRecord, Hold } from '../protocol';
import type { SavedKey } from './shared/key';

/** Up to 0.2.0, only the first sentence of its cause marked an undo whose outcome is unknown. */
export const whatIsUnknown = (cause: string): 'call' | 'undo' =>
  cause.startsWith('Its undo may or may not have happened.') ? 'undo' : 'call';

type CallOfKey = Pick<Hold, 'token' | 'digest' | 'brief'>;

/** Version 1 of a key's state held one action, and not the labels of its run. */
export interface SavedKey1 extends Omit<SavedKey, 'slots'> {
  action: string;
  done?: CallOfKey & { result: string };
  doubts: (CallOfKey & { effect: EffectRecord })[];
}

export function fromKey1({ action, done, doubts, ...rest }: SavedKey1): SavedKey {
  const slot = {
    action,
    repeats: done ? 1 : 0,
    done: done ? [{ ...done, action }] : [],
    unknown: doubts.map((each) => ({ ...each, action })),
    held: rest.hold && { action },
  };
  return { ...rest, slots: [slot] };
}
