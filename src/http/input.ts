/** Reads a request's query, body and idempotency key. */
import type { Context } from 'hono';
import { z } from 'zod';
import { describeIssues } from '../agent/definition';
import { checkShape } from './body-shape';
import { HttpError, shortened } from './errors';

const MAX_ISSUES = 20;
export const idempotencyKey = z.string().min(1).max(255);

export function parse<Value>(what: string, schema: z.ZodType<Value>, value: unknown): Value {
  const { error, data } = schema.safeParse(value);
  if (!error) return data;
  const first = new z.ZodError(error.issues.slice(0, MAX_ISSUES));
  const issues = first.issues.map(({ path, message }) => ({
    path: z.core.toDotPath(path),
    message: shortened(message),
  }));
  throw new HttpError('invalid_request', `Invalid ${what}: ${describeIssues(first)}.`, { issues });
}

/** A name that is given more than once has a list. */
export const queryOf = ({ req }: Context): Record<string, unknown> =>
  Object.fromEntries(Object.entries(req.queries()).map(([name, all]) => [name, all.length > 1 ? all : all[0]]));

/** A page on another site cannot send this type without asking first, so it cannot act with a user's cookie. */
function requireJson({ headers }: Request): void {
  if (!/^application\/json\s*(;|$)/i.test(headers.get('content-type') ?? ''))
    throw new HttpError('unsupported_media_type', 'Send the header "Content-Type: application/json".');
}

/** Guards a POST that has no body. A browser says where each POST comes from, so one that does not is a program's. */
export function requireOwnOriginOrJson(request: Request): void {
  const [site, origin] = [request.headers.get('sec-fetch-site'), request.headers.get('origin')];
  // Browsers send the first only over HTTPS and to localhost. Unlike the second, it also holds behind a proxy.
  const isOwn = site === null ? origin === null || origin === new URL(request.url).origin : site === 'same-origin';
  if (!isOwn) requireJson(request);
}

export async function bodyOf(request: Request, maxBytes: number, ifTooLarge = ''): Promise<unknown> {
  requireJson(request);
  const tooLarge = (limit: string) =>
    new HttpError('too_large', `The body is over the limit of ${limit}. ${ifTooLarge}`.trim());
  const bytes = await bytesOf(request, maxBytes, () => tooLarge(`${maxBytes} bytes`));
  checkShape(bytes, tooLarge);
  return jsonOf(new TextDecoder().decode(bytes));
}

/** Hono's `bodyLimit` copies the request, which fails for those that its Node adapter makes. */
async function bytesOf({ headers, body }: Request, maxBytes: number, tooLarge: () => HttpError): Promise<Uint8Array> {
  if (Number(headers.get('content-length')) > maxBytes) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (body?.values({ preventCancel: true }) ?? []) as AsyncIterable<Uint8Array>) {
    if ((bytes += chunk.length) > maxBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text || '{}');
  } catch (error) {
    throw new HttpError('invalid_request', `The body is not JSON: ${(error as Error).message}.`);
  }
}
