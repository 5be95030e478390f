import * as temporal from '@temporalio/workflow';
import { KEY_LABELS_KEY, type KeyQuestion } from '../../protocol';
import type { SavedKey } from './key';

const MAX_LABELS = 100;

const labelsIn = (saved?: SavedKey): string[] => saved?.slots.flatMap(({ labels = [] }) => labels) ?? [];

/** A slot with no labels still has its arguments only if release 0.2.0 stored it. */
const hasUnlabelledData = (saved?: SavedKey): boolean =>
  saved?.slots.some(
    ({ labels, done, unknown, held }) => !labels && (held ?? [...done, ...unknown].some(({ brief }) => brief)),
  ) ?? false;

/** Keeps in the key's memo whose data its history holds, so that forgetting a customer need not read every key. */
export class KeyLabels {
  /** Null if they are not all known. */
  private labels: string[] | null;

  constructor(carried?: SavedKey) {
    this.labels = KeyLabels.of(carried);
  }

  /** For an execution that starts with this state. */
  static of(saved?: SavedKey): string[] | null {
    const labels = [...new Set(labelsIn(saved))];
    return hasUnlabelledData(saved) || labels.length > MAX_LABELS ? null : labels;
  }

  /** A question of release 0.2.0 names no labels. It writes the memo only to withdraw a list that is there. */
  record({ labels, hold }: KeyQuestion): void {
    const all = this.labels && (labels || !hold) ? [...new Set([...this.labels, ...(labels ?? [])])] : null;
    this.labels = all && all.length <= MAX_LABELS ? all : null;
    const stored = temporal.workflowInfo().memo?.[KEY_LABELS_KEY] as string[] | null | undefined;
    if ((labels ?? stored) && this.labels?.length !== stored?.length)
      temporal.upsertMemo({ [KEY_LABELS_KEY]: this.labels });
  }
}
