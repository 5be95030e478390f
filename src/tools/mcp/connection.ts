import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@modelcontextprotocol/sdk/client/index.js' with { 'resolution-mode': 'import' };
import type { z } from 'zod';
import type { CheckedOptions } from './options';

/** Long enough for `npx` to fetch a server. */
const HANDSHAKE_MS = 60_000;
const FAREWELL_MS = 1000;
const STDERR_CHARACTERS = 20_000;

/** The server itself answered with a JSON-RPC error. */
export class Refusal extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

const onStreamEnd = new AsyncLocalStorage<(how: 'closed' | 'broken') => void>();

/** When the event stream that should bring an answer ends without one, the SDK waits for the whole timeout. */
async function watchedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  const report = onStreamEnd.getStore();
  if (report && init?.method === 'POST' && response.headers.get('content-type')?.includes('text/event-stream')) {
    // The wait lets the SDK parse an answer that came last.
    const later = (how: 'closed' | 'broken') => () => setTimeout(report, 100, how).unref();
    void response.clone().body?.pipeTo(new WritableStream()).then(later('closed'), later('broken'));
  }
  return response;
}

/** One child process or one HTTP session, from its handshake to its end. */
export class Connection {
  readonly ready: Promise<Client>;
  /** False once it must take no more requests. */
  usable = true;
  /** The end of what the child has written there. */
  stderr = '';
  private client?: Client;
  private endSession?: () => Promise<void>;
  private ended = false;
  private closing?: Promise<void>;
  private inFlight = 0;

  constructor(options: CheckedOptions) {
    this.ready = this.open(options);
    this.ready.catch(() => this.close());
  }

  private async open(options: CheckedOptions): Promise<Client> {
    const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
    const transport = await this.transport(options);
    if (!this.usable) throw new Error('The connection was closed.');
    this.client = new Client({ name: 'holdfast', version: '1' });
    this.client.onclose = () => {
      this.ended = true;
      this.usable = false;
    };
    await this.client.connect(transport, { timeout: HANDSHAKE_MS });
    return this.client;
  }

  private async transport({ url, headers, command = '', args, env, cwd }: CheckedOptions) {
    if (url) {
      const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
      const transport = new StreamableHTTPClientTransport(url, { requestInit: { headers }, fetch: watchedFetch });
      this.endSession = () => transport.terminateSession();
      return transport;
    }
    const { StdioClientTransport } = await import('@modelcontextprotocol/sdk/client/stdio.js');
    const transport = new StdioClientTransport({ command, args, env, cwd, stderr: 'pipe' });
    transport.stderr?.on('data', (chunk) => (this.stderr = (this.stderr + String(chunk)).slice(-STDERR_CHARACTERS)));
    return transport;
  }

  /** Sends once. After any failure but a Refusal or an abort, the connection takes no more requests. */
  async request<Schema extends z.ZodType>(
    request: { method: string; params: Record<string, unknown> },
    schema: Schema,
    signal: AbortSignal,
  ): Promise<z.output<Schema>> {
    const client = await this.ready;
    this.inFlight++;
    try {
      return await new Promise((resolve, reject) => {
        // A server may close a stream that has event ids, and the SDK then fetches the rest.
        let resumable = false;
        const onresumptiontoken = () => (resumable = true);
        const ended = (how: string) => {
          if (how === 'broken' || !resumable) reject(new Error('The response ended without an answer.'));
        };
        // `signal` is the time limit, so the SDK's own is put out of reach.
        const settings = { signal, timeout: 2 ** 31 - 1, onresumptiontoken };
        onStreamEnd.run(ended, () => client.request(request, schema, settings)).then(resolve, reject);
      });
    } catch (error) {
      signal.throwIfAborted();
      // The SDK reports a closed connection with -32000, a code that servers use for errors of their own.
      const { name, code, message } = error as Refusal;
      if (name === 'McpError' && !this.ended) throw new Refusal(code, message);
      this.usable = false;
      throw error;
    } finally {
      // Closing any earlier would make the outcome of other runs' calls unknown too.
      if (--this.inFlight === 0 && !this.usable) void this.close();
    }
  }

  close(): Promise<void> {
    this.usable = false;
    return (this.closing ??= this.end());
  }

  private async end(): Promise<void> {
    // The SDK only hangs up, and the server would hold the session, with all that it has open, for good.
    if (this.endSession) await Promise.race([this.endSession().catch(() => {}), sleep(FAREWELL_MS, 0, { ref: false })]);
    await this.client?.close();
  }
}
