import { z } from 'zod';
import { callback, options, timeout } from '../../agent/definition';
import { approvalTerms, type ToolDefinition } from '../../agent/tool';
import type { Duration } from '../../protocol';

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
  headers?: Values;
}

type OwnSettings = Pick<ToolDefinition<z.ZodType<Record<string, unknown>>>, 'effect' | 'needsApproval' | 'timeout'>;

/** `filter` and `tools` name tools as the server does, without the prefix. */
export type McpOptions = (Stdio | Http) & {
  /** The tools to keep. Default: all. */
  filter?: string[] | ((name: string) => boolean);
  /** Goes before each name, such as `'github_'`. */
  prefix?: string;
  /** Believes the server about which tools are read-only or idempotent. By default each is a `write`. */
  trustAnnotations?: boolean;
  /** For every tool that is not a `read`. Default true. */
  needsApproval?: boolean;
  /** Of one call. Default 60 s. */
  timeout?: Duration;
  /** Settings of single tools, which win over the ones above. */
  tools?: Record<string, OwnSettings>;
};

const fn = <Type>() => callback as z.ZodType<Type>;
const values = z.record(z.string(), z.string());

const ownSettings = options({
  effect: z.enum(['read', 'idempotent', 'write']).optional(),
  needsApproval: z
    .union(
      [z.boolean(), fn<OwnSettings['needsApproval']>(), approvalTerms],
      'expected a boolean, { from, approvers, timeout } or a function',
    )
    .optional(),
  timeout: timeout.optional(),
});

export const mcpOptions = options({
  command: z.string().min(1).optional(),
  args: z.array(z.string()).optional(),
  env: values.optional(),
  cwd: z.string().optional(),
  url: z
    .url({ protocol: /^https?$/, error: 'expected an http or https URL' })
    .transform((text) => new URL(text))
    .refine(({ username, password }) => !username && !password, 'put credentials in `headers`')
    .optional(),
  headers: values.optional(),
  filter: z.union([z.array(z.string()), fn<(name: string) => boolean>()], 'expected names or a function').optional(),
  prefix: z
    .string()
    .regex(/^[\w-]{0,32}$/, 'expected at most 32 letters, digits, "_" or "-"')
    .default(''),
  trustAnnotations: z.boolean().optional(),
  needsApproval: z.boolean().default(true),
  timeout: timeout.default(60_000),
  tools: z.record(z.string(), ownSettings).default({}),
}).refine(
  ({ command, args, env, cwd, url, headers }) => (url ? !(command ?? args ?? env ?? cwd) : command && !headers),
  'expected either `command` (with args, env, cwd) or `url` (with headers)',
);

export type CheckedOptions = z.output<typeof mcpOptions>;
