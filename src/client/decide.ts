/** Sends a decision. A signal has no reply, so the verdict is read from history. */
import { randomUUID } from 'node:crypto';
import { WorkflowNotFoundError } from '@temporalio/client';
import { RawValue } from '@temporalio/common';
import { type Approval, type DecideSignal, type Decision, parseDecision, personOf, SIGNALS } from '../protocol';
import { approvalsOfRun } from './approvals';
import { DecisionError } from './errors';
import type { Entry } from './history/entries';
import { eventsOf } from './history/events';
import { readFromStepOf, readOpening } from './history/recent';
import { isSubAgent } from './listing';
import { wasDecidedBy } from './repeats';
import type { Description, Server } from './transport/server';
import { EventReader } from './history/event-reader';

const VERDICT_MS = 3_000;

export const notPending = (id: string, why = 'it is unknown, decided or expired') =>
  new DecisionError('not_pending', `No approval ${JSON.stringify(id)} is pending: ${why}.`);

export async function decide(server: Server, id: string, approvalId: string, decision: Decision, once?: string) {
  const requestId = once ?? randomUUID();
  const signal = parseDecision({ ...decision, approvalId, requestId });
  if (typeof signal === 'string') throw new DecisionError('malformed', signal);
  const pendingIn = async (from: 'memo' | 'history') =>
    (await approvalsOfRun(server, { id }, from)).find((each) => each.id === approvalId);
  const approval = (await pendingIn('memo')) ?? (await pendingIn('history'));
  if (once !== undefined && (await wasDecidedBy(server, id, once))) return 'applied';
  if (!approval) throw await whyNotPending(server, id, approvalId);
  const allowed = approval.decisions;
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

/** An approver who comes too late is told why the run has withdrawn the approval. */
async function whyNotPending(server: Server, id: string, approvalId: string): Promise<DecisionError> {
  for await (const event of eventsOf(server, id, { follow: false })) {
    if (event.type !== 'decision' || event.approvalId !== approvalId) continue;
    const { type, reason } = event.decision;
    if (type !== 'withdrawn' || !reason) break;
    return new DecisionError('not_pending', `Approval ${JSON.stringify(approvalId)} was withdrawn. ${reason}`);
  }
  return notPending(approvalId);
}

async function verdictOn(
  server: Server,
  owner: Description,
  approval: Approval,
  requestId: string,
): Promise<'applied' | 'queued'> {
  const signal = AbortSignal.timeout(VERDICT_MS);
  const reader = new EventReader(owner.id);
  // The decisions before this one that have no verdict yet. A worker takes them first, in this order.
  const ahead: DecideSignal[] = [];
  let isStored = false;
  let { approvedBy = [] } = approval;
  try {
    for await (const entry of readFromStepOf(server, owner, Number(owner.info.historyLength), { wait: true, signal })) {
      const sent = decisionOn(approval, entry);
      isStored ||= sent?.requestId === requestId;
      if (sent && !isStored) ahead.push(sent);
      for (const event of reader.read(entry)) {
        if (event.type !== 'decision' && event.type !== 'approved' && event.type !== 'decision_ignored') continue;
        if (event.requestId === requestId) {
          if (event.type === 'decision_ignored') throw new DecisionError(event.because, event.message);
          return 'applied';
        }
        if ((event.type === 'approved' ? event.approval.id : event.approvalId) !== approval.id) continue;
        if (event.type === 'approved') approvedBy = event.approval.approvedBy ?? [];
        const index = ahead.findIndex((each) => each.requestId === event.requestId);
        if (index >= 0 && event.type !== 'decision') ahead.splice(index, 1);
      }
    }
  } catch (error) {
    if (error !== signal.reason) throw error;
    if (!wouldClose({ ...approval, approvedBy }, ahead) || (await mayRefuse(server, owner))) return 'queued';
    throw notPending(approval.id, 'an earlier decision is queued for it');
  }
  throw notPending(approval.id);
}

/** `authorize` may refuse the decisions ahead, and then a later one counts. A sub-agent's callers can have one too. */
async function mayRefuse(server: Server, owner: Description): Promise<boolean> {
  const reader = new EventReader(owner.id);
  for await (const entry of readOpening(server, owner, {})) reader.read(entry);
  return reader.policy?.authorizes || isSubAgent(server, owner.info);
}

/** An edit may turn out to be invalid, which only a worker can tell. So it does not count. */
function wouldClose({ approvers, approvedBy = [] }: Approval, decisions: DecideSignal[]): boolean {
  const approvals = decisions.filter(({ type }) => type === 'approve');
  if (decisions.some(({ type }) => type !== 'approve' && type !== 'edit')) return true;
  if (!approvers) return approvals.length > 0;
  const people = [...approvedBy, ...approvals.map(({ by = '' }) => by)].map(personOf).filter(Boolean);
  return new Set(people).size >= approvers;
}

/** The decision in `entry`, if it is one that `approval` allows. */
function decisionOn(approval: Approval, entry: Entry): DecideSignal | undefined {
  if (entry.type !== 'signal' || entry.name !== SIGNALS.decide) return undefined;
  const sent = parseDecision(entry.value);
  if (typeof sent === 'string') return undefined;
  return sent.approvalId === approval.id && approval.decisions.includes(sent.type) ? sent : undefined;
}
