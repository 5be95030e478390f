import type { Agents } from '../activities/agents';
import type { Attempt } from '../activities/attempt';
import { classify } from '../activities/classify';
import { callUserCode, PATIENCE_MS } from '../activities/deadline';
import { MiddlewareError } from '../activities/middleware';
import { done } from '../activities/tool/call-tool';
import { findTool } from '../activities/tool/find-tool';
import { throughMiddleware } from '../activities/tool/run-tool';
import { apart } from '../files/with-files';
import type { ToolCall, ToolVerdict } from '../protocol';
import type { RecordedCall } from './recording';

/** Whether today's call still goes through the middleware that ended the recorded one. */
export async function hasMiddlewareOf(recorded: RecordedCall, agents: Agents, call: ToolCall): Promise<boolean> {
  const found = await findTool(agents, call);
  const wrapping = typeof found === 'string' ? [] : found.middleware.filter(({ wrapToolCall }) => wrapToolCall);
  return wrapping.some(({ name }) => name === (recorded.middleware ?? name));
}

/**
 * Runs a call's middleware up to the tool, and gives a verdict if it refuses the call or answers it. Its `next` never
 * returns: a recorded result has been through the middleware already, and the code after `next` would log, cache or
 * announce an action that did not happen. It rejects if a middleware crashes or hangs.
 */
export async function askMiddleware(
  agents: Agents,
  call: ToolCall,
  attempt: Attempt,
): Promise<ToolVerdict | undefined> {
  const found = await findTool(agents, call);
  if (typeof found === 'string') throw new Error(found);
  if (!found.middleware.some(({ wrapToolCall }) => wrapToolCall)) return undefined;
  const ask = () =>
    new Promise<ToolVerdict | undefined>((resolve, reject) => {
      const reachTool = () => new Promise(() => resolve(undefined));
      throughMiddleware(found, call, attempt, reachTool).then(
        (value) => resolve({ ...done(found.tool, call, apart(value).result, undefined), bypassed: true }),
        (error: unknown) => {
          if (error instanceof MiddlewareError) return reject(error);
          const { kind, message, hint } = classify(error);
          resolve({ type: 'failed', error: { kind, message, hint } });
        },
      );
    });
  return callUserCode('Middleware', PATIENCE_MS.question, ask);
}
