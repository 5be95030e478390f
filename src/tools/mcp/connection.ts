import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type {
  Client,
  StreamableHTTPClientTransport,
  VersionNegotiationOptions,
} from '@modelcontextprotocol/client' with { 'resolution-mode': 'import' };
import { type CallResult, callResult, type ListedTool, type ToolPage, toolPage } from './convert';
import { explain, Refusal, rejectsSession, SessionLost, statusOf } from './failures';
import type { HeaderValues } from './headers';
import type { CheckedOptions } from './options';

/** Long enough for `npx` to fetch a server. */
const HANDSHAKE_MS = 60_000;
const FAREWELL_MS = 1000;
/** Room for the largest file in base64. The SDK's default ends the connection at 10 MB. */
const MAX_MESSAGE_BYTES = 32 * 2 ** 20;
const STDERR_CHARACTERS = 20_000;

/** Loaded on first use, so that a program without MCP does not pay for it. */
const sdk = () => import('@modelcontextprotocol/client');

/** When the event stream that should bring an answer ends without one, the SDK waits for the whole timeout. */
const onStreamEnd = new AsyncLocalStorage<() => void>();

/**
 * The HTTP requests of a call are watched, to tell whether it may have acted. Those that fetch a token, or open or end
 * a session, say nothing of that.
 */
export const outsideTheCall = AsyncLocalStorage.snapshot();

type Limits = { signal: AbortSignal; timeout: number };

/** One child process or one HTTP session, from its handshake to its end. */
export class Connection {
  readonly ready: Promise<Client>;
  /** False once it must take no more requests. */
  usable = true;
  /** The end of what the child has written there. */
  stderr = '';
  private client?: Client;
  private http?: StreamableHTTPClientTransport;
  private closing?: Promise<void>;
  private holders = 0;
  private isRetired = false;

  constructor(
    options: CheckedOptions,
    readonly headers: HeaderValues,
  ) {
    this.ready = outsideTheCall(() => this.open(options));
    this.ready.catch(() => this.close());
  }

  /**
   * Revision 2026-07-28 has no `initialize`, and is tried when a server refuses that. Asking for it first would start
   * every stdio server twice, and some older servers hang or fail on a request that they do not know.
   */
  private async open(options: CheckedOptions): Promise<Client> {
    const { ProtocolError } = await sdk();
    const client = await this.connect(options, 'legacy').catch(async (error: unknown) => {
      const refused = error instanceof ProtocolError || [400, 404].includes(statusOf(error) ?? 0);
      if (!refused) throw error;
      await this.client?.close();
      return this.connect(options, { pin: '2026-07-28' }).catch(() => {
        throw error;
      });
    });
    client.onclose = () => (this.usable = false);
    return client;
  }

  private async connect(options: CheckedOptions, mode: VersionNegotiationOptions['mode']): Promise<Client> {
    const { Client } = await sdk();
    const transport = await this.transport(options);
    if (!this.usable) throw new Error('The connection was closed.');
    // Left to itself, the SDK would send a call again when the server answers that it is not finished.
    const settings = { versionNegotiation: { mode }, inputRequired: { autoFulfill: false } };
    this.client = new Client({ name: 'holdfast', version: '1' }, settings);
    await this.client.connect(transport, { timeout: HANDSHAKE_MS });
    // Until it is connected, the client has nothing to close.
    if (!this.usable) await this.client.close();
    return this.client;
  }

  private async transport({ url, command = '', args, env, cwd }: CheckedOptions) {
    if (url) {
      const { StreamableHTTPClientTransport } = await sdk();
      const http = (this.http = new StreamableHTTPClientTransport(url, { requestInit: { headers: this.headers } }));
      const send = http.send.bind(http);
      http.send = (message, options) => send(message, { ...options, onRequestStreamEnd: onStreamEnd.getStore() });
      return http;
    }
    const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
    const transport = new StdioClientTransport({
      command,
      args,
      env,
      cwd,
      stderr: 'pipe',
      maxBufferSize: MAX_MESSAGE_BYTES,
    });
    transport.stderr?.on('data', (chunk) => (this.stderr = (this.stderr + String(chunk)).slice(-STDERR_CHARACTERS)));
    return transport;
  }

  listTools(cursor: string | undefined, signal: AbortSignal): Promise<ToolPage> {
    const request = { method: 'tools/list', params: { cursor } };
    return this.send(signal, (client, limits) => client.request(request, toolPage, limits));
  }

  callTool({ name, inputSchema }: ListedTool, args: Record<string, unknown>, signal: AbortSignal): Promise<CallResult> {
    const params = { name, arguments: args };
    return this.send(signal, async (client, limits) => {
      if (client.getProtocolEra() !== 'modern')
        return client.request({ method: 'tools/call', params }, callResult, limits);
      // The SDK is stricter with results here, but copies into headers the arguments that the schema marks.
      const toolDefinition = { name, inputSchema: { ...inputSchema, type: 'object' as const } };
      return callResult.parse(await client.callTool(params, { ...limits, toolDefinition }));
    });
  }

  /** Sends once. After any failure but a Refusal or an abort, the connection takes no more requests. */
  private async send<Result>(
    signal: AbortSignal,
    request: (client: Client, limits: Limits) => Promise<Result>,
  ): Promise<Result> {
    const { ProtocolError } = await sdk();
    try {
      const client = await this.ready;
      return await new Promise((resolve, reject) => {
        // The wait lets the SDK hand over an answer that came last.
        const ended = () => setImmediate(() => reject(new Error('The response ended without an answer.')));
        // `signal` is the time limit, so the SDK's own is put out of reach.
        onStreamEnd.run(ended, () => request(client, { signal, timeout: 2 ** 31 - 1 })).then(resolve, reject);
      });
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof ProtocolError) throw new Refusal(error.code, error.message);
      this.usable = false;
      throw this.http?.sessionId && rejectsSession(error) ? new SessionLost(explain(error)) : error;
    }
  }

  /** Keeps it open during `work`. Closing any earlier would make the outcome of other runs' calls unknown. */
  async hold<Result>(work: () => Promise<Result>): Promise<Result> {
    this.holders++;
    try {
      return await work();
    } finally {
      this.holders--;
      if (this.isRetired || !this.usable) this.closeWhenIdle();
    }
  }

  closeWhenIdle(): void {
    this.isRetired = true;
    if (this.holders === 0) void this.close();
  }

  close(): Promise<void> {
    this.usable = false;
    return (this.closing ??= outsideTheCall(() => this.end()));
  }

  private async end(): Promise<void> {
    // The SDK only hangs up, and the server would hold the session, with all that it has open, for good.
    if (this.http)
      await Promise.race([this.http.terminateSession().catch(() => {}), sleep(FAREWELL_MS, 0, { ref: false })]);
    await this.client?.close();
  }
}
