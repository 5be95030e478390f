/** Whose a thread is. The thread's workflow decides by these rules, and a client uses them to refuse early. */
import { isObject } from '../text';
import { LABEL_LIMITS } from './labels';
import type { Labels, RunOptions } from './run';

/** What a run, a steering message or an append tells a thread about whose it is. */
export type ThreadClaim = Pick<RunOptions, 'labels' | 'varyingLabels'>;

export const claimOf = ({ labels, varyingLabels }: ThreadClaim): ThreadClaim => ({ labels, varyingLabels });

/** Undefined if it is malformed. The sizes are checked because the labels go into the thread's memo. */
export function parseThreadClaim(value: unknown): ThreadClaim | undefined {
  if (!isObject(value)) return undefined;
  const { labels = {}, varyingLabels = [] } = value;
  if (!isObject(labels) || !Array.isArray(varyingLabels)) return undefined;
  const isText = (each: unknown, length: number) => typeof each === 'string' && [...each].length <= length;
  const { count, nameLength, valueLength } = LABEL_LIMITS;
  const isValid =
    Object.keys(labels).length <= count &&
    [...Object.keys(labels), ...(varyingLabels as unknown[])].every((name) => isText(name, nameLength)) &&
    Object.values(labels).every((each) => isText(each, valueLength));
  return isValid ? claimOf(value) : undefined;
}

export const isLabelled = (labels: Labels = {}): boolean => Object.keys(labels).length > 0;

/** The labels that a thread takes if it has none. */
export const lastingLabels = ({ labels = {}, varyingLabels = [] }: ThreadClaim): Labels =>
  Object.fromEntries(Object.entries(labels).filter(([name]) => !varyingLabels.includes(name)));

/** The names of the thread's labels for which the claim has another value, or none. */
export const mismatchedLabels = (ofThread: Labels, { labels = {}, varyingLabels = [] }: ThreadClaim): string[] =>
  Object.keys(ofThread).filter((name) => !varyingLabels.includes(name) && labels[name] !== ofThread[name]);

export const fitsThread = (ofThread: Labels, claim: ThreadClaim): boolean =>
  mismatchedLabels(ofThread, claim).length === 0;

/** It names the labels and never their values, which are another tenant's. */
export const belongsToOthers = (thread: string, names: string[]): string =>
  `Thread ${JSON.stringify(thread)} belongs to other labels. These are missing or have another value: ${names.join(', ')}. ` +
  'Use another thread, or name a label that changes with each turn in `varyingLabels`.';
