/** Whose a thread is, as far as a client can tell with no worker. The thread's workflow has the last word. */
import { RawValue } from '@temporalio/common';
import {
  type Appended,
  claimOf,
  fitsThread,
  isLabelled,
  type Labels,
  LABELS_KEY,
  lastingLabels,
  mismatchedLabels,
  parseThreadClaim,
  SIGNALS,
  type ThreadClaim,
  threadWorkflowId,
  WORKFLOWS,
} from '../../protocol';
import { ThreadLabelsError } from '../errors';
import { readStart } from '../history/read';
import { isOpen } from '../listing';
import { type Description, ignoreGone, ignoreNotFound, type Server } from '../transport/server';
import { threadStart } from './join';
import { runsAmong } from './runs';
import { allVisitorsOf, decoded } from './state';

/** From the thread's memo, so that the cost does not grow with the thread. */
async function labelsOf(server: Server, thread: string): Promise<Labels> {
  const id = threadWorkflowId(thread);
  const info = (await server.describeWorkflow({ id }).catch(ignoreNotFound))?.workflowExecutionInfo;
  if (!info || !isOpen(info)) return {};
  return (await decoded<Labels>(server, info.memo?.fields?.[LABELS_KEY], id)) ?? {};
}

export async function checkLabels(server: Server, thread: string, claim: ThreadClaim): Promise<void> {
  const mismatched = mismatchedLabels(await labelsOf(server, thread), claim);
  if (mismatched.length > 0) throw new ThreadLabelsError(thread, mismatched);
}

/** A steering message joins no queue, so an empty append tells a thread with no labels whose it is. */
export async function claimThread(server: Server, thread: string, taskQueue: string, claim: ThreadClaim) {
  if (!isLabelled(lastingLabels(claim)) || isLabelled(await labelsOf(server, thread))) return;
  await server.temporal.workflow.signalWithStart(WORKFLOWS.thread, {
    ...threadStart(thread, taskQueue, claim),
    signal: SIGNALS.append,
    signalArgs: [new RawValue({ messages: [], hasStore: false, claim: claimOf(claim) } satisfies Appended)],
  });
}

async function claimOfRun(server: Server, run: Description): Promise<ThreadClaim | undefined> {
  return parseThreadClaim((await readStart(server, run).catch(ignoreGone))?.input);
}

/**
 * Those of the thread's runs that the claim may steer or cancel. Each run is checked, because the queue can hold one
 * that the thread has yet to refuse, and a thread of an earlier release has no labels in its memo at first.
 */
export async function reachable(server: Server, thread: string, claim: ThreadClaim, runs: Description[]) {
  if (runs.length === 0) return [];
  const labels = await labelsOf(server, thread);
  if (!fitsThread(labels, claim)) return [];
  const mayReach = (its: ThreadClaim) =>
    isLabelled(labels) ? !isLabelled(its.labels) || fitsThread(labels, its) : fitsThread(lastingLabels(its), claim);
  const claims = await Promise.all(runs.map((run) => claimOfRun(server, run)));
  return runs.filter((_, index) => claims[index] && mayReach(claims[index]));
}

/** The labels of the oldest run that has any, among those that Temporal still has. A thread asks for this once. */
export async function labelsOfEarlierRuns(server: Server, thread: string, newcomers: string[]): Promise<Labels> {
  const chain = await allVisitorsOf(server, thread);
  for (const id of new Set(chain.flatMap(({ joined }) => joined))) {
    const [run] = newcomers.includes(id) ? [] : await runsAmong(server, thread, [id], 'all');
    const labels = lastingLabels((run && (await claimOfRun(server, run))) ?? {});
    if (isLabelled(labels)) return labels;
  }
  return {};
}
