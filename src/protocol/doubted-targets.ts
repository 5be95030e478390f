/** How people are told of targets that have no trusted origin. */
import { clip } from '../text';
import type { Approval } from './approvals';

export interface DoubtedTarget {
  /** In quotes, with all that is invisible spelled out. */
  value: string;
  /** Sentences about it. */
  notes: string[];
}

const MAX_SOURCE_LENGTH = 100;
const MAX_NAMED_LENGTH = 500;

const INVISIBLE = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]|(?<= ) /gu;
/** Any such character may look like another, as a Cyrillic "а" looks like a Latin one. */
const NOT_ASCII = /[^ -~]|(?<= ) /gu;

const codeOf = (character: string): string =>
  `⟨U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}⟩`;

const quoted = (text: string, spelledOut: RegExp): string => JSON.stringify(text).replace(spelledOut, codeOf);

/** An outsider can choose the name of a file. */
const nameOf = (source: string): string =>
  source === 'input' ? "the run's input" : quoted(clip(source, MAX_SOURCE_LENGTH), INVISIBLE);

const whereFrom = (firstSeen?: string): string =>
  firstSeen === undefined
    ? 'Where it came from is not known. The model may have put it together.'
    : `It first appeared in outside text from ${nameOf(firstSeen)}.`;

/** Hooks and the Temporal UI may show this alone, so a look-alike must not read as the value that it imitates. */
export function explainDoubt(tool: string, { source, values }: NonNullable<Approval['untrusted']>): string {
  const named = values.map(({ value }) => quoted(value, NOT_ASCII)).join(', ');
  const doubt = named
    ? `no trusted source names ${clip(named, MAX_NAMED_LENGTH)}`
    : `this call of ${tool} names no targets, so Holdfast cannot check where it acts`;
  return `The agent has read outside text from ${nameOf(source)}, and ${doubt}.`;
}

export const doubtedTargets = ({ untrusted }: Pick<Approval, 'untrusted'>): DoubtedTarget[] =>
  (untrusted?.values ?? []).map(({ value, firstSeen }) => {
    const [shown, spelled] = [quoted(value, INVISIBLE), quoted(value, NOT_ASCII)];
    const warning = spelled === shown ? [] : [`Some of its characters may only look like others: ${spelled}`];
    return { value: shown, notes: [whereFrom(firstSeen), ...warning] };
  });
