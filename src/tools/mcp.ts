import { unknownTools } from '../agent/agent';
import { check, DefinitionError } from '../agent/definition';
import { defineTool, type Tool } from '../agent/tool';
import type { Effect } from '../protocol';
import { type ListedTool, nameFor, resultOf } from './mcp/convert';
import { type CheckedOptions, type McpOptions, mcpOptions } from './mcp/options';
import { inputFor, parametersFor } from './mcp/schema';
import { McpServer } from './mcp/server';

export type { McpOptions };

/** Connects to an MCP server and gives its tools. They share the connection, which `close` on any of them ends. */
export async function mcpTools(given: McpOptions): Promise<Tool[]> {
  const options = check('mcpTools', mcpOptions, given);
  const server = new McpServer(options);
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
