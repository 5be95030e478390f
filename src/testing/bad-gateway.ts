/** Lets one `fetch` of a tool reach its service, and gives the tool a 502 in place of the answer. */
import { AsyncLocalStorage } from 'node:async_hooks';

interface Gateway {
  /** Otherwise it waits for a request that can change something. */
  hitsReads: boolean;
  onHit(): void;
}

const current = new AsyncLocalStorage<Gateway & { hasHit?: boolean }>();
/** Tests may run at once. The first of them replaces `fetch`, and the last puts it back. */
let users = 0;
let realFetch: typeof fetch;

async function faultyFetch(...[input, init]: Parameters<typeof fetch>): Promise<Response> {
  const gateway = current.getStore();
  const method = init?.method ?? (input instanceof Request ? input.method : 'GET');
  const response = await realFetch(input, init);
  if (!gateway || gateway.hasHit || (!gateway.hitsReads && /^(GET|HEAD|OPTIONS)$/i.test(method))) return response;
  gateway.hasHit = true;
  gateway.onHit();
  return new Response('Injected server_error.', { status: 502, statusText: 'Bad Gateway' });
}

export async function withBadGateway<Value>(gateway: Gateway, work: () => Value): Promise<Awaited<Value>> {
  if (users++ === 0) {
    if (globalThis.fetch !== faultyFetch) realFetch = globalThis.fetch;
    globalThis.fetch = faultyFetch;
  }
  try {
    return await current.run({ ...gateway }, work);
  } finally {
    if (--users === 0 && globalThis.fetch === faultyFetch) globalThis.fetch = realFetch;
  }
}
