/** Checks a recording that comes from a file or from a user's code. */
import { z } from 'zod';
import { describeIssues } from '../agent/definition';
import { labels, runInput } from '../agent/run-options';
import { clip, isObject } from '../text';
import type { Recording } from './recording';

/** A recording, or its file or folder, cannot be used. */
export class RecordingError extends Error {
  override name = 'RecordingError';
}

const VERSION: Recording['version'] = 1;
const MAX_ISSUES_LENGTH = 400;

// The objects are strict, since a misspelt `approvals` would otherwise read as a call that nobody was asked about.
const object = z.strictObject;
const text = z.string();
const count = z.number().nonnegative();
const flag = z.boolean().optional();
const texts = z.array(text).optional();
const json = z.custom((value) => value !== undefined, 'expected a value');

const files = z
  .array(
    object({
      name: text,
      mediaType: text,
      kind: z.enum(['image', 'pdf', 'text', 'other']),
      size: count,
      tokens: count,
      data: text.refine((data) => Buffer.from(data, 'base64').toString('base64') === data, 'expected base64'),
    }),
  )
  .optional();

const facts = z.object({ found: texts, untrusted: text.optional(), origins: texts, planted: texts });

const message = z.discriminatedUnion('role', [
  z.object({
    role: z.literal('assistant'),
    content: text,
    calls: z.array(object({ name: text, args: json })).optional(),
  }),
  z.object({ role: z.enum(['user', 'tool']), content: text, files, facts: facts.optional() }),
]);

const during = z.union([z.literal('reply'), z.int().nonnegative()]).optional();
const said = z
  .array(
    z.discriminatedUnion('type', [
      object({ type: z.enum(['message', 'answer']), text, files, by: text.optional(), during }),
      object({ type: z.literal('event'), event: text, payload: json.optional(), during }),
    ]),
  )
  .optional();

const approval = object({
  why: text,
  quotaUsed: count.optional(),
  from: z.literal('user').optional(),
  decision: z.enum(['approve', 'edit', 'reject', 'happened', 'not_happened', 'expired', 'withdrawn']).optional(),
  by: text.optional(),
  reason: text.optional(),
  args: json.optional(),
  result: json.optional(),
  approvedBy: z.array(text).optional(),
}).refine(({ decision, args }) => decision !== 'edit' || args !== undefined, 'an edit needs `args`');

const waited = { outcome: z.enum(['over', 'timeout', 'woken', 'dropped']).optional(), waitedMs: z.number().optional() };
const wait = z.discriminatedUnion('type', [
  object({ type: z.literal('question'), question: text, ...waited }),
  object({ type: z.literal('event'), event: text, ...waited }),
  object({ type: z.literal('sleep'), ...waited }),
]);

const call = object({
  id: text,
  tool: text,
  effect: z.enum(['read', 'idempotent', 'write']).optional(),
  args: json,
  askedArgs: json.optional(),
  outcome: z.enum(['done', 'failed', 'unknown', 'not_run', 'open']),
  via: z.enum(['key', 'reconcile', 'person', 'agent', 'middleware']).optional(),
  middleware: text.optional(),
  result: text.optional(),
  isText: z.literal(true).optional(),
  origins: texts,
  kind: text.optional(),
  hint: text.optional(),
  files,
  amount: z.number().optional(),
  at: z.iso.datetime({ offset: true }).optional(),
  rules: object({ key: text.optional(), quota: text.optional() }).optional(),
  undone: z.literal(true).optional(),
  approvals: z.array(approval).optional(),
  wait: wait.optional(),
  subAgent: z.lazy(() => recording).optional(),
}).refine(
  ({ outcome, effect, result }) => outcome !== 'done' || (effect !== undefined && result !== undefined),
  'a call that is done needs `effect` and `result`',
);

const tokens = { inputTokens: count, cachedTokens: count, outputTokens: count };

const step = object({
  purpose: z.enum(['last_answer', 'summary']).optional(),
  model: text.optional(),
  reply: object({ text, calls: z.array(object({ tool: text, args: json })) }),
  problem: object({ kind: text, message: text }).optional(),
  usage: z.object({ ...tokens, costUsd: count.optional(), estimated: flag }).optional(),
  calls: z.array(call),
  then: said,
});

const recording: z.ZodType = object({
  version: z.literal(VERSION),
  runId: text.min(1),
  agent: text,
  startedAt: z.iso.datetime({ offset: true }),
  incomplete: text.min(1).optional(),
  input: text,
  files,
  context: z.record(text, z.unknown()).optional(),
  labels: labels.optional(),
  thread: text.optional(),
  options: runInput.pick({ limits: true, onLimit: true, allowTools: true, autoApprove: true }),
  earlier: z.array(message).optional(),
  before: said,
  steps: z.array(step),
  retries: count.optional(),
  ending: object({
    status: z.enum(['completed', 'stopped', 'failed', 'cancelled']),
    code: text.optional(),
    message: text.optional(),
    reason: text.optional(),
    output: z.unknown().optional(),
  }).optional(),
  usage: z.object({ ...tokens, modelCalls: count, toolCalls: count, tokens: count, costUsd: count }),
}).refine(({ ending, incomplete }) => ending ?? incomplete, 'a recording with no `ending` needs `incomplete`');

/** Returns `value` itself. `what` begins the error's sentence, as a file's name does. */
export function checkRecording(what: string, value: unknown): Recording {
  if (!isObject(value) || typeof value.version !== 'number' || !('runId' in value || 'steps' in value))
    throw new RecordingError(`${what} is not a recording of a Holdfast run.`);
  if (value.version > VERSION)
    throw new RecordingError(
      `${what} is a recording of version ${value.version}, and this Holdfast reads version ${VERSION}. Upgrade Holdfast.`,
    );
  const { error } = recording.safeParse(value);
  if (error) throw new RecordingError(`${what} is damaged: ${clip(describeIssues(error), MAX_ISSUES_LENGTH)}.`);
  return value as unknown as Recording;
}
