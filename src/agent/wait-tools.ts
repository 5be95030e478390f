/** Tools with which the model waits. The wait is the workflow's, so it holds no worker and can last for months. */
import ms from 'ms';
import { z } from 'zod';
import { type Duration, MAX_NAME_LENGTH, type ToolWait } from '../protocol';
import { atMostDays, callback, check, duration, options } from './definition';
import { ToolError } from './errors';
import type { RunInfo } from './middleware';
import { anySchema, toParser } from './schema/read';
import type { OutputOf, Schema } from './schema/types';
import { type Awaitable, defineTool, type Tool, type ToolDefinition, untrustedOption } from './tool';

interface Named {
  name?: string;
  description?: string;
}

export interface AskUserOptions extends Named {
  /** Default 7 days, and at most 365. */
  timeout?: Duration;
}

export interface SleepToolOptions extends Named {
  /** The longest sleep. Default 30 days, and at most 365. */
  max?: Duration;
}

export interface WaitForEventOptions<Input extends Schema> extends Required<Named> {
  input: Input;
  /** The name of the event that this call waits for, such as `paid:42`. */
  event: (args: OutputOf<Input>, run: RunInfo) => Awaitable<string>;
  /** An event whose payload does not fit is recorded, and the wait goes on. Default: any payload fits. */
  payload?: Schema;
  /** The payload is text from outside, wholly or but for some of its fields. */
  untrusted?: ToolDefinition['untrusted'];
  /** Default 7 days, and at most 365. */
  timeout?: Duration;
}

export interface WaitTool extends Tool {
  readonly payload?: z.ZodType;
}

const MAX_QUESTION_LENGTH = 4_000;

const named = { name: z.string().optional(), description: z.string().optional() };
const timeout = atMostDays(365).prefault('7d');
const inWords = (milliseconds: number) => ms(milliseconds, { long: true });

/** `run` only says what to wait for. It passes through middleware as any tool does. */
function waitTool<Input extends Schema>(definition: ToolDefinition<Input, ToolWait>): Tool {
  const tool = defineTool({ ...definition, effect: 'read', repeatable: true });
  return { ...tool, policy: { ...tool.policy, waits: true } };
}

/** Lets the model ask a question. The next message that the run is sent is the answer. */
export function askUser(given: AskUserOptions = {}): Tool {
  const own = check('askUser', options({ ...named, timeout }), given);
  const { name = 'ask_user', description = 'Asks the user a question, and returns their answer.' } = own;
  return waitTool({
    name,
    description: `${description} It waits for at most ${inWords(own.timeout)}.`,
    input: z.object({ question: z.string().trim().min(1).max(MAX_QUESTION_LENGTH) }),
    run: ({ question }) => ({ subject: { type: 'question', question }, timeoutMs: own.timeout }),
  });
}

/** Lets the model wait for a time. A message wakes it. */
export function sleepTool(given: SleepToolOptions = {}): Tool {
  const own = check('sleepTool', options({ ...named, max: atMostDays(365).prefault('30d') }), given);
  const { name = 'sleep', description = 'Waits for some time, and then you go on.', max } = own;
  return waitTool({
    name,
    description: `${description} The longest sleep is ${inWords(max)}.`,
    input: z.object({ duration: z.string().describe('A number and one unit, such as "30s", "10m", "2h" or "3d".') }),
    run(args) {
      const timeoutMs = duration.safeParse(args.duration.trim()).data;
      if (timeoutMs === undefined)
        throw new ToolError('invalid_arguments', 'A duration is a number and one unit, such as "90m" or "3d".');
      if (timeoutMs > max) throw new ToolError('invalid_arguments', `The longest sleep is ${inWords(max)}.`);
      return { subject: { type: 'sleep' }, timeoutMs };
    },
  });
}

const eventOptions = options({
  ...named,
  input: anySchema,
  event: callback,
  payload: anySchema.optional(),
  untrusted: untrustedOption.optional(),
  timeout,
});

/** Lets the model wait for something that your code reports with `run.emit`, such as a webhook. */
export function waitForEvent<const Input extends Schema>(given: WaitForEventOptions<Input>): Tool {
  const { timeout: timeoutMs, payload } = check(`waitForEvent "${given?.name}"`, eventOptions, given);
  const tool = waitTool({
    name: given.name,
    description: given.description && `${given.description} It waits for at most ${inWords(timeoutMs)}.`,
    input: given.input,
    untrusted: given.untrusted,
    async run(args, { runId, context }) {
      const event = await given.event(args, { runId, context });
      if (typeof event !== 'string' || !event.trim() || event.length > MAX_NAME_LENGTH)
        throw new ToolError('failed', `The name of an event is text of 1 to ${MAX_NAME_LENGTH} characters.`);
      return { subject: { type: 'event' as const, event }, timeoutMs };
    },
  });
  return { ...tool, payload: payload && toParser(`payload of waitForEvent "${given.name}"`, payload) } as WaitTool;
}
