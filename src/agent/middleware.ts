import type { Effect, JsonObject, RunContext } from '../protocol';
import type { ModelReply, ModelRequest } from './model';

export interface RunInfo<Context = RunContext> {
  runId: string;
  context: Context;
}

export interface MiddlewareModelRequest extends ModelRequest, RunInfo {
  readonly model: string;
  /** Absent for an ordinary step. */
  readonly purpose?: 'last_answer' | 'summary';
  /** The run is only rehearsed. */
  readonly rehearsal?: true;
}

export interface MiddlewareToolCall extends RunInfo {
  /** The name of the agent that makes the call, which can be a sub-agent of the one that lists the middleware. */
  readonly agent: string;
  readonly tool: string;
  readonly args: JsonObject;
  readonly effect: Effect;
  /** A person approved these arguments, so they cannot be changed. */
  readonly approved: boolean;
  /** The run is only rehearsed, so middleware that acts by itself should not. */
  readonly rehearsal?: true;
}

/** Runs inside the activity, on every attempt. The first in an agent's list is outermost. */
export interface Middleware {
  name: string;
  wrapModelCall?: (
    request: MiddlewareModelRequest,
    next: (request?: MiddlewareModelRequest) => Promise<ModelReply>,
  ) => ModelReply | Promise<ModelReply>;
  /**
   * Gets all of a streamed reply so far, and returns what may be shown of it. Leave off an end that may yet turn out
   * to be secret: what was shown cannot be taken back. The reply itself is `wrapModelCall`'s to change.
   * An agent with a `wrapModelCall` shows live text only if it has a filter.
   */
  filterLiveText?: (text: string, request: MiddlewareModelRequest) => string;
  /**
   * Returns the result. Throw a ToolError to refuse. A write runs once, however often `next` is called.
   * It also wraps the calls of the agent's sub-agents, and the result that a tool's `reconcile` finds.
   */
  wrapToolCall?: (call: MiddlewareToolCall, next: (call?: MiddlewareToolCall) => Promise<unknown>) => unknown;
}
