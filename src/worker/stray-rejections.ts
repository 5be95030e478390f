/** Node ends a process at a rejection that nobody awaits. One run's bug must not end the worker of all the others. */
import { AsyncLocalStorage } from 'node:async_hooks';
import { Context } from '@temporalio/activity';
import type { Logger } from '@temporalio/common';
import { errorText, placeOf } from '../activities/error-text';
import type { ToolCall } from '../protocol';

interface Origin {
  log: Logger;
  fields: { runId?: string } & Partial<Pick<ToolCall, 'agent' | 'tool' | 'callId'>>;
}

const origins = new AsyncLocalStorage<Origin>();
const sandboxes = new WeakMap<object, (reason: unknown) => void>();
let containing = false;

/** From now on, a stray rejection that began in an activity is logged. Any other is treated as it was before. */
export function containStrayRejections(): void {
  if (!containing) process.on('unhandledRejection', onRejection);
  containing = true;
}

/** Has `handle` take the stray rejections of a sandbox, whose promises are of the class `promises`. */
export function routeRejections(promises: PromiseConstructor, handle: (reason: unknown) => void): void {
  sandboxes.set(promises, handle);
}

/** Marks every promise that `work` makes as coming from the current activity, whose input is `input`. */
export function withOrigin<Value>(input: Omit<Origin['fields'], 'runId'> | undefined, work: () => Value): Value {
  if (!containing) return work();
  const { log, info } = Context.current();
  const { agent, tool, callId } = input ?? {};
  return origins.run({ log, fields: { runId: info.workflowExecution?.workflowId, agent, tool, callId } }, work);
}

function onRejection(reason: unknown, promise: Promise<unknown>): void {
  const handleInSandbox = sandboxes.get(promise.constructor);
  if (handleInSandbox) return handleInSandbox(reason);
  const origin = origins.getStore();
  if (origin) origin.log.error('stray rejection', { ...origin.fields, cause: errorText(reason), at: placeOf(reason) });
  else if (nodeWouldExit()) throw reason;
}

/** Any listener switches Node's default off, so this one has to restore it. */
function nodeWouldExit(): boolean {
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
  return process.listenerCount('unhandledRejection') === 1 && !/--unhandled-rejections[= ](warn|none)/.test(flags);
}
