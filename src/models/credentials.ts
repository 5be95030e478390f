/** A key and an address that depend on the run. They are looked up for each request, and stored nowhere. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { callback } from '../agent/definition';
import { CredentialsError, ToolError } from '../agent/errors';
import type { RunContext } from '../protocol';

/** Text, or a function that looks it up for a run. If that gives nothing or throws, no request is made. */
export type PerRun = string | ((context: RunContext) => string | undefined | Promise<string | undefined>);

export interface Credentials {
  apiKey?: string;
  baseURL?: string;
}

type Given = { [Name in keyof Credentials]?: PerRun };

const MAX_LOOKUP_MS = 30_000;

/** `fetch` refuses a URL with credentials, and the client would append its path to a query. */
export const baseUrl = z
  .url({ protocol: /^https?$/, abort: true, error: 'expected a URL such as "http://localhost:11434/v1"' })
  .refine(
    (url) => !/^[^/]*\/\/[^/]*@|[?#]/.test(url),
    'expected a URL with no credentials or query; use `apiKey`, or a `client` of your own',
  );

const FOUND = {
  apiKey: {
    schema: z
      .string()
      .trim()
      .regex(/^[ -~]+$/),
    what: 'a key',
  },
  baseURL: { schema: baseUrl, what: 'an http or https URL without credentials or a query' },
};

/** Unlike a union, it keeps the words of the text's own error. */
export const perRun = (text: z.ZodType<string>) =>
  z.custom<PerRun>().transform((value, issues) => {
    if (callback.safeParse(value).success) return value;
    const parsed = text.safeParse(value);
    for (const { message } of parsed.error?.issues ?? []) issues.addIssue(message);
    return parsed.data!;
  });

export const dependsOnRun = ({ apiKey, baseURL }: Given): boolean =>
  typeof apiKey === 'function' || typeof baseURL === 'function';

export const ifFixed = (value?: PerRun): string | undefined => (typeof value === 'string' ? value : undefined);

export async function credentialsFor(
  given: Given & { timeout: number },
  context: RunContext = {},
): Promise<Credentials> {
  // The attempt's own timeout must not come first, since a fallback model would then take over.
  const withinMs = Math.min(MAX_LOOKUP_MS, given.timeout / 2);
  const [apiKey, baseURL] = await Promise.all(
    (['apiKey', 'baseURL'] as const).map((name) => lookUp(name, given[name], context, withinMs)),
  );
  return { apiKey, baseURL };
}

/** No message repeats what the function gave or said, since either may hold a secret. */
async function lookUp(name: keyof Credentials, given: PerRun | undefined, context: RunContext, withinMs: number) {
  if (typeof given !== 'function') return given;
  const done = new AbortController();
  const tooLate = sleep(withinMs, undefined, done).then(() => {
    throw Object.assign(new ToolError('timeout', 'It took too long.'), { name: 'TimeoutError' });
  });
  tooLate.catch(() => {});
  let found: unknown;
  try {
    found = await Promise.race([given(context), tooLate]);
  } catch (error) {
    const type = error instanceof Error ? ` (${error.name})` : '';
    throw new CredentialsError(`The model's \`${name}\` function failed${type}.`, error);
  } finally {
    done.abort();
  }
  const { schema, what } = FOUND[name];
  const parsed = schema.safeParse(found);
  if (!parsed.success)
    throw new CredentialsError(`The model's \`${name}\` function did not give ${what} for this run.`);
  return parsed.data;
}
