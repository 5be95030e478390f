/** Sends a decision. A signal has no reply, so the verdict is read from history. */
import { randomUUID } from 'node:crypto';
import { WorkflowNotFoundError } from '@temporalio/client';
import { RawValue } from '@temporalio/common';
import { allowedDecisions, type Approval, type DecideSignal, type Decision, parseDecision, SIGNALS } from '../protocol';
import { approvalsOfRun } from './approvals';
import { DecisionError } from './errors';
import type { Entry } from './history/entries';
import { readHistory } from './history/read';
import type { Execution, Server } from './transport/server';
import { EventReader } from './history/event-reader';

const VERDICT_MS = 3_000;

const notPending = (id: string, why = 'it is unknown, decided or expired') =>
  new DecisionError('not_pending', `No approval ${JSON.stringify(id)} is pending: ${why}.`);

export async function decide(server: Server, id: string, approvalId: string, decision: Decision) {
  const requestId = randomUUID();
  const signal = parseDecision({ ...decision, approvalId, requestId });
  if (typeof signal === 'string') throw new DecisionError('malformed', signal);
  const approval = (await approvalsOfRun(server, { id })).find((each) => each.id === approvalId);
  if (!approval) throw notPending(approvalId);
  const allowed = allowedDecisions(approval);
  if (!allowed.includes(signal.type)) {
    throw new DecisionError('not_allowed', `This approval allows only: ${allowed.join(', ')}.`);
  }

  const owner = await server.describe({ id: approval.runId });
  try {
    // Plain JSON whatever the payload converter is, as from the `temporal` CLI.
    await server.temporal.workflow.getHandle(owner.id, owner.executionId).signal(SIGNALS.decide, new RawValue(signal));
  } catch (error) {
    throw error instanceof WorkflowNotFoundError ? notPending(approvalId) : error;
  }
  return verdictOn(server, owner, approval, requestId);
}

async function verdictOn(
  server: Server,
  owner: Execution,
  approval: Approval,
  requestId: string,
): Promise<'applied' | 'queued'> {
  const signal = AbortSignal.timeout(VERDICT_MS);
  const reader = new EventReader(owner.id);
  // If no worker answers in time, the first decision in history is the one that will win.
  let firstRequestId: string | undefined;
  try {
    for await (const entry of readHistory(server, owner, { wait: true, signal })) {
      const sent = decisionOn(approval, entry);
      // Someone else's edit may turn out to be invalid, which only a worker can tell. So it does not count as first.
      const isOthersEdit = sent?.type === 'edit' && sent.requestId !== requestId;
      if (sent && !isOthersEdit) firstRequestId ??= sent.requestId ?? '';
      for (const event of reader.read(entry)) {
        if (event.type === 'decision' && event.requestId === requestId) return 'applied';
        if (event.type === 'decision_ignored' && event.requestId === requestId)
          throw new DecisionError(event.because, event.message);
      }
    }
  } catch (error) {
    if (error !== signal.reason) throw error;
    if (firstRequestId === undefined || firstRequestId === requestId) return 'queued';
    throw notPending(approval.id, 'an earlier decision is queued for it');
  }
  throw notPending(approval.id);
}

/** The decision in `entry`, if it is one that `approval` allows. */
function decisionOn(approval: Approval, entry: Entry): DecideSignal | undefined {
  if (entry.type !== 'signal' || entry.name !== SIGNALS.decide) return undefined;
  const sent = parseDecision(entry.value);
  if (typeof sent === 'string') return undefined;
  return sent.approvalId === approval.id && allowedDecisions(approval).includes(sent.type) ? sent : undefined;
}
