import { z } from 'zod';
import { areFileRefs, type FileRef, LABEL_LIMITS, type Labels, MAX_BYTES } from '../protocol';
import { isObject, jsonBytes } from '../text';
import { atMostDays, duration, options } from './definition';

const count = z.int().nonnegative();

export const threadLimits = options({
  modelCalls: count.optional(),
  toolCalls: count.optional(),
  tokens: count.optional(),
  costUsd: z.number().nonnegative().optional(),
});

export const limits = options({
  ...threadLimits.shape,
  perTool: z.record(z.string(), count).optional(),
  duration: duration.optional(),
  repeats: z.int().positive().optional(),
  failures: z.int().positive().optional(),
});

export const onLimit = z.enum(['answer', 'stop', 'fail']);

const within = (maxBytes: number) =>
  z.superRefine((value, issues) => {
    const bytes = jsonBytes(value);
    if (bytes > maxBytes) issues.addIssue(`${bytes} bytes is over the limit of ${maxBytes} bytes`);
  });

const { count: maxLabels, nameLength, valueLength } = LABEL_LIMITS;
const LABEL_NAME = new RegExp(`^[a-z][\\w.-]{0,${nameLength - 1}}$`, 'i');
const LABEL_VALUE = new RegExp(`^[^\\p{Cc}\\p{Cs}]{1,${valueLength}}$`, 'u');

// Not a zod record, which drops the name __proto__. A filter that has lost a label matches too much.
export const labels = z.custom<Labels>().superRefine((given, issues) => {
  const isPlainObject = isObject(given) && !(Symbol.iterator in given);
  if (!isPlainObject) return issues.addIssue('expected an object such as { tenant: "acme" }');
  const entries = Object.entries(given);
  if (entries.length > maxLabels) return issues.addIssue(`${entries.length} is over the limit of ${maxLabels} labels`);
  for (const [name, value] of entries) {
    if (!LABEL_NAME.test(name))
      issues.addIssue(
        `the name ${JSON.stringify(name.slice(0, 50))} has to start with a letter, and have at most ${nameLength} letters, digits, "_", "." or "-"`,
      );
    else if (typeof value !== 'string' || !LABEL_VALUE.test(value))
      issues.addIssue(
        `the value of "${name}" has to be text of 1 to ${valueLength} characters, none a control character`,
      );
  }
});

/** Checked by the client, and again by the worker for runs that were started without one. */
export const runInput = options({
  agent: z.string().min(1),
  input: z.string().regex(/\S/, 'expected some text').check(within(MAX_BYTES.input)),
  files: z.custom<FileRef[]>(areFileRefs, 'expected references to files, which a client makes').optional(),
  thread: z.string().min(1).max(200).optional(),
  inputId: z.string().min(1).max(200).optional(),
  replaces: options({ run: z.string().min(1).max(255), message: z.string().min(1).max(200).optional() }).optional(),
  limits: limits.optional(),
  onLimit: onLimit.optional(),
  allowTools: z.array(z.string()).optional(),
  context: z.record(z.string(), z.json().optional()).check(within(MAX_BYTES.context)).optional(),
  labels: labels.optional(),
  varyingLabels: z.array(z.string().regex(LABEL_NAME, 'expected the name of a label')).max(maxLabels).optional(),
  autoApprove: z.boolean().optional(),
  refuseSubAgent: z.boolean().optional(),
  delay: atMostDays(365).optional(),
});

export const threadMessages = z.array(
  options({ role: z.enum(['user', 'assistant']), content: z.string().regex(/\S/, 'expected some text') }),
);

export const appendedMessages = threadMessages.check(within(MAX_BYTES.transcript));
