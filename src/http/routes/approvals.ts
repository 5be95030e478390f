/** Reading one approval, and deciding it. */
import { z } from 'zod';
import { type AgentClient, type AgentRun, type Approval, DecisionError, RequestNotFoundError } from '../../client';
import { approversAfter } from '../../protocol';
import { canonical } from '../../text';
import { subjectOf } from '../access';
import { HttpError, notFound } from '../errors';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { ApprovalDetails, Closing } from '../types';

const reason = schemas.someText.max(2_000).optional();
const result = schemas.exactJson.refine(schemas.isNotBlank, 'expected some text');

export const settlementBody = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('happened'), result, reason }),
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
async function toolOf(
  client: AgentClient,
  { runId, callId, tool }: Pick<Approval, 'runId' | 'callId' | 'tool'>,
): Promise<ApprovalDetails['tool']> {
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

/** An edit that changes nothing is an approval, so it does not cost the call its other approvers. */
function withoutIdleEdit(body: z.output<typeof decisionBody>, { args, decisions }: Approval) {
  const isIdle = body.type === 'edit' && decisions.includes('approve') && canonical(body.args) === canonical(args);
  return isIdle ? { type: 'approve' as const, reason: body.reason } : body;
}

const decide = route({
  method: 'post',
  path: '/runs/:run/approvals/:approval',
  summary: 'Decide an approval, as the signed-in user',
  action: 'decide',
  body: decisionBody,
  response: schemas.status('applied', 'queued').extend(schemas.withReceipt),
  beforeBody: async (call) => [await subjectOfApproval(call)],
  async subject(call) {
    const subject = await subjectOfApproval(call);
    return { ...subject, decision: { ...withoutIdleEdit(call.body, subject.approval), by: call.access.user.id } };
  },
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

const previewEdit = route({
  method: 'post',
  path: '/runs/:run/approvals/:approval/preview',
  summary: "Check an edit, and get the tool's preview of it. It decides nothing.",
  action: 'decide',
  body: z.strictObject({ args: schemas.exactJson }),
  response: schemas.editPreview,
  beforeBody: async (call) => [await subjectOfApproval(call)],
  subject: async (call) => ({
    ...(await subjectOfApproval(call)),
    decision: { type: 'edit' as const, args: call.body.args, by: call.access.user.id },
  }),
  handle: ({ client }, { approval, decision }) => client.get(approval.runId).previewEdit(approval.id, decision),
});

const describeTool = route({
  method: 'get',
  path: '/runs/:run/tools/:tool',
  summary: "A tool's schema, as it was at one of the run's calls",
  action: 'read',
  query: z.object({
    call: z
      .string()
      .regex(/^[1-9]\d{0,8}\./, 'expected the id of a call, such as 3.1')
      .default('1.1'),
  }),
  response: schemas.toolDetails,
  handle: async ({ client, run, params, query }) => ({
    tool: await toolOf(client, { runId: run.id, callId: query.call, tool: params.tool }),
  }),
});

export const approvalRoutes = [describe, describeTool, previewEdit, decide];
