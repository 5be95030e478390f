/** Reading one approval, and deciding it. */
import { z } from 'zod';
import { type AgentClient, type AgentRun, type Approval, DecisionError, RequestNotFoundError } from '../../client';
import { approversAfter } from '../../protocol';
import { subjectOf } from '../access';
import { HttpError, notFound } from '../errors';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { ApprovalDetails, Closing } from '../types';

const reason = z.string().max(2_000).optional();

export const settlementBody = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('happened'), result: schemas.exactJson, reason }),
  z.strictObject({ type: z.literal('not_happened'), reason }),
]);

const decisionBody = z.discriminatedUnion('type', [
  z.strictObject({ type: z.enum(['approve', 'reject']), reason }),
  z.strictObject({ type: z.literal('edit'), args: schemas.exactJson, reason }),
  ...settlementBody.options,
]);

/** `approvedBy` then names those who approved the final arguments, which after an edit are the decision's. */
function closedBy(closed: Closing, approval: Approval): { approval: Approval; closed: Closing } {
  if (!approval.approvers || (closed.type !== 'approve' && closed.type !== 'edit')) return { approval, closed };
  return { approval: { ...approval, approvedBy: approversAfter(approval, closed) }, closed };
}

/** One that is no longer pending is found in the run's events. */
async function findApproval(run: AgentRun, id: string): Promise<{ approval: Approval; closed?: Closing }> {
  const pending = (await run.approvals()).find((each) => each.id === id);
  if (pending) return { approval: pending };
  let approval: Approval | undefined;
  for await (const event of run.events({ follow: false })) {
    if ((event.type === 'approval' || event.type === 'approved') && event.approval.id === id) approval = event.approval;
    if (!approval) continue;
    if (event.type === 'decision' && event.approvalId === id) return closedBy(event.decision, approval);
    if (event.type === 'end' && event.runId === approval.runId) return { approval, closed: { type: 'withdrawn' } };
  }
  if (!approval) throw notFound('approval');
  return { approval, closed: Date.parse(approval.expiresAt) <= Date.now() ? { type: 'expired' } : undefined };
}

/** A call is named by its step and position, such as `3.1`. */
async function toolOf(client: AgentClient, { runId, callId, tool }: Approval): Promise<ApprovalDetails['tool']> {
  try {
    const spec = (await client.get(runId).request(Number.parseInt(callId))).tools.find(({ name }) => name === tool);
    return spec && { description: spec.description, schema: spec.parameters };
  } catch (error) {
    if (error instanceof RequestNotFoundError) return undefined;
    throw error;
  }
}

const describe = route({
  method: 'get',
  path: '/runs/:run/approvals/:approval',
  summary: "An approval with its tool's schema, or with what closed it",
  action: 'read',
  response: schemas.approvalDetails,
  async handle({ client, run, params }): Promise<ApprovalDetails> {
    const { approval, closed } = await findApproval(client.get(run.id), params.approval);
    return { approval, closed, labels: run.labels, tool: closed ? undefined : await toolOf(client, approval) };
  },
});

/** A sub-agent's approval is the same subject through the path of its caller. */
async function subjectOfApproval({ client, run, params }: Omit<Call<'/:run/:approval'>, 'body'>) {
  const { approval } = await findApproval(client.get(run.id), params.approval);
  return { ...subjectOf({ id: approval.runId, agent: approval.agent, labels: run.labels }), approval };
}

const decide = route({
  method: 'post',
  path: '/runs/:run/approvals/:approval',
  summary: 'Decide an approval, as the signed-in user',
  action: 'decide',
  body: decisionBody,
  response: schemas.status('applied', 'queued').extend(schemas.withReceipt),
  beforeBody: async (call) => [await subjectOfApproval(call)],
  subject: async (call) => ({
    ...(await subjectOfApproval(call)),
    decision: { ...call.body, by: call.access.user.id },
  }),
  async handle({ client, access, closed, key }, subject) {
    const { approval, decision } = subject;
    if (decision.type === 'happened' || decision.type === 'not_happened') await access.require('settle', subject);
    const owner = client.get(approval.runId);
    const item = { ...approval, since: approval.requestedAt };
    try {
      const id = key && access.digest(key, decision);
      const status = await owner.decide(approval.id, decision, { id });
      const needsOthers = approval.approvers && (await owner.approvals()).some(({ id }) => id === approval.id);
      if (status === 'applied' && !needsOthers) closed.add(item);
      return { status, receipt: status === 'queued' ? id : undefined };
    } catch (error) {
      if (!(error instanceof DecisionError && error.code === 'not_pending')) throw error;
      const closing = (await findApproval(owner, approval.id)).closed;
      if (closing) closed.add(item);
      throw new HttpError('not_pending', error.message, { closed: closing });
    }
  },
});

export const approvalRoutes = [describe, decide];
