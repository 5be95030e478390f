import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from '../../agent/errors';
import { Connection } from './connection';
import { type CallResult, callResult, type ListedTool, textOf, toolPage } from './convert';
import { explain, failure, kindOf, redact } from './failures';
import type { CheckedOptions } from './options';

const LIST_MS = 60_000;

/** A server across its connections. A call that finds the last one dead opens the next; no call is sent twice. */
export class McpServer {
  private current?: Connection;

  constructor(private readonly options: CheckedOptions) {}

  async listTools(): Promise<ListedTool[]> {
    const connection = this.connection();
    const tools = new Map<string, ListedTool>();
    try {
      await connection.ready;
      const signal = AbortSignal.timeout(LIST_MS);
      const cursors = new Set<string | undefined>([undefined]);
      // A Set visits what is added to it on the way, and each cursor only once.
      for (const cursor of cursors) {
        const page = await connection.request({ method: 'tools/list', params: { cursor } }, toolPage, signal);
        for (const tool of page.tools) tools.set(tool.name, tool);
        if (page.nextCursor) cursors.add(page.nextCursor);
      }
      return [...tools.values()];
    } catch (error) {
      // eslint-disable-next-line preserve-caught-error -- a cause would be printed with its secrets
      throw new Error(this.describe('did not list its tools', error, connection));
    }
  }

  async call(name: string, args: Record<string, unknown>, timeoutMs: number, signal: AbortSignal): Promise<CallResult> {
    const connection = this.connection();
    try {
      // Giving up before the tool's timeout keeps a call that was never sent from counting as an unknown outcome.
      const tooSlow = sleep(timeoutMs / 2, undefined, { ref: false, signal });
      const connected = await Promise.race([connection.ready, tooSlow]);
      if (!connected || !connection.usable || signal.aborted) throw new Error('It is not ready.');
    } catch (error) {
      const kind = kindOf(error) === 'permission_denied' ? 'permission_denied' : 'transient';
      throw new ToolError(kind, this.describe('could not be reached, so the call was not sent', error, connection));
    }

    const request = { method: 'tools/call', params: { name, arguments: args } };
    const result = await connection.request(request, callResult, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      const kind = kindOf(error);
      throw failure(kind, this.describe(kind ? 'gave no result' : 'was lost during the call', error, connection));
    });
    if (result.isError) throw new ToolError('failed', redact(textOf(result), this.options));
    return result;
  }

  async close(): Promise<void> {
    await this.current?.close();
  }

  private connection(): Connection {
    if (!this.current?.usable) this.current = new Connection(this.options);
    return this.current;
  }

  /** Names the server by its command or origin alone, since arguments and paths can hold keys. */
  private describe(what: string, error: unknown, connection: Connection): string {
    const { command, url } = this.options;
    const reason = redact(explain(error), this.options).slice(0, 1000);
    const stderr = connection.usable ? '' : redact(connection.stderr, this.options).trim().slice(-1000);
    return `The MCP server "${url?.origin ?? command}" ${what}: ${reason}${stderr && `\nIts last output: ${stderr}`}`;
  }
}
