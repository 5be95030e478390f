/** Keeps a run's memo, search attributes and details in the Temporal UI up to date. */
import * as temporal from '@temporalio/workflow';
import {
  type Acted,
  ACTED_KEY,
  isLabelled,
  LABELS_KEY,
  MEMO_KEY,
  termsOf,
  type RunMemo,
  type RunPolicy,
  type RunStatus,
  type RunTotals,
  SEARCH_ATTRIBUTES,
  TOTALS_KEY,
} from '../../protocol';
import { jsonBytes } from '../../text';
import { rulesOf } from '../rules';
import type { Change } from '../versions';
import { detailsOf, factsOf, memoOf } from './display';

/** Temporal terminates a workflow that sends 4 MB in one task, as closing 500 approvals would with a memo for each. */
const MEMOS_AT_ONCE = 50;
/** Temporal warns of a memo of 2 KB, and a model can make up any number of tools. */
const MAX_TOTALS_BYTES = 1_000;
/** The term of a run with no labels and no thread. With none, every filter would have to list it, as it does older runs. */
const UNTAGGED = '#none';

const ifSmall = (key: string, value?: object) => value && jsonBytes(value) <= MAX_TOTALS_BYTES && { [key]: value };

export class Publisher {
  private indexedState?: string;
  /** Since the last timer, which is the only sure sign of a new workflow task. */
  private memos = 0;
  /** What to publish when the next workflow task begins. */
  private postponed?: RunStatus;

  constructor(
    private readonly task: string,
    private readonly policy: () => RunPolicy,
    private readonly has: (change: Change) => boolean,
  ) {}

  publish(status: RunStatus & { totals?: RunTotals; acted?: Acted }): void {
    temporal.setCurrentDetails(detailsOf(status, this.task));
    this.writeMemo(status, { ...ifSmall(TOTALS_KEY, status.totals), ...ifSmall(ACTED_KEY, status.acted) });
    const { labels } = this.policy();
    // Only a run that was started without a client lacks them.
    if (labels && !temporal.workflowInfo().memo?.[LABELS_KEY]) temporal.upsertMemo({ [LABELS_KEY]: labels });
    this.index(status);
  }

  private index({ agent, state }: RunStatus): void {
    const { searchAttributes, labelsAttribute, labels, labelTerms = termsOf({ labels }), thread } = this.policy();
    if (!searchAttributes || this.indexedState === state) return;
    const isTagged = isLabelled(labels) || thread !== undefined;
    const own = isTagged ? [...labelTerms, ...termsOf({ thread: thread?.name })] : [UNTAGGED];
    const terms = labelsAttribute && !this.indexedState ? own : [];
    this.indexedState = state;
    temporal.upsertSearchAttributes({
      [SEARCH_ATTRIBUTES.agent]: [agent],
      [SEARCH_ATTRIBUTES.state]: [state],
      ...(terms.length > 0 && { [SEARCH_ATTRIBUTES.labels]: terms }),
    });
  }

  private writeMemo(status: RunStatus, atEnd?: Record<string, unknown>): void {
    if (this.postponed) this.postponed = status;
    const memo = memoOf(status, this.task, rulesOf(this.policy()));
    const stored = temporal.workflowInfo().memo?.[MEMO_KEY] as RunMemo | undefined;
    if (stored && factsOf(memo) === factsOf(stored)) return;
    // Only a list of approvals is large. Any other state is written at once, since the run may end before a timer.
    const mustWait = status.approvals.length > 0 && ++this.memos > MEMOS_AT_ONCE && this.has('pace-memo');
    if (!mustWait) temporal.upsertMemo({ [MEMO_KEY]: memo, ...atEnd });
    else if (!this.postponed) void this.postpone(status);
  }

  private async postpone(status: RunStatus): Promise<void> {
    this.postponed = status;
    await temporal.CancellationScope.nonCancellable(() => temporal.sleep(1, { summary: 'the next memo' }));
    const latest = this.postponed;
    this.postponed = undefined;
    this.memos = 0;
    this.writeMemo(latest);
  }
}
