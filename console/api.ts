/** Calls the API of the handler that served this page. */
import type { ErrorBody } from '../src/http/types';

const BASE = `${location.pathname.replace(/\/+$/, '')}/api`;
const PATIENCE_MS = 120_000;

type Query = Record<string, string | number | string[] | undefined>;

/** The server has answered, and said no. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly body: ErrorBody['error'],
  ) {
    super(body.code === 'unauthenticated' ? `You are not signed in. ${body.message}` : body.message);
  }
}

export function urlOf(path: string[], query: Query = {}): string {
  const url = new URL(location.origin);
  url.pathname = [BASE, ...path.map(encodeURIComponent)].join('/');
  for (const [name, given] of Object.entries(query)) {
    for (const value of [given].flat()) if (value) url.searchParams.append(name, String(value));
  }
  return url.href;
}

async function request<Answer>(url: string, init: RequestInit, patienceMs = PATIENCE_MS): Promise<Answer> {
  const signal = AbortSignal.timeout(patienceMs);
  const response = await fetch(url, { ...init, redirect: 'manual', signal }).catch(() => {
    throw new Error(signal.aborted ? 'The server does not answer.' : 'The server cannot be reached.');
  });
  // A company's proxy redirects to its sign-in page, and has error pages that are not JSON.
  if (response.type === 'opaqueredirect')
    throw new Refusal(401, { code: 'unauthenticated', message: 'Reload this page.' });
  const body = (await response.json().catch(() => undefined)) as Partial<ErrorBody> | undefined;
  if (response.ok && body) return body as Answer;
  if (body?.error?.code) throw new Refusal(response.status, body.error);
  throw new Error(`The server gave an answer that cannot be read (status ${response.status}).`);
}

export const get = <Answer>(path: string[], query?: Query, patienceMs?: number): Promise<Answer> =>
  request(urlOf(path, query), {}, patienceMs);

export const post = <Answer>(path: string[], body: string, key: string): Promise<Answer> =>
  request(urlOf(path), {
    method: 'POST',
    body,
    headers: { 'content-type': 'application/json', 'idempotency-key': key },
  });
