/** The shapes of answers, which `types.ts` takes its types from. The shape of a client's type is declared as that type. */
import { z } from 'zod';
import type { Approval, BudgetAllowance, Decision, ListedOutcome, Settlement, Usage, Wait } from '../client';
import { isPastSafe, LARGE_INTEGER, numbersIn } from '../numbers';
import type { Json, RunPhase } from '../protocol';
import { isBlank } from '../text';

/**
 * An `authorize` that lets some users do everything may be older than these. So a user has one only if `authenticate`
 * names it too.
 */
export const INCIDENT_ACTIONS = ['pause', 'unpause', 'list_effects', 'undo_effects', 'any_agent'] as const;

export type IncidentAction = (typeof INCIDENT_ACTIONS)[number];

export const ACTIONS = [
  'chat',
  'see_tool',
  'read',
  'inspect',
  'start',
  'send',
  'emit',
  'decide',
  'settle',
  'cancel',
  'retry',
  'raise_limit',
  'undo',
  'forget',
  ...INCIDENT_ACTIONS,
] as const;

export type Action = (typeof ACTIONS)[number];

const text = z.string();
const time = z.iso.datetime();
export const json = z.custom<Json>((value) => value !== undefined, 'expected a JSON value');
/** For a body: parsing may have rounded such a number, which would make it another account's. */
export const exactJson = json.refine((value) => !numbersIn(value).some(isPastSafe), LARGE_INTEGER);
export const isNotBlank = (value: unknown): boolean => typeof value !== 'string' || !isBlank(value);
export const someText = text.refine(isNotBlank, 'expected some text');
export const labels = z.record(text, text);
export const actions: z.ZodType<Action[]> = z.array(z.enum(ACTIONS));
export const state: z.ZodType<RunPhase> = z.enum([
  'queued',
  'running',
  'waiting',
  'completed',
  'stopped',
  'failed',
  'cancelled',
]);

const decided = { by: text.optional(), reason: text.optional() };
const findings = [
  z.object({ type: z.literal('happened'), result: json, ...decided }),
  z.object({ type: z.literal('not_happened'), ...decided }),
] as const;
export const settlement: z.ZodType<Settlement> = z.discriminatedUnion('type', findings);

export const closing: z.ZodType<Decision | { type: 'expired' | 'withdrawn'; reason?: string }> = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.enum(['approve', 'reject']), ...decided }),
    z.object({ type: z.literal('edit'), args: json, ...decided }),
    ...findings,
    z.object({ type: z.enum(['expired', 'withdrawn']), reason: text.optional() }),
  ],
);

const ofRun = { id: text, runId: text, agent: text };
const ofCall = { callId: text, tool: text };

const untrusted = z
  .object({
    source: text.describe("The first outside text that the agent read: a tool's name, a file's name or `input`."),
    values: z
      .array(
        z.object({
          value: text.describe(
            'An outsider may have chosen it. Show it as text, with invisible characters spelled out.',
          ),
          firstSeen: text.optional().describe('The source in which it first appeared, if that is known.'),
        }),
      )
      .describe('The targets that have no trusted origin. Empty if the call names no targets.'),
  })
  .describe('Present if outside text may have chosen where the call acts, whatever `why` says.');

export const approval: z.ZodType<Approval> = z.object({
  ...ofRun,
  ...ofCall,
  args: json,
  task: text.optional(),
  said: text.optional(),
  from: z.literal('user').optional(),
  approvers: z.int().optional(),
  approvedBy: z.array(text).optional(),
  preview: text.optional(),
  truncated: z.boolean().optional(),
  why: z.enum(['policy', 'unknown_outcome', 'reset', 'repeat', 'quota', 'untrusted']),
  untrusted: untrusted.optional(),
  explanation: text,
  decisions: z.array(z.enum(['approve', 'edit', 'reject', 'happened', 'not_happened'])),
  problem: text.optional(),
  queuedBehind: z.int().optional(),
  requestedAt: time,
  expiresAt: time,
});

const ofWait = { ...ofRun, since: time, until: time };
const question = z.object({ type: z.literal('question'), question: text, ...ofWait, ...ofCall });
export const wait: z.ZodType<Wait> = z.discriminatedUnion('type', [
  question,
  z.object({ type: z.literal('event'), event: text, ...ofWait, ...ofCall }),
  z.object({ type: z.literal('sleep'), ...ofWait, ...ofCall }),
  z.object({ type: z.literal('delay'), ...ofWait }),
  z.object({ type: z.enum(['outage', 'shared']), cause: text, ...ofWait }),
  z.object({ type: z.literal('paused'), cause: text, pauseId: text.optional(), ...ofWait, ...ofCall }),
]);

export const outcome: z.ZodType<ListedOutcome> = z.object({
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
});

