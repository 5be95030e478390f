/** The tool with which a model finds an agent's deferred tools. */
import { z } from 'zod';
import { isObject } from '../text';
import { defineTool, type Tool, type ToolContext } from './tool';
import { type Catalog, commonWords, searchTools } from './tool-search';

export const FIND_TOOLS = 'find_tools';

const MAX_PER_SEARCH = 5;
const MAX_SUGGESTED_WORDS = 40;
const SEARCHABLE = Symbol('searchable');

type Searchable = { tools: Tool[]; catalog?: Catalog };
type SearchContext = ToolContext & { [SEARCHABLE]?: Searchable };

export const isDeferred = ({ definition }: Tool): boolean => definition.deferred === true;

/** Gives one call of `find_tools` the deferred tools that its run may call, and all of its agent's tools. */
export const withSearchable = (context: ToolContext, tools: Tool[], catalog: Catalog): SearchContext => ({
  ...context,
  [SEARCHABLE]: { tools, catalog },
});

/** The result has no descriptions. The next request has them, and a server's words must not pass for a trusted result. */
function find({ tools, catalog }: Searchable, query: string): { found: string[]; note: string } {
  const matches = searchTools(tools, query, catalog);
  const found = matches.slice(0, MAX_PER_SEARCH);
  if (found.length === 0) {
    const words = commonWords(tools).slice(0, MAX_SUGGESTED_WORDS).join(', ');
    return { found, note: `No tool matches. Try other words. The tools' names have words such as: ${words}.` };
  }
  const more = matches.length > found.length ? ' More tools match. If none of these fits, use more exact words.' : '';
  return { found, note: `You can now call these tools.${more}` };
}

export function findToolsTool(): Tool {
  const tool = defineTool({
    name: FIND_TOOLS,
    description: `Searches for more tools, and adds the best ${MAX_PER_SEARCH} matches to those that you can call. \
You have many tools that are not listed, so search before you say that something cannot be done.`,
    input: z.object({
      query: z.string().max(500).describe("A few words for one thing that you want to do, or a tool's name."),
    }),
    effect: 'read',
    run: ({ query }, context: SearchContext) => find(context[SEARCHABLE] ?? { tools: [] }, query),
  });
  return { ...tool, policy: { ...tool.policy, findsTools: true } };
}

/** The names in a result of `find_tools`. Undefined if middleware has given the result another shape. */
export const foundIn = (result: unknown): string[] | undefined =>
  isObject(result) && Array.isArray(result.found) ? result.found.filter((name) => typeof name === 'string') : undefined;
