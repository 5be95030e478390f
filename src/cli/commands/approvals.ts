import pLimit from 'p-limit';
import type { AgentClient, RunSummary } from '../../client';
import { enteredResult } from '../../entered-result';
import type { Approval, Decision, Json } from '../../protocol';
import { UsageError } from '../exit';
import { type FilterFlags, filterOf, type PageFlags, sayHowToGoOn, toRead } from '../filter-flags';
import { card, howToAnswer, tallyOf } from '../render/approval-card';
import { command, line } from '../render/format';
import { hasRuns, withRuns } from '../session/temporal';
import { print, printJson, printLines, say } from '../render/terminal';
import { osUser } from '../session/user';

const PARALLEL_READS = 8;

export interface DecisionFlags {
  args?: Json;
  happened?: string;
  notHappened?: boolean;
  by?: string;
  reason?: string;
  json?: boolean;
}

interface ListFlags extends FilterFlags, PageFlags {
  json?: boolean;
}

export async function approvals(runId: string | undefined, flags: ListFlags): Promise<void> {
  const { limit, after, json } = flags;
  const which = { ...filterOf(flags), limit: toRead(limit), after: after && { id: after.id, requestedAt: after.at } };
  if (runId !== undefined && Object.values(which).some((each) => each !== undefined))
    throw new UsageError('Filters and pages are for all runs. Leave them out, or the run.');
  const none = runId === undefined && !hasRuns();
  const waiting = none
    ? []
    : await withRuns(async (client) => {
        if (runId !== undefined) return withTheirRuns(client, await client.get(runId).approvals());
        const { state, ...ofRuns } = filterOf(flags);
        return withTheirRuns(client, ...(await Promise.all([client.approvals(which), client.waiting(ofRuns)])));
      });
  const shown = waiting.slice(0, limit);
  if (json) printJson(shown);
  else if (waiting.length === 0) say('Nothing waits for approval.');
  else for (const approval of shown) printLines([...card(approval), ...howToAnswer(approval), { text: '' }]);
  const last = shown.at(-1);
  if (waiting.length > shown.length)
    sayHowToGoOn(`${after ? 'next' : 'oldest'} ${limit}`, last && { id: last.id, at: last.requestedAt });
}

/** Adds the labels of each approval's run, and its task where the worker was too old to note it. `listed` spares a request each. */
function withTheirRuns(client: AgentClient, approvals: Approval[], listed: RunSummary[] = []) {
  const runs = new Map(listed.map((run) => [run.id, run]));
  const limit = pLimit(PARALLEL_READS);
  return Promise.all(
    approvals.map(async (approval) => {
      const { task, labels } = runs.get(approval.runId) ?? (await limit(() => client.get(approval.runId).describe()));
      return { task, ...approval, labels };
    }),
  );
}

export function approve(runId: string, approvalId: string, flags: DecisionFlags): Promise<void> {
  const { args, happened } = flags;
  if (args !== undefined) return decide(runId, approvalId, { type: 'edit', args }, flags);
  if (happened !== undefined)
    return decide(runId, approvalId, { type: 'happened', result: enteredResult(happened) }, flags);
  return decide(runId, approvalId, { type: flags.notHappened ? 'not_happened' : 'approve' }, flags);
}

export const reject = (runId: string, approvalId: string, flags: DecisionFlags): Promise<void> =>
  decide(runId, approvalId, { type: 'reject' }, flags);

const DONE = {
  approve: 'Approved.',
  edit: 'Approved with your arguments.',
  reject: 'Rejected.',
  happened: 'Recorded.',
  not_happened: 'Recorded.',
};

const decide = (
  runId: string,
  approvalId: string,
  decision: Decision,
  { by = osUser(), reason, json }: DecisionFlags,
) =>
  withRuns(async (client) => {
    const run = client.get(runId);
    const asked = (await run.approvals()).find(({ id }) => id === approvalId);
    const outcome = await run.decide(approvalId, { ...decision, by, reason });
    const isOfSameCall = (each: Approval) => each.runId === asked?.runId && each.callId === asked.callId;
    const waiting =
      outcome === 'applied' ? (await run.approvals()).find((each) => each.approvers && isOfSameCall(each)) : undefined;
    if (json) printJson({ runId, approvalId, type: decision.type, outcome, waiting });
    else if (waiting) printLines([line(`The call still waits. ${tallyOf(waiting)}.`), ...howToAnswer(waiting)]);
    else if (outcome === 'applied' && decision.type === 'edit' && asked?.approvers)
      print(`The call still waits. The others approve your arguments under a new id: ${command('approvals', [runId])}`);
    else if (outcome === 'applied') print(DONE[decision.type]);
    else
      print(`No worker has taken the decision yet. It is kept for the next one, or for: ${command('resume', [runId])}`);
  });
