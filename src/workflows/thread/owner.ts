import * as temporal from '@temporalio/workflow';
import {
  isLabelled,
  type Labels,
  lastingLabels,
  memoOfTags,
  mismatchedLabels,
  type TemporalActivities,
  type ThreadClaim,
} from '../../protocol';
import { activityOptions } from '../host/activity-options';
import { UNTIL_DONE } from '../policy/schedule';

/** Gets the names of the labels that do not match, which are none if the sender is let in. */
type OnVerdict = (mismatched: string[]) => void;

/** The labels that a thread belongs to, and the check of each claim against them. */
export class Owner {
  /** The claims that came while the labels were unknown, oldest first. */
  private waiting: { claim: ThreadClaim; runId?: string; onVerdict: OnVerdict }[] = [];

  /** `labels` is undefined if runs have joined without stating theirs, as under releases 0.1.0 and 0.2.0. */
  constructor(public labels: Labels | undefined) {}

  get hasWaiting(): boolean {
    return this.waiting.length > 0;
  }

  /** Gives its verdict at once, unless the labels have to be looked up first. */
  check(claim: ThreadClaim, runId: string | undefined, onVerdict: OnVerdict): void {
    if (!this.labels) return void this.waiting.push({ claim, runId, onVerdict });
    if (!isLabelled(this.labels)) this.take(lastingLabels(claim));
    onVerdict(mismatchedLabels(this.labels, claim));
  }

  /** Takes the labels of the thread's earlier runs, and then checks the claims that have waited. */
  async lookUp(): Promise<void> {
    const activities = temporal.proxyActivities<TemporalActivities>(activityOptions(UNTIL_DONE));
    this.take(await activities['holdfast.labelsOfThread'](this.waiting.flatMap(({ runId }) => runId ?? [])));
    for (const { claim, runId, onVerdict } of this.waiting.splice(0)) this.check(claim, runId, onVerdict);
  }

  private take(labels: Labels): void {
    this.labels = labels;
    if (isLabelled(labels)) temporal.upsertMemo(memoOfTags({ labels }));
  }
}
