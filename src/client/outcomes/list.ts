/** Lists unknown outcomes from the memos of their workflows, which needs no worker. */
import pLimit from 'p-limit';
import { z } from 'zod';
import { options } from '../../agent/definition';
import { MEMO_KEY, type OpenOutcome, type RunPhase, WORKFLOWS } from '../../protocol';
import { hasLabels, type RunFilter, runFilter } from '../filter/filter';
import { byTime, pageOf, type PageOptions, pageOptions } from '../filter/page';
import { candidates } from '../filter/query';
import type { Pace } from '../filter/requests';
import { skipForeign, summaryOf } from '../listing';
import { ignoreNotFound, type Server } from '../transport/server';

export interface ListedOutcome extends OpenOutcome {
  /** Settling it takes a worker on this task queue. */
  taskQueue: string;
}

/** `state` is that of the outcome's run, so it matches none whose run Temporal no longer has. */
export interface OutcomesOptions extends RunFilter, PageOptions<Pick<OpenOutcome, 'id' | 'since'>> {}

export const outcomesOptions = options({ ...runFilter, ...pageOptions({ since: z.iso.datetime() }) });

const PARALLEL_READS = 8;
const oldestFirst = byTime<Pick<OpenOutcome, 'id' | 'since'>>(({ since }) => since);
const OPEN = `WorkflowType = '${WORKFLOWS.outcome}' AND ExecutionStatus = 'Running'`;

export async function listOutcomes(
  server: Server,
  taskQueue: string,
  ofTerminatedRuns: ListedOutcome[],
  { labels, agent, thread, state, ...page }: OutcomesOptions,
  pace?: Pace,
): Promise<ListedOutcome[]> {
  const outcomes = new Map(ofTerminatedRuns.map((outcome) => [outcome.id, outcome]));
  for await (const info of candidates(server, OPEN, { labels, agent, thread }, pace)) {
    const outcome = await server
      .decode<OpenOutcome>(info.memo?.fields?.[MEMO_KEY], info.execution!.workflowId!)
      .catch(skipForeign(info, taskQueue));
    if (outcome) outcomes.set(outcome.id, { ...outcome, taskQueue: info.taskQueue! });
  }
  const matching = [...outcomes.values()].filter(
    (each) =>
      hasLabels(each.labels, labels) &&
      (agent === undefined || each.agent === agent) &&
      (thread === undefined || each.thread === thread),
  );
  return pageOf(state ? await ofRunsIn(server, state, matching) : matching, oldestFirst, page);
}

async function ofRunsIn(server: Server, state: RunPhase, outcomes: ListedOutcome[]): Promise<ListedOutcome[]> {
  const limit = pLimit(PARALLEL_READS);
  const stateOf = async (id: string) => (await summaryOf(server, (await server.describe({ id })).info)).state;
  const states = await Promise.all(outcomes.map(({ runId }) => limit(stateOf, runId).catch(ignoreNotFound)));
  return outcomes.filter((_, index) => states[index] === state);
}
