/**
 * The HTTP requests that a call sends through `fetch` or `node:http`. Many errors do not show that a client tried again
 * or followed a redirect, and none shows that the tool had sent another request before.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { Link } from '../error-signs';
import { isRefusal, isRefusingStatus } from '../refusals';
import { otherTrafficSoFar } from './other-traffic';

interface Message {
  request: { method: string };
  response: { statusCode?: number };
  error: Link;
}

const ONLY_READ = ['GET', 'HEAD', 'OPTIONS'];

const current = new AsyncLocalStorage<SentRequests>();
const owners = new WeakMap<object, SentRequests>();

export class SentRequests {
  /** A request that can change something was not refused, or was not the last. */
  mayHaveActed = false;
  private readonly otherTrafficBefore = otherTrafficSoFar();
  private lastWrite?: object;
  /** The requests that can change something and have got a 5xx or no answer. */
  private readonly inDoubt = new Set<object>();

  static {
    for (const channel of ['undici:request:create', 'http.client.request.start'])
      subscribe(channel, (message) => current.getStore()?.recordSent(message as Message));
    // An answer arrives in the context of its connection, which calls share.
    for (const channel of ['undici:request:headers', 'http.client.response.finish'])
      subscribe(channel, (message) => owners.get((message as Message).request)?.recordAnswer(message as Message));
    for (const channel of ['undici:request:error', 'http.client.request.error'])
      subscribe(channel, (message) => owners.get((message as Message).request)?.recordError(message as Message));
  }

  /** Then the last answer says nothing of the request before it, even if the tool calls it a refusal. */
  get hasTriedAgain(): boolean {
    return [...this.inDoubt].some((request) => request !== this.lastWrite);
  }

  /** Then a refused request may have followed a commit. */
  get hasOtherTraffic(): boolean {
    return otherTrafficSoFar() > this.otherTrafficBefore;
  }

  watch<Value>(work: () => Value): Value {
    return current.run(this, work);
  }

  private recordSent({ request }: Message): void {
    this.mayHaveActed ||= this.lastWrite !== undefined;
    if (ONLY_READ.includes(request.method)) return;
    this.inDoubt.add(request);
    this.lastWrite = request;
    owners.set(request, this);
  }

  private recordError({ request, error }: Message): void {
    // An abort's reason can be any value.
    if (error && isRefusal(error)) this.inDoubt.delete(request);
  }

  private recordAnswer({ request, response: { statusCode = 0 } }: Message): void {
    if (statusCode >= 200 && statusCode < 500) this.inDoubt.delete(request);
    this.mayHaveActed ||= statusCode >= 200 && !isRefusingStatus(statusCode);
  }
}
