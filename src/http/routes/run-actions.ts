/** Starting runs, and acting on them. Bodies are strict, so that one cannot set labels or `context`. */
import { z } from 'zod';
import { type AgentRun, type Delivery, type FileInput, RunExistsError, RunNotFoundError } from '../../client';
import { subjectOf } from '../access';
import { HttpError } from '../errors';
import { uploads } from '../files';
import { threadName } from '../listing';
import { answerId, lateAnswer, receiptOfAnswer } from '../receipts';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { Action, Subject } from '../types';

const text = schemas.someText;
const delivery = schemas.status('accepted', 'queued');
const count = z.int().positive().optional();
const ACCEPTED = { status: 'accepted' } as const;
/** What a start does to its thread's open runs. */
const ACTION_WHEN_BUSY = { steer: 'send', interrupt: 'cancel' } as const;
const MAX_OPEN_RUNS = 100;

const start = route({
  method: 'post',
  path: '/runs',
  summary: "Start a run, with the user's labels and context",
  action: 'start',
  body: z.strictObject({
    agent: z.string().min(1).max(1_000),
    input: text,
    files: uploads,
    thread: threadName.optional(),
    whenBusy: z.enum(['queue', 'steer', 'interrupt']).optional(),
  }),
  uploads: true,
  status: 201,
  response: z.object({ id: z.string() }),
  beforeBody: ({ settings: { agents } }) => (agents === 'all' ? [{}] : [...agents.map((agent) => ({ agent })), {}]),
  subject: ({ access, body }) => access.agent(body.agent),
  async handle({ client, access, key, body: { agent, input, files, thread, whenBusy } }, subject) {
    if (thread && whenBusy && whenBusy !== 'queue')
      await requireOnThread({ client, access }, ACTION_WHEN_BUSY[whenBusy], subject, thread);
    const id = key && `run-${key}`;
    try {
      const options = { ...access.runOptions, id, files, whenBusy, thread: thread && access.thread(thread) };
      return { id: (await client.start(agent, input, options)).id };
    } catch (error) {
      if (!(error instanceof RunExistsError)) throw error;
      if (await beganWith(client.get(error.runId), agent, input).catch(refuseIfDeleted)) return { id: error.runId };
      throw new HttpError('key_reused', 'This Idempotency-Key has started another run. Nothing was started.');
    }
  },
});

/** It is asked with no run too, since one may open before the start. */
async function requireOnThread(
  { client, access }: Pick<Call, 'client' | 'access'>,
  action: Action,
  subject: Subject,
  thread: string,
): Promise<void> {
  await access.require(action, subject);
  const runs = await client.thread(access.thread(thread)).runs({ limit: MAX_OPEN_RUNS, open: true });
  for (const run of runs) await access.require(action, subjectOf(run));
}

function refuseIfDeleted(error: unknown): never {
  if (!(error instanceof RunNotFoundError)) throw error;
  throw new HttpError('key_reused', 'The run of this Idempotency-Key has been deleted. Nothing was started.');
}

async function beganWith(run: AgentRun, agent: string, input: string): Promise<boolean> {
  for await (const event of run.events({ follow: false }))
    if (event.type === 'start') return event.agent === agent && event.input === input;
  return false;
}

const send = route({
  method: 'post',
  path: '/runs/:run/messages',
  summary: 'Say something to a run, or answer its question',
  action: 'send',
  body: z.strictObject({
    text,
    files: uploads,
    question: z.string().max(100).optional().describe('The id of the wait that it answers. A late answer is refused.'),
  }),
  uploads: true,
  response: delivery.extend({
    ...schemas.withReceipt,
    id: z.string().optional().describe('If it is queued: the `id` that its event will have.'),
  }),
  async handle({ client, access, closed, run, key, body: { text, files, question } }) {
    const handle = client.get(run.id);
    const options = { files, by: access.user.id };
    if (question === undefined) {
      const status = await handle.send(text, { ...options, id: key });
      return { status, id: status === 'queued' ? key : undefined };
    }
    const status = await answer(handle, question, text, options);
    const wait = run.waits?.find(({ id }) => id === question);
    if (wait && status === 'accepted') closed.add(wait);
    return { status, receipt: status === 'queued' ? receiptOfAnswer(question, text) : undefined };
  },
});

/** A late answer would steer the run, and hold back its calls. Of two at once, one counts and the other is told. */
async function answer(
  run: AgentRun,
  question: string,
  text: string,
  options: { files?: FileInput[]; by: string },
): Promise<Delivery> {
  const id = answerId(question);
  const isOpen = (await run.waits()).some((wait) => wait.type === 'question' && wait.id === question);
  if (isOpen && (await run.send(text, { ...options, id })) === 'queued') return 'queued';
  for await (const event of run.events({ follow: false }))
    if (event.type === 'message' && event.id === id && event.text === text) return 'accepted';
  throw lateAnswer();
}

const emit = route({
  method: 'post',
  path: '/runs/:run/events',
  summary: 'Deliver an event that a run waits for, or will',
  action: 'emit',
  body: z.strictObject({ event: text, payload: schemas.exactJson.optional() }),
  response: delivery,
  handle: async ({ client, run, key, body: { event, payload } }) => ({
    status: await client.get(run.id).emit(event, payload, { id: key }),
  }),
});

const cancel = route({
  method: 'post',
  path: '/runs/:run/cancel',
  summary: 'End a run, once a write in flight has finished',
  action: 'cancel',
  body: z.strictObject({ undo: z.boolean().optional() }),
  response: schemas.status('accepted'),
  async handle({ client, access, run, key, body: { undo } }) {
    await client.get(run.id).cancel({ undo, id: key, by: access.user.id });
    return ACCEPTED;
  },
});

const retry = route({
  method: 'post',
  path: '/runs/:run/retry',
  summary: 'Continue a failed, stopped or cancelled run',
  action: 'retry',
  body: z.strictObject({
    limits: z
      .strictObject({
        modelCalls: count,
        toolCalls: count,
        tokens: count,
        costUsd: z.number().positive().optional(),
        duration: count,
      })
      .optional()
      .describe('New totals, with `duration` in milliseconds. They need the action `raise_limit`.'),
  }),
  response: schemas.status('accepted'),
  async handle({ client, access, run, key, body: { limits } }, subject) {
    if (limits) await access.require('raise_limit', subject);
    await client.get(run.id).retry({ limits, id: key, by: access.user.id });
    return ACCEPTED;
  },
});

const undo = route({
  method: 'post',
  path: '/runs/:run/undo',
  summary: 'Reverse the side effects of an ended run, and count what became of them',
  action: 'undo',
  body: z.strictObject({ evenIfReliedOn: z.boolean().optional() }),
  response: z.object({ undone: z.int(), notUndone: z.int(), unknown: z.int() }),
  async handle({ client, access, run, body }) {
    const { undone, notUndone, unknown } = await client.get(run.id).undo({ ...body, by: access.user.id });
    return { undone: undone.length, notUndone: notUndone.length, unknown: unknown.length };
  },
});

export const runActionRoutes = [start, send, emit, cancel, retry, undo];