const ofItem = { ...ofRun, since: time, task: text.optional(), labels: labels.optional() };
export const inboxItem = z.discriminatedUnion('type', [
  z.object({ type: z.literal('approval'), approval, ...ofItem }),
  z.object({ type: z.literal('question'), question, ...ofItem }),
  z.object({ type: z.literal('outcome'), outcome, ...ofItem }),
]);

const usage: z.ZodType<Usage> = z.object({
  modelCalls: z.int(),
  toolCalls: z.int(),
  inputTokens: z.number(),
  cachedTokens: z.number(),
  outputTokens: z.number(),
  tokens: z.number(),
  costUsd: z.number(),
  estimated: z.boolean(),
  unpriced: z.boolean(),
});

export const run = z.object({
  id: text,
  parentId: text.optional(),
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
  /** Its page in the Temporal UI. */
  temporalUrl: text.optional(),
});

export const runs = z.object({
  items: z.array(run.extend({ isSubAgent: z.boolean() })),
  next: text.optional(),
  /** With `search`: how many runs were read, when the oldest of them began, and whether there are older ones. */
  searched: z.object({ runs: z.int(), since: time.optional(), partial: z.boolean() }).optional(),
});

export const runDetails = run.extend({
  approvals: z.array(approval),
  waits: z.array(wait),
  /** What this user may do with this run. */
  actions,
  executionId: text.describe('It changes when the run is retried or undone.'),
  /** Why an open run makes no progress. Only a user who may `inspect` gets the `detail`. */
  standstill: z.object({ because: z.enum(['no_worker', 'worker_fails']), detail: text.optional() }).optional(),
});

export const aftermath = z.object({
  /** The side effects that stand or may, oldest first. */
  effects: z.array(
    z.object({ runId: text, ...ofCall, args: json, status: z.enum(['done', 'unknown']), isFile: z.boolean() }),
  ),
  canUndo: z.boolean(),
  whyNoRetry: text.optional().describe('The code with which a retry would be refused.'),
});

export const me = z.object({
  id: text,
  labels: z.union([labels, z.literal('all')]),
  /** What `authorize` allows for an empty subject. It is asked again for each run. */
  actions,
  /** The handler's `agents`. Empty for `'all'`. */
  agents: z.array(text),
});

export const toolDetails = z.object({
  /** As the model was given it, while history holds the request. */
  tool: z.object({ description: text, schema: z.looseObject({}) }).optional(),
});

export const editPreview = z.object({ args: json, preview: text.optional() });

export const approvalDetails = z.object({
  approval,
  labels: labels.optional(),
  /** As the model was given it, while the approval is pending and history holds the request. */
  tool: toolDetails.shape.tool,
  /** Present once it is no longer pending. */
  closed: closing.optional(),
});

export const outcomeDetails = z.object({
  outcome,
  /** Present once it is settled. */
  settlement: settlement.optional(),
  canReconcile: z.boolean().optional(),
});

const n = z.int();
const partial = z.boolean().describe('Only the newest runs were counted.');

export const overview = z.object({
  times: z.array(
    z.object({ from: time, completed: n, stopped: n, failed: n, cancelled: n, open: n, costUsd: z.number() }),
  ),
  /** A model had no known price, so the cost leaves its calls out. */
  unpriced: z.boolean(),
  partial,
  asOf: time,
});

export const toolFailures = z.object({
  times: z.array(z.object({ from: time, failed: n, unknown: n })),
  /** The commonest first. */
  tools: z.array(z.object({ tool: text, calls: n })),
  partial,
});

const budget: z.ZodType<BudgetAllowance & { by: string }> = z.object({
  by: text,
  measure: z.enum(['tokens', 'costUsd']),
  per: z.enum(['day', 'month']),
  used: z.number(),
  reserved: z.number(),
  max: z.number().optional(),
  left: z.number().optional(),
  resetsAt: time,
});
export const budgets = z.object({
  items: z.array(budget),
  seesAny: z.boolean().describe('The user may ask for any budget by its name.'),
});

export const page = <Item extends z.ZodType>(item: Item) => z.object({ items: z.array(item), next: text.optional() });
export const countedPage = <Item extends z.ZodType>(item: Item) => page(item).extend({ total: z.int() });

export const status = <const Status extends string>(...values: Status[]) => z.object({ status: z.enum(values) });

export const errorBody = z.object({
  error: z.object({
    code: text,
    message: text,
    /** With `invalid_request`: each wrong field. */
    issues: z.array(z.object({ path: text, message: text })).optional(),
    /** With `not_pending`: what closed the approval, if that is known. */
    closed: closing.optional(),
    /** With `already_settled`: the one that stands. */
    settlement: settlement.optional(),
  }),
});

export const withReceipt = {
  receipt: text.optional().describe('With `queued`: for `/runs/{run}/receipts/{receipt}`.'),
};
export const receipt = z.union([status('queued', 'applied'), status('refused').extend(errorBody.shape)]);
