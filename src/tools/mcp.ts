import { setTimeout as sleep } from 'node:timers/promises';
import { unknownTools } from '../agent/agent';
import { DefinitionError } from '../agent/definition';
import { defineTool, type Tool, type ToolContext } from '../agent/tool';
import { standInFor } from '../agent/unlisted-tools';
import { type Listing, withCallTool } from './mcp/call-tool';
import { type ListedTool, nameFor, resultOf } from './mcp/convert';
import { ServerDown } from './mcp/failures';
import { LateListing } from './mcp/late-listing';
import { type CheckedOptions, checkOptions, type McpOptions } from './mcp/options';
import { inputFor, parametersFor } from './mcp/schema';
import { McpServer } from './mcp/server';
import { foresee, settingsOf } from './mcp/settings';

export type { McpHeaders } from './mcp/headers';
export type { McpOptions, McpToolContext, McpToolOptions } from './mcp/options';

/** How long a server that does not answer may keep a worker from starting. */
const START_MS = 10_000;

/**
 * Connects to an MCP server and gives its tools. They share its connections, which `close` on any of them ends.
 * If the server is down, it gives one stand-in for them all, and the runs that need them wait until it is back.
 */
export async function mcpTools(given: McpOptions): Promise<Tool[]> {
  const options = checkOptions(given);
  const server = new McpServer(options);
  const list = () => toolsOf(server, options);
  const first = list();
  const tooSlow = new ServerDown(`${server.name} has not listed its tools yet.`);
  try {
    return await Promise.race([first, sleep(START_MS, undefined, { ref: false }).then(() => Promise.reject(tooSlow))]);
  } catch (error) {
    if (!(error instanceof ServerDown)) throw error;
    process.emitWarning(error.message, { type: 'HoldfastWarning', detail: 'Runs that need its tools wait for it.' });
    return [standInFor(new LateListing(server, list, error.message, foresee(options), first))];
  }
}

async function toolsOf(server: McpServer, options: CheckedOptions): Promise<Tool[]> {
  try {
    const listed = await server.listTools();
    const names = listed.map(({ name }) => name);
    const problems = [
      ...unknownTools('filter', Array.isArray(options.filter) ? options.filter : [], names),
      ...unknownTools('tools', Object.keys(options.tools), names),
    ];
    if (problems.length) throw new DefinitionError(`Invalid mcpTools: ${problems.join('; ')}.`);

    const { filter = names } = options;
    // An async filter that was not awaited would keep every tool.
    const isKept = await Promise.all(
      names.map((name) => Promise.resolve(Array.isArray(filter) ? filter.includes(name) : filter(name))),
    );
    const kept = listed.filter((_, index) => isKept[index]);
    // With no tool to close it, the server would keep this process alive.
    if (!kept.length) await server.close();
    return kept.map((tool) =>
      toTool(tool, nameFor(tool.name, options.prefix, names), { server, options, all: listed }),
    );
  } catch (error) {
    await server.close();
    throw error;
  }
}

const asText = (result: unknown): string => (typeof result === 'string' ? result : JSON.stringify(result));

function toTool(listed: ListedTool, name: string, listing: Listing): Tool {
  const { server, options } = listing;
  const { undo, reconcile, ...settings } = settingsOf(listed, options);
  const trustsFields = typeof settings.untrusted === 'object';
  const extended = (call: ToolContext) => withCallTool(call, listing, tool.policy.timeoutMs);
  const tool: Tool = defineTool({
    ...settings,
    name,
    description: listed.description ?? '',
    input: inputFor(listed.inputSchema),
    run: async (args, call) => resultOf(await server.call(listed, args, tool.policy.timeoutMs, call), trustsFields),
    undo: undo && ((args, call) => undo(args, { ...extended(call), result: asText(call.result) })),
    reconcile: reconcile && ((args, call) => reconcile(args, extended(call))),
  });
  return { ...tool, parameters: parametersFor(listed.inputSchema), close: () => server.close() };
}
