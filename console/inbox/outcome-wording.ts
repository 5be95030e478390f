/** What an unknown outcome and its finding are called. A finding about an undo says whether the call still stands. */
import type { Settlement } from '../../src/client';
import { BY_WORKER } from '../../src/protocol/outcomes';
import { revealed } from '../format';
import type { Report } from '../wording';

const OF_CALL = {
  title: (tool: string) => `Did “${tool}” go through?`,
  advice: 'It may or may not have happened. Please look it up before you answer.',
  happened: { button: 'It happened', consequence: 'You confirm that it went through.', found: 'it happened' },
  not_happened: {
    button: 'It did not happen',
    consequence: 'You confirm that it did not go through, and no longer can. An agent may then try it again.',
    found: 'it did not happen',
  },
};

const OF_UNDO: typeof OF_CALL = {
  title: (tool) => `Was “${tool}” undone?`,
  advice: 'It was done, and undoing it may or may not have worked. Please look it up before you answer.',
  happened: { button: 'It still stands', consequence: 'You confirm that it was not undone.', found: 'it still stands' },
  not_happened: {
    button: 'It was undone',
    consequence: 'You confirm that it was undone. An agent may then do it again.',
    found: 'it was undone',
  },
};

export const wordingOf = ({ undo }: { undo?: true }) => (undo ? OF_UNDO : OF_CALL);

function finder(by = 'Somebody'): string {
  if (by === 'reconcile') return 'The tool checked, and found';
  return by === BY_WORKER ? 'A late answer from the tool showed' : `${by} found`;
}

export function findingReport(outcome: { undo?: true }, { type, by, reason }: Settlement): Report {
  const text = `${finder(by)} that ${wordingOf(outcome)[type].found}${reason ? `: “${reason}”` : '.'}`;
  return { tone: 'good', text: revealed(text) };
}

/** A cause is written for the tool's author, who knows its check as `reconcile`. */
export const plainCause = (cause: string): string =>
  revealed(cause)
    .replace(/`reconcile` returned neither .*/, 'The check gave no clear answer.')
    .replace(/(^|\. )`reconcile`/g, '$1The check')
    .replace(/no `reconcile`/g, 'no check')
    .replace(/`reconcile`/g, 'a check');
