/** Reading unknown outcomes, and settling them. */
import { z } from 'zod';
import { type ListedOutcome, type Settlement, SettleError } from '../../client';
import { canonical } from '../../text';
import { subjectOf } from '../access';
import { notFound } from '../errors';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import { settlementBody } from './approvals';

async function find({ client, access, params }: Omit<Call<'/:outcome'>, 'body'>) {
  const found = await client.unknownOutcome(params.outcome);
  if (!found || !access.sees(found.outcome.labels)) throw notFound('outcome');
  return found;
}

const subjectOfOutcome = (outcome: ListedOutcome) => ({ ...subjectOf({ ...outcome, id: outcome.runId }), outcome });

const subject = async (call: Omit<Call<'/:outcome'>, 'body'>) => subjectOfOutcome((await find(call)).outcome);

const settledAs = (error: unknown): Settlement | undefined =>
  error instanceof SettleError ? error.settlement : undefined;

const describe = route({
  method: 'get',
  path: '/outcomes/:outcome',
  summary: 'An unknown outcome, with its settlement if it has one',
  action: 'read',
  response: schemas.outcomeDetails,
  subject,
  handle: find,
});

const ofRun = route({
  method: 'get',
  path: '/runs/:run/outcomes',
  summary: 'The unknown outcomes of a run and its sub-agents, open or settled',
  action: 'read',
  response: z.object({ items: z.array(schemas.outcomeDetails) }),
  async handle({ client, access, run }) {
    const all = await client.get(run.id).outcomes();
    return { items: await access.readable(all, ({ outcome }) => subjectOfOutcome(outcome)) };
  },
});

const settle = route({
  method: 'post',
  path: '/outcomes/:outcome',
  summary: 'Say whether the call happened, as the signed-in user',
  action: 'settle',
  body: settlementBody,
  response: schemas.status('applied'),
  beforeBody: async (call) => [await subject(call)],
  subject: async (call) => ({ ...(await subject(call)), decision: { ...call.body, by: call.access.user.id } }),
  async handle({ client, closed, key }, { outcome, decision }) {
    await client.settle(outcome, decision).catch((error: unknown) => {
      const isRepeat = key !== undefined && canonical(settledAs(error)) === canonical(decision);
      if (!isRepeat) throw error;
    });
    closed.add(outcome);
    return { status: 'applied' as const };
  },
});

const reconcile = route({
  method: 'post',
  path: '/outcomes/:outcome/reconcile',
  summary: "Ask the tool's reconcile again",
  action: 'settle',
  body: z.strictObject({}),
  response: z.union([schemas.settlement, z.object({ type: z.literal('unknown'), cause: z.string() })]),
  subject,
  async handle({ client, closed }, { outcome }) {
    const finding = await client.reconcile(outcome);
    if (finding.type !== 'unknown') closed.add(outcome);
    return finding;
  },
});

export const outcomeRoutes = [describe, ofRun, settle, reconcile];
