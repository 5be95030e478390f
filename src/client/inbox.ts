/** What waits for a person. All readers of a client share one listing of the namespace, which is filtered for each. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval, Labels, Wait } from '../protocol';
import { waitingRuns, type WaitingRun } from './approvals';
import { hasLabels, type RunFilter } from './filter/filter';
import { threadTest } from './filter/matcher';
import { byTime } from './filter/page';
import { paceOf } from './filter/requests';
import { type ListedOutcome, listOutcomes } from './outcomes/list';
import type { TerminatedRuns } from './outcomes/terminated';
import { type Description, ignoreNotFound, type Server } from './transport/server';

/** Something that waits for a person. `task` and `labels` are those of its run. */
export type InboxEntry = { id: string; runId: string; agent: string; labels?: Labels; since: string } & (
  | { type: 'approval'; task: string; approval: Approval }
  | { type: 'question'; task: string; question: Extract<Wait, { type: 'question' }> }
  | { type: 'outcome'; outcome: ListedOutcome }
);

/** `info` is the listing of the run that waits. */
type Row = { entry: InboxEntry; info?: Description['info'] };

/** At most 20 requests in any 10 s. The burst is what one listing of a small namespace takes. */
const PACE = { burst: 4, intervalMs: 625 };
/** Readers wait for a new listing until it has run for this long, and then get the one before. */
const PATIENCE_MS = 300;
/** No reader gets a listing that was finished longer ago than this. */
const MAX_AGE_MS = 60_000;

const oldestFirst = byTime<InboxEntry>(({ since }) => since);

export class Inbox {
  private readonly pace = paceOf(PACE);
  private latest?: { rows: Row[]; at: number };
  private next?: { rows: Promise<Row[]>; overdue: Promise<undefined> };

  constructor(
    private readonly server: Server,
    private readonly taskQueue: string,
    private readonly terminated: TerminatedRuns,
  ) {}

  async read({ labels, agent, thread }: RunFilter): Promise<InboxEntry[]> {
    const now = Date.now();
    const matching = (await this.rows()).filter(
      ({ entry }) =>
        hasLabels(entry.labels, labels) &&
        (agent === undefined || entry.agent === agent) &&
        (entry.type !== 'approval' || Date.parse(entry.approval.expiresAt) > now),
    );
    return (thread === undefined ? matching : await this.onThread(matching, thread)).map(({ entry }) => entry);
  }

  private async onThread(rows: Row[], thread: string): Promise<Row[]> {
    const isOnThread = await threadTest(this.server, thread);
    const kept = [];
    for (const row of rows) {
      const { entry, info } = row;
      if (entry.type === 'outcome' ? entry.outcome.thread === thread : await isOnThread(info!).catch(ignoreNotFound))
        kept.push(row);
    }
    return kept;
  }

  private async rows(): Promise<Row[]> {
    const { rows, overdue } = (this.next ??= { rows: this.refresh(), overdue: sleep(PATIENCE_MS, undefined) });
    const { latest } = this;
    if (!latest || Date.now() - latest.at > MAX_AGE_MS) return rows;
    return (await Promise.race([rows, overdue])) ?? latest.rows;
  }

  private async refresh(): Promise<Row[]> {
    const { server, taskQueue, pace } = this;
    try {
      const outcomes = await listOutcomes(server, taskQueue, await this.terminated.fileAll(pace), {}, pace);
      const runs = await waitingRuns(server, taskQueue, {}, pace);
      const rows = [...runs.flatMap(rowsOfRun), ...outcomes.map(rowOfOutcome)];
      this.latest = { rows: rows.sort((a, b) => oldestFirst(a.entry, b.entry)), at: Date.now() };
      return rows;
    } catch (error) {
      // The next reader then waits for its listing, and so learns of a failure that lasts.
      this.latest = undefined;
      throw error;
    } finally {
      this.next = undefined;
    }
  }
}

function rowsOfRun({ run: { id: runId, agent, task, labels, approvals = [], waits = [] }, info }: WaitingRun): Row[] {
  const run = { runId, agent, task, labels };
  const entries = [
    ...approvals.map((approval): InboxEntry => ({
      type: 'approval',
      id: approval.id,
      since: approval.requestedAt,
      approval,
      ...run,
    })),
    ...waits
      .filter((wait) => wait.type === 'question')
      .map((question): InboxEntry => ({ type: 'question', id: question.id, since: question.since, question, ...run })),
  ];
  return entries.map((entry) => ({ entry, info }));
}

function rowOfOutcome(outcome: ListedOutcome): Row {
  const { id, runId, agent, labels, since } = outcome;
  return { entry: { type: 'outcome', id, runId, agent, labels, since, outcome } };
}
