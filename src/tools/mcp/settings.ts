/** Holdfast's options for one tool of a server: its own, over the defaults that make sense for it. */
import type { Foreseen } from '../../agent/unlisted-tools';
import type { Effect } from '../../protocol';
import type { ListedTool } from './convert';
import type { CheckedOptions, McpToolOptions } from './options';

const DEFAULTS = { needsApproval: true, untrusted: true } satisfies McpToolOptions;

const acts = ({ effect }: McpToolOptions) => effect !== 'read';

/** Which tools get a default. One that is missing here goes to all. */
const APPLIES: Record<string, (tool: McpToolOptions) => boolean> = {
  needsApproval: acts,
  targets: acts,
  key: acts,
  quota: acts,
  breaker: acts,
  keyScope: (tool) => acts(tool) && Boolean(tool.key),
  keyTtl: (tool) => acts(tool) && Boolean(tool.key) && tool.keyScope !== 'run',
  retry: ({ effect }) => effect !== 'write',
};

/** An option that is `undefined` must not lift a default. */
const stated = (settings: McpToolOptions = {}): McpToolOptions =>
  Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));

function claimedEffect({ annotations }: ListedTool): Effect {
  if (annotations?.readOnlyHint === true) return 'read';
  return annotations?.idempotentHint === true ? 'idempotent' : 'write';
}

export function settingsOf(listed: ListedTool, options: CheckedOptions): McpToolOptions {
  const effect = options.trustAnnotations ? claimedEffect(listed) : 'write';
  const own = { effect, ...stated(options.tools[listed.name]) };
  const defaults = { ...DEFAULTS, ...stated(options.defaults) };
  const applies = ([name]: [string, unknown]) => APPLIES[name]?.({ ...defaults, ...own }) ?? true;
  return { ...Object.fromEntries(Object.entries(defaults).filter(applies)), ...own };
}

export function foresee({ defaults, tools }: CheckedOptions): Foreseen {
  const all = [{ ...DEFAULTS, ...stated(defaults) }, ...Object.values(tools)];
  return {
    sharesState: all.some(({ key, quota }) => key ?? quota),
    untrusted: all.some(({ untrusted }) => untrusted),
  };
}
