import { z } from 'zod';
import { MAX_BYTES } from '../protocol';
import { jsonBytes } from '../text';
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

/** Checked by the client, and again by the worker for runs that were started without one. */
export const runInput = options({
  agent: z.string().min(1),
  input: z.string().regex(/\S/, 'expected some text').check(within(MAX_BYTES.input)),
  thread: z.string().min(1).max(200).optional(),
  limits: limits.optional(),
  onLimit: onLimit.optional(),
  allowTools: z.array(z.string()).optional(),
  context: z.record(z.string(), z.json().optional()).check(within(MAX_BYTES.context)).optional(),
  autoApprove: z.boolean().optional(),
  delay: atMostDays(365).optional(),
});

export const threadMessages = z.array(
  options({ role: z.enum(['user', 'assistant']), content: z.string().regex(/\S/, 'expected some text') }),
);

export const appendedMessages = threadMessages.check(within(MAX_BYTES.transcript));
