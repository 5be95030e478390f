import { setTimeout as sleep } from 'node:timers/promises';
import { unknownTools } from '../agent/agent';
import { check, DefinitionError } from '../agent/definition';
import { defineTool, type Tool } from '../agent/tool';
import { standInFor } from '../agent/unlisted-tools';
import type { Effect } from '../protocol';
import { type ListedTool, nameFor, resultOf } from './mcp/convert';
import { ServerDown } from './mcp/failures';
import { LateListing } from './mcp/late-listing';
import { type CheckedOptions, type McpOptions, mcpOptions } from './mcp/options';
import { inputFor, parametersFor } from './mcp/schema';
import { McpServer } from './mcp/server';

export type { McpOptions };

/** How long a server that does not answer may keep a worker from starting. */
const START_MS = 10_000;

/**
 * Connects to an MCP server and gives its tools. They share the connection, which `close` on any of them ends.
 * If the server is down, it gives one stand-in for them all, and the runs that need them wait until it is back.
 */
export async function mcpTools(given: McpOptions): Promise<Tool[]> {
  const options = check('mcpTools', mcpOptions, given);
  const server = new McpServer(options);
  const list = () => toolsOf(server, options);
  const first = list();
  const tooSlow = new ServerDown(`${server.name} has not listed its tools yet.`);
  try {
    return await Promise.race([first, sleep(START_MS, undefined, { ref: false }).then(() => Promise.reject(tooSlow))]);
  } catch (error) {
    if (!(error instanceof ServerDown)) throw error;
    process.emitWarning(error.message, { type: 'HoldfastWarning', detail: 'Runs that need its tools wait for it.' });
    return [standInFor(new LateListing(server, list, error.message, first))];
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
    return kept.map((tool) => toTool(server, tool, nameFor(tool.name, options.prefix, names), options));
  } catch (error) {
    await server.close();
    throw error;
  }
}

function claimedEffect({ annotations }: ListedTool): Effect {
  if (annotations?.readOnlyHint === true) return 'read';
  return annotations?.idempotentHint === true ? 'idempotent' : 'write';
}

function toTool(server: McpServer, listed: ListedTool, name: string, options: CheckedOptions): Tool {
  const own = options.tools[listed.name];
  const effect = own?.effect ?? (options.trustAnnotations ? claimedEffect(listed) : 'write');
  const timeout = own?.timeout ?? options.timeout;
  const tool = defineTool({
    name,
    description: listed.description ?? '',
    input: inputFor(listed.inputSchema),
    effect,
    timeout,
    needsApproval: own?.needsApproval ?? (effect !== 'read' && options.needsApproval),
    run: async (args, { signal }) => resultOf(await server.call(listed, args, timeout, signal)),
  });
  return { ...tool, parameters: parametersFor(listed.inputSchema), close: () => server.close() };
}
