/** The shapes of answers. The compiler holds each to its type, and a newer worker may add fields. */
import { z } from 'zod';
import type { Approval, ListedOutcome, Settlement, Usage, Wait } from '../client';
import { isPastSafe, LARGE_INTEGER, numbersIn } from '../numbers';
import type { Json } from '../protocol';
import { ACTIONS, type Closing, type ErrorBody, type InboxItem, type ListedRun } from './types';

const text = z.string();
const time = z.iso.datetime();
export const json = z.custom<Json>((value) => value !== undefined, 'expected a JSON value');
/** For a body: parsing may have rounded such a number, which would make it another account's. */
export const exactJson = json.refine((value) => !numbersIn(value).some(isPastSafe), LARGE_INTEGER);
export const labels = z.record(text, text);
export const actions = z.array(z.enum(ACTIONS));
export const state = z.enum(['queued', 'running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled']);

const decided = { by: text.optional(), reason: text.optional() };
export const settlement = z.discriminatedUnion('type', [
  z.object({ type: z.literal('happened'), result: json, ...decided }),
  z.object({ type: z.literal('not_happened'), ...decided }),
]) satisfies z.ZodType<Settlement>;

export const closing = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['approve', 'reject']), ...decided }),
  z.object({ type: z.literal('edit'), args: json, ...decided }),
  ...settlement.options,
  z.object({ type: z.enum(['expired', 'withdrawn']) }),
]) satisfies z.ZodType<Closing>;

const ofRun = { id: text, runId: text, agent: text };
const ofCall = { callId: text, tool: text };

export const approval = z.object({
  ...ofRun,
  ...ofCall,
  args: json,
  task: text.optional(),
  said: text.optional(),
  approvers: z.int().optional(),
  approvedBy: z.array(text).optional(),
  preview: text.optional(),
  truncated: z.boolean().optional(),
  why: z.enum(['policy', 'unknown_outcome', 'reset', 'quota']),
  explanation: text,
  decisions: z.array(z.enum(['approve', 'edit', 'reject', 'happened', 'not_happened'])),
  problem: text.optional(),
  requestedAt: time,
  expiresAt: time,
}) satisfies z.ZodType<Approval>;

const ofWait = { ...ofRun, since: time, until: time };
const question = z.object({ type: z.literal('question'), question: text, ...ofWait, ...ofCall });
export const wait = z.discriminatedUnion('type', [
  question,
  z.object({ type: z.literal('event'), event: text, ...ofWait, ...ofCall }),
  z.object({ type: z.literal('sleep'), ...ofWait, ...ofCall }),
  z.object({ type: z.literal('delay'), ...ofWait }),
  z.object({ type: z.enum(['outage', 'shared']), cause: text, ...ofWait }),
]) satisfies z.ZodType<Wait>;

export const outcome = z.object({
  ...ofRun,
  ...ofCall,
  args: json,
  key: text.optional(),
  cause: text,
  thread: text.optional(),
  labels: labels.optional(),
  undo: z.literal(true).optional(),
  since: time,
  taskQueue: text,
}) satisfies z.ZodType<ListedOutcome>;

const ofItem = { ...ofRun, since: time, task: text.optional(), labels: labels.optional() };
export const inboxItem = z.discriminatedUnion('type', [
  z.object({ type: z.literal('approval'), approval, ...ofItem }),
  z.object({ type: z.literal('question'), question, ...ofItem }),
  z.object({ type: z.literal('outcome'), outcome, ...ofItem }),
]) satisfies z.ZodType<InboxItem>;

const usage = z.object({
  modelCalls: z.int(),
  toolCalls: z.int(),
  inputTokens: z.number(),
  cachedTokens: z.number(),
  outputTokens: z.number(),
  tokens: z.number(),
  costUsd: z.number(),
  estimated: z.boolean(),
  unpriced: z.boolean(),
}) satisfies z.ZodType<Usage>;

export const run = z.object({
  id: text,
  agent: text,
  task: text,
  state,
  labels: labels.optional(),
  taskQueue: text,
  startedAt: time,
  endedAt: time.optional(),
  approvals: z.array(approval).optional(),
  waiting: z.int().optional(),
  waits: z.array(wait).optional(),
  usage: usage.optional(),
  unknownOutcomes: z.int().optional(),
  temporalUrl: text.optional(),
}) satisfies z.ZodType<ListedRun>;

export const page = <Item extends z.ZodType>(item: Item) => z.object({ items: z.array(item), next: text.optional() });
export const countedPage = <Item extends z.ZodType>(item: Item) => page(item).extend({ total: z.int() });

export const status = <const Status extends string>(...values: Status[]) => z.object({ status: z.enum(values) });

export const errorBody = z.object({
  error: z.object({
    code: text,
    message: text,
    issues: z.array(z.object({ path: text, message: text })).optional(),
    closed: closing.optional(),
    settlement: settlement.optional(),
  }),
}) satisfies z.ZodType<ErrorBody>;
