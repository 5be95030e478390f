/** Reads a request's query, body and idempotency key. */
import type { Context } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import { describeIssues } from '../agent/definition';
import { isDeeper, MAX_DEPTH } from '../text';
import { HttpError } from './errors';

const MAX_ISSUES = 20;
export const idempotencyKey = z.string().min(1).max(255);

export function parse<Value>(what: string, schema: z.ZodType<Value>, value: unknown): Value {
  const { error, data } = schema.safeParse(value);
  if (!error) return data;
  const first = new z.ZodError(error.issues.slice(0, MAX_ISSUES));
  const issues = first.issues.map(({ path, message }) => ({ path: z.core.toDotPath(path), message }));
  throw new HttpError('invalid_request', `Invalid ${what}: ${describeIssues(first)}.`, { issues });
}

/** A name that is given more than once has a list. */
export const queryOf = ({ req }: Context): Record<string, unknown> =>
  Object.fromEntries(Object.entries(req.queries()).map(([name, all]) => [name, all.length > 1 ? all : all[0]]));

export async function bodyOf(context: Context, maxSize: number): Promise<unknown> {
  // A page on another site cannot send this type without asking first, so it cannot act with a user's cookie.
  if (!/^application\/json\s*(;|$)/i.test(context.req.header('content-type') ?? ''))
    throw new HttpError('unsupported_media_type', 'Send the header "Content-Type: application/json".');
  const onError = () => {
    throw new HttpError('too_large', `The body is over the limit of ${maxSize} bytes.`);
  };
  await bodyLimit({ maxSize, onError })(context as Parameters<ReturnType<typeof bodyLimit>>[0], async () => {});
  const body = jsonOf(await context.req.text());
  if (isDeeper(body)) throw new HttpError('invalid_request', `The body is nested more than ${MAX_DEPTH} deep.`);
  return body;
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text || '{}');
  } catch (error) {
    throw new HttpError('invalid_request', `The body is not JSON: ${(error as Error).message}.`);
  }
}
