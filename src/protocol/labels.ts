/** How a run's labels and thread are stored, so that a listing can find it. */
import { hash } from '../text';
import { LABELS_KEY, REPLACES_KEY, THREAD_KEY } from './names';
import type { Labels, Replaced } from './run';

/** Together these keep a run's terms under Temporal's 2 KB for a search attribute, and each under its 255 characters. */
export const LABEL_LIMITS = { count: 8, nameLength: 32, valueLength: 100 } as const;

export interface Tags {
  labels?: Labels;
  thread?: string;
}

/** The fields of a memo that never change. */
export const memoOfTags = ({ labels, thread, replaces }: Tags & { replaces?: Replaced }) => ({
  ...(labels && { [LABELS_KEY]: labels }),
  ...(thread !== undefined && { [THREAD_KEY]: thread }),
  ...(replaces && { [REPLACES_KEY]: replaces }),
});

/** Labels as a key keeps them. Two runs have equal labels if these are equal. */
export const labelHashes = (labels: Labels = {}): string[] =>
  Object.entries(labels).map((label) => hash(JSON.stringify(label)));

/** Text that means nothing in a query, on any of Temporal's stores. */
export const isPlain = (text: string): boolean => /^[\w.:@-]+$/.test(text);

/** The entries of the labels' search attribute. Text that is not plain is hashed, so each can go into a query as it is. */
export const termsOf = ({ labels = {}, thread }: Tags): string[] => [
  ...Object.entries(labels).map(([name, value]) => `${name}=${isPlain(value) ? value : `#${hash(value)}`}`),
  ...(thread === undefined ? [] : [`#thread=${hash(thread)}`]),
];
