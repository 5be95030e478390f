import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { WithFiles } from '../files/with-files';
import { type Backoff, type Duration, type Effect, type KeyScope, TOOL_BACKOFF, type ToolPolicy } from '../protocol';
import { atMostDays, callback, check, DefinitionError, options, timeout } from './definition';
import { taskQueueName } from './ids';
import type { RunInfo } from './middleware';
import type { ToolSpec } from './model';
import { type RetryOptions, retryOptions, toBackoff } from './retry';
import { anySchema, toJsonSchema, toParser } from './schema/read';
import type { InputOf, OutputOf, Schema } from './schema/types';

export type Awaitable<Value> = Value | Promise<Value>;
export type RetryClass = 'rate_limited' | 'transient' | 'timeout';

export interface ToolContext extends RunInfo {
  /** The same for one action across retries and restarts. Give it to the service that you call. */
  idempotencyKey: string;
  /** Aborts at the timeout. For a read or an `interruptible` tool, also when the run is cancelled. */
  signal: AbortSignal;
  /** The `by` of each person who approved this call. Absent when it needed no approval. */
  approvedBy?: string[];
}

/** Asks for an approval, on these terms. */
export interface ApprovalTerms {
  /** `user`: the chat's own user confirms the call. Default `staff`, whose approvals no chat can answer. */
  from?: 'user' | 'staff';
  /** How many different people have to approve. Default 1, and at most 20. */
  approvers?: number;
  /** Default: the agent's `approvalTimeout`. */
  timeout?: Duration;
}

export const approvalTerms = options({
  from: z.enum(['user', 'staff']).optional(),
  approvers: z.int().min(1).max(20).optional(),
  timeout: atMostDays(365).optional(),
}).refine(({ from, approvers = 1 }) => from !== 'user' || approvers === 1, {
  path: ['approvers'],
  error: 'a chat has one user, so `from: "user"` cannot have several approvers',
});

export const untrustedOption = z.union(
  [z.boolean(), options({ except: z.array(z.string().min(1)) })],
  'expected a boolean or { except: [fields] }',
);

/** Bounds the sum of `amount` for each `by`, over all runs. A call that would pass it waits for a person. */
export interface Quota<Args> {
  by: (args: Args, run: RunInfo) => Awaitable<string | number>;
  /** Default: 1 for each call. */
  amount?: (args: Args, run: RunInfo) => Awaitable<number>;
  max: number;
  /** The length of the sliding window. At most 366 days. */
  per: Duration;
}

export type Reconciled<Result> = { happened: true; result: Result } | { happened: false };

export interface ToolDefinition<Input extends Schema = z.ZodType, Result = unknown> {
  name: string;
  description: string;
  input: Input;
  /** Default `write`, which is attempted once. The other two are retried. */
  effect?: Effect;
  /** Of one attempt. Default 60 s. */
  timeout?: Duration;
  /** For all failures that are retried, and by class. Default 3 attempts, from 500 ms to 30 s apart. */
  retry?: RetryOptions & Partial<Record<RetryClass, RetryOptions>>;
  /** If a predicate throws or takes over 10 s, the call does not run. */
  needsApproval?:
    boolean | ApprovalTerms | ((args: OutputOf<Input>, run: RunInfo) => Awaitable<boolean | ApprovalTerms>);
  /** What a person may answer. Default: all three. */
  decisions?: ('approve' | 'edit' | 'reject')[];
  /** Text that shows a person what the call would do. */
  preview?: (args: OutputOf<Input>, run: RunInfo) => Awaitable<string>;
  /** Calls with one key are one action. */
  key?: (args: OutputOf<Input>, run: RunInfo) => Awaitable<string | number>;
  /**
   * By default a key is remembered across runs, and a repeat in another run waits for a person. With `global` or
   * `thread`, a run with equal labels gets the first result instead. `run` forgets the key when the run ends, and so
   * does `thread` in a run with no thread.
   */
  keyScope?: KeyScope;
  /** How long a key remembers its action after the run. Default 30 days, and at most 3,650. */
  keyTtl?: Duration;
  quota?: Quota<OutputOf<Input>>;
  /** Pauses the tool in the whole namespace once it has had this many unknown outcomes within `per`, over all runs. */
  breaker?: { unknownOutcomes: number; per: Duration };
  /**
   * The result is text from outside, such as a mail or a web page, and so are the tool's errors. `except` names the fields
   * that no outsider can choose, such as `id` or `messages.id`.
   */
  untrusted?: boolean | { except: string[] };
  /**
   * Where the call acts, such as its recipients. Once outside text has entered the conversation, the call waits for a
   * person unless each has a trusted origin. A side effect that names no target then always waits, unless this is `none`.
   */
  targets?:
    ((args: OutputOf<Input>, run: RunInfo) => Awaitable<readonly (string | number | null | undefined)[]>) | 'none';
  /** Throw a `ToolError` to refuse. After most other errors, the outcome of a side effect is unknown. */
  run: (args: OutputOf<Input>, call: ToolContext) => Awaitable<Result | WithFiles<Result>>;
  /** Asked when a call's outcome is unknown. Answer `happened: false` only if it can no longer happen. */
  reconcile?: (args: OutputOf<Input>, call: ToolContext) => Awaitable<Reconciled<unknown>>;
  /** Reverses a finished call when a person or `onFailure` asks for that. `result` has been through JSON. */
  undo?: (args: OutputOf<Input>, call: ToolContext & { result: Result }) => unknown;
  /** For a rehearsal: the part of the arguments, as JSON, that makes two calls the same action. Default: all of them. */
  compare?: (args: InputOf<Input>) => unknown;
  /** Runs a quick read as a local activity, which saves a round trip to Temporal. */
  local?: boolean;
  /** Runs the tool on the workers of this task queue. */
  taskQueue?: string;
  /** The same call with the same result is no loop, as when polling. */
  repeatable?: boolean;
  /** A cancel aborts `signal` although the tool has side effects. The run still waits for its result. */
  interruptible?: boolean;
  /** The model is offered the tool only once it has found it with `find_tools`. For agents with many tools. */
  deferred?: boolean;
}

