/** The `callTool` of an `undo` or a `reconcile`. It reaches all that the server lists, as the tenant of the call. */
import { ToolError } from '../../agent/errors';
import type { ToolContext } from '../../agent/tool';
import { type ListedTool, textOf } from './convert';
import type { CheckedOptions, McpToolContext } from './options';
import type { McpServer } from './server';
import { settingsOf } from './settings';

export interface Listing {
  server: McpServer;
  options: CheckedOptions;
  /** Also those that `filter` keeps from the model. */
  all: ListedTool[];
}

export function withCallTool(call: ToolContext, { server, options, all }: Listing, timeoutMs: number): McpToolContext {
  /** The calls that have, or may have, changed something. */
  let sideEffects = 0;
  async function callTool(name: string, args: Record<string, unknown> = {}): Promise<string> {
    const tool = all.find((each) => each.name === name);
    const own = tool && settingsOf(tool, options).effect !== 'read' ? 1 : 0;
    sideEffects += own;
    try {
      if (!tool) throw new ToolError('failed', `${server.name} has no tool "${name}".`);
      return textOf(await server.call(tool, args, timeoutMs, call));
    } catch (error) {
      if (!(error instanceof ToolError) || error.kind === 'timeout') throw error;
      sideEffects -= own;
      // A ToolError would say of the whole undo that nothing happened.
      throw sideEffects ? new Error(`${error.message} Another of its calls may have taken effect.`) : error;
    }
  }
  return { ...call, callTool };
}
