/** The headers of one call. They are looked up each time, and stored nowhere but in the connection that sends them. */
import { z } from 'zod';
import { ToolError } from '../../agent/errors';
import type { Awaitable } from '../../agent/tool';
import type { RunContext } from '../../protocol';
import { isSecretVariable } from '../../secrets';

export type HeaderValues = Record<string, string>;

/**
 * Asked before each call, and with no context when the tools are listed. `refresh` says that the server has just
 * answered 401, so a cached token will not do.
 */
export type McpHeaders = (
  context: RunContext | undefined,
  request: { refresh: boolean },
) => Awaitable<Record<string, string | undefined>>;

/** The `headers` function has a bug, which waiting does not mend. */
export class BadHeaders extends Error {}

const sendable = z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), z.string().regex(/^\s*[\t -~\x80-\xff]*\s*$/));

/** No message repeats what the function gave or threw, which may hold a secret. Only a ToolError is meant to be read. */
export async function lookUpHeaders(lookUp: McpHeaders, context: RunContext | undefined, refresh: boolean) {
  let found: unknown;
  try {
    found = await lookUp(context, { refresh });
  } catch (error) {
    // A timeout or a `cause` would put in doubt a call that was never sent.
    if (error instanceof ToolError)
      throw new ToolError(error.kind === 'timeout' ? 'transient' : error.kind, error.message, { hint: error.hint });
    const failed = `The \`headers\` function failed${error instanceof Error ? ` (${error.name})` : ''}`;
    // `fetch` gives a cause with every failure of the network.
    // eslint-disable-next-line preserve-caught-error
    if (!(error instanceof TypeError) || error.cause) throw new Error(`${failed}.`);
    throw new BadHeaders(`${failed}.${context ? '' : ' It gets no context when the tools are listed.'}`);
  }
  const parsed = sendable.safeParse(found);
  if (!parsed.success) throw new BadHeaders('The `headers` function did not give one line of text for each header.');
  return parsed.data;
}

/** A server may echo a header whole, without its "Bearer", or one cookie of several. */
export function partsOf(value: string): string[] {
  const assigned = [...value.matchAll(/=([^;,\s]+)/g)].map(([, part]) => part!);
  return [value, value.trim().replace(/^\S+ +/, ''), ...assigned];
}

/** Shorter values turn up in data by chance. */
const MIN_TOKEN_LENGTH = 8;

/** A result is data, so only the very credentials that were sent are hidden in it, and not what looks like one. */
export function withoutTokens<Data>(data: Data, sent: HeaderValues[]): Data {
  const tokens = sent
    .flatMap((headers) => Object.entries(headers))
    .flatMap(([name, value]) => (isSecretVariable(name) ? partsOf(value) : []))
    .filter(({ length }) => length >= MIN_TOKEN_LENGTH);
  if (!tokens.length) return data;
  const hide = (text: string, token: string) => text.replaceAll(token, '[hidden]');
  const revive = (_: string, value: unknown) => (typeof value === 'string' ? tokens.reduce(hide, value) : value);
  return JSON.parse(JSON.stringify(data), revive) as Data;
}