export interface Tool extends ToolSpec {
  readonly definition: ToolDefinition;
  readonly policy: ToolPolicy;
  readonly backoff: Record<RetryClass, Backoff>;
  readonly quotaPerMs?: number;
  /** Releases what the tool holds open. A worker calls it when it stops. */
  close?(): Promise<void>;
}

export const TOOL_NAME = /^[\w-]{1,64}$/;
const KEY_TTL_MS = 30 * 86_400_000;

export const toolOptions = options({
  name: z.string().regex(TOOL_NAME, 'expected 1 to 64 letters, digits, "_" or "-"'),
  description: z.string(),
  input: anySchema,
  effect: z.enum(['read', 'idempotent', 'write']).default('write'),
  timeout: timeout.default(60_000),
  retry: options({
    ...retryOptions.shape,
    rate_limited: retryOptions.optional(),
    transient: retryOptions.optional(),
    timeout: retryOptions.optional(),
  }).optional(),
  needsApproval: z
    .union([z.boolean(), callback, approvalTerms], 'expected a boolean, { from, approvers, timeout } or a function')
    .optional(),
  decisions: z
    .array(z.enum(['approve', 'edit', 'reject']))
    .min(1)
    .optional(),
  preview: callback.optional(),
  key: callback.optional(),
  keyScope: z.enum(['run', 'thread', 'global']).optional(),
  keyTtl: atMostDays(3_650).optional(),
  quota: options({
    by: callback,
    amount: callback.optional(),
    max: z.number().nonnegative(),
    per: atMostDays(366),
  }).optional(),
  breaker: options({ unknownOutcomes: z.int().min(1).max(1_000), per: atMostDays(366) }).optional(),
  untrusted: untrustedOption.optional(),
  targets: z.union([z.literal('none'), callback], 'expected a function or "none"').optional(),
  run: callback,
  reconcile: callback.optional(),
  undo: callback.optional(),
  compare: callback.optional(),
  local: z.boolean().optional(),
  taskQueue: taskQueueName.optional(),
  repeatable: z.boolean().optional(),
  interruptible: z.boolean().optional(),
  deferred: z.boolean().optional(),
}).superRefine(
  ({ effect, retry, local, taskQueue, reconcile, undo, key, keyScope, keyTtl, quota, breaker }, issues) => {
    const contradictions = {
      'retry: a write is attempted once; use effect "idempotent" if it is safe to repeat': retry && effect === 'write',
      'local: a local activity can run twice, so it needs effect "read"': local && effect !== 'read',
      'local: a local activity cannot move to a taskQueue': local && taskQueue,
      'reconcile: a read has no outcome to find out': reconcile && effect === 'read',
      'undo: a read has nothing to undo': undo && effect === 'read',
      'key: a read is no action': key && effect === 'read',
      'keyScope: it needs a key': keyScope && keyScope !== 'run' && !key,
      'keyTtl: it needs a key that outlasts the run': keyTtl && (!key || keyScope === 'run'),
      'quota: a read has no side effect to count': quota && effect === 'read',
      'breaker: a read has no unknown outcome': breaker && effect === 'read',
    };
    for (const [message, found] of Object.entries(contradictions)) if (found) issues.addIssue(message);
  },
);

export function defineTool<const Input extends Schema, Result>(definition: ToolDefinition<Input, Result>): Tool {
  const what = `tool "${definition?.name}"`;
  const { name, description, input, retry, ...rest } = check(what, toolOptions, definition);
  const parameters = toJsonSchema(`input of ${what}`, input);
  if (parameters.type !== 'object')
    throw new DefinitionError(`Invalid input of ${what}: its root must be an object, as z.object() is.`);
  const parser = toParser(`input of ${what}`, input);

  const general = toBackoff(TOOL_BACKOFF, retry);
  const backoff = {
    rate_limited: toBackoff(general, retry?.rate_limited),
    transient: toBackoff(general, retry?.transient),
    timeout: toBackoff(general, retry?.timeout),
  };
  // Temporal gets the most attempts of any class, and the activity stops earlier for the others.
  const outer = { ...backoff.timeout, attempts: Math.max(...Object.values(backoff).map(({ attempts }) => attempts)) };
  const policy: ToolPolicy = {
    effect: rest.effect,
    timeoutMs: rest.timeout,
    retry: isDeepStrictEqual(outer, TOOL_BACKOFF) ? undefined : outer,
    taskQueue: rest.taskQueue,
    local: rest.local,
    repeatable: rest.repeatable,
    reconcile: rest.reconcile ? true : undefined,
    undo: rest.undo ? true : undefined,
    decisions: rest.decisions,
    untrusted: rest.untrusted ? true : undefined,
    breaker: rest.breaker && { unknownOutcomes: rest.breaker.unknownOutcomes, perMs: rest.breaker.per },
    sharedKey:
      !rest.key || rest.keyScope === 'run' ? undefined : { scope: rest.keyScope, ttlMs: rest.keyTtl ?? KEY_TTL_MS },
  };
  return {
    name,
    description,
    parameters,
    policy,
    backoff,
    quotaPerMs: rest.quota?.per,
    definition: (parser === input ? definition : { ...definition, input: parser }) as unknown as ToolDefinition,
  };
}
