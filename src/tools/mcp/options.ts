import { z } from 'zod';
import { callback, check, options } from '../../agent/definition';
import { type Awaitable, type Reconciled, type ToolContext, type ToolDefinition, toolOptions } from '../../agent/tool';
import type { HeaderValues, McpHeaders } from './headers';

/** `undefined` is allowed by the type for the sake of `process.env.NAME`, and is refused by name. */
type Values = Record<string, string | undefined>;

interface Stdio {
  command: string;
  args?: string[];
  /** Added to HOME, LOGNAME, PATH, SHELL, TERM and USER. The server gets no other variable. */
  env?: Values;
  cwd?: string;
}

interface Http {
  /** A streamable HTTP endpoint. */
  url: string;
  /** With a function, each context has a session of its own. Otherwise all runs share one. */
  headers?: Values | McpHeaders;
}

type Args = Record<string, unknown>;

export interface McpToolContext extends ToolContext {
  /**
   * Calls a tool of the same server as the same tenant, and gives its text. It takes the server's name for the tool,
   * which `filter` may keep from the model. No approval, key or quota applies to the call.
   */
  callTool: (name: string, args?: Args) => Promise<string>;
}

/** The options of `defineTool`, but for those that the server gives. */
export interface McpToolOptions extends Omit<
  ToolDefinition<z.ZodType<Args>>,
  'name' | 'description' | 'input' | 'run' | 'undo' | 'reconcile'
> {
  /** Asked when a call's outcome is unknown. Answer `happened: false` only if it can no longer happen. */
  reconcile?: (args: Args, call: McpToolContext) => Awaitable<Reconciled<unknown>>;
  /** Reverses a finished call. `result` is the text that the server gave. */
  undo?: (args: Args, call: McpToolContext & { result: string }) => unknown;
}

/** What can be said of all tools at once. */
type Defaults = Omit<McpToolOptions, 'effect' | 'local' | 'undo' | 'reconcile'>;

/**
 * `filter` and `tools` name tools as the server does, without the prefix. A tool option is the default of each tool that
 * it makes sense for. Unless they are set, `needsApproval` and `untrusted` are true.
 */
export type McpOptions = (Stdio | Http) &
  Defaults & {
    /** The tools to keep. Default: all. */
    filter?: string[] | ((name: string) => boolean);
    /** Goes before each name, such as `'github_'`. */
    prefix?: string;
    /** Believes the server about which tools are read-only or idempotent. By default each is a `write`. */
    trustAnnotations?: boolean;
    /** Options of single tools, which win over the defaults. */
    tools?: Record<string, McpToolOptions>;
  };

const fn = <Type>() => callback as z.ZodType<Type>;
const values = z.record(z.string(), z.string());

/** Unlike a union, it names the header that is wrong. */
const valuesOrFunction = z.custom<HeaderValues | McpHeaders>().superRefine((given, issues) => {
  if (typeof given === 'function') return;
  for (const issue of values.safeParse(given).error?.issues ?? []) issues.addIssue({ ...issue });
});

const { name, description, input, run, ...ofOneTool } = toolOptions.shape;
const { effect, local, undo, reconcile, ...ofAllTools } = ofOneTool;

const mcpOptions = options({
  command: z.string().min(1).optional(),
  args: z.array(z.string()).optional(),
  env: values.optional(),
  cwd: z.string().optional(),
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http or https URL' })
    .transform((text) => new URL(text))
    .refine(({ username, password }) => !username && !password, 'put credentials in `headers`')
    .optional(),
  headers: valuesOrFunction.optional(),
  filter: z.union([z.array(z.string()), fn<(name: string) => boolean>()], 'expected names or a function').optional(),
  prefix: z
    .string()
    .regex(/^[\w-]{0,32}$/, 'expected at most 32 letters, digits, "_" or "-"')
    .default(''),
  trustAnnotations: z.boolean().optional(),
  tools: z.record(z.string(), options(ofOneTool)).optional(),
  ...ofAllTools,
}).refine(
  ({ command, args, env, cwd, url, headers }) => (url ? !(command ?? args ?? env ?? cwd) : command && !headers),
  'expected either `command` (with args, env, cwd) or `url` (with headers)',
);

/** Tool options are checked now, since a server may list its tools much later. `defineTool` gets them as they were given. */
export function checkOptions(given: McpOptions) {
  const { command, args, env, cwd, url, headers, filter, prefix, trustAnnotations } = check(
    'mcpTools',
    mcpOptions,
    given,
  );
  const defaults: Defaults = Object.fromEntries(Object.entries(given).filter(([option]) => option in ofAllTools));
  return {
    command,
    args,
    env,
    cwd,
    url,
    headers,
    filter,
    prefix,
    trustAnnotations,
    defaults,
    tools: given.tools ?? {},
  };
}

export type CheckedOptions = ReturnType<typeof checkOptions>;
