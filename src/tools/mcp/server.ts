import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from '../../agent/errors';
import { scrub } from '../../secrets';
import { Connection } from './connection';
import { type CallResult, type ListedTool, textOf } from './convert';
import {
  explain,
  failure,
  isMisconfigured,
  kindOf,
  Refusal,
  reportedError,
  secretsOf,
  ServerDown,
  SessionLost,
} from './failures';
import type { CheckedOptions } from './options';

const LIST_MS = 60_000;

/** A server across its connections. A call that finds the last one dead opens the next. No call runs twice. */
export class McpServer {
  private current?: Connection;

  constructor(private readonly options: CheckedOptions) {}

  /** Its command or origin alone, since arguments and paths can hold keys. */
  get name(): string {
    return `The MCP server "${this.options.url?.origin ?? this.options.command}"`;
  }

  async listTools(): Promise<ListedTool[]> {
    const connection = this.connection();
    const tools = new Map<string, ListedTool>();
    try {
      await connection.ready;
      const signal = AbortSignal.timeout(LIST_MS);
      const cursors = new Set<string>();
      for (let cursor: string | undefined; ;) {
        const known = tools.size;
        const page = await connection.listTools(cursor, signal).catch((error: unknown) => {
          // An empty cursor is a cursor, but some servers end their list with one and then refuse it.
          if (cursor === '' && kindOf(error) === 'invalid_arguments') return undefined;
          throw error;
        });
        for (const tool of page?.tools ?? []) tools.set(tool.name, tool);
        cursor = page?.nextCursor ?? undefined;
        // Cursors are opaque, so one may come twice. The list goes in circles only if nothing new comes with it.
        if (cursor === undefined || (cursors.has(cursor) && tools.size === known)) return [...tools.values()];
        cursors.add(cursor);
      }
    } catch (error) {
      // It gets no `cause`, which would be printed with its secrets.
      const message = this.describe('did not list its tools', error, connection);
      throw isMisconfigured(error) ? new Error(message) : new ServerDown(message);
    }
  }

  async call(
    tool: ListedTool,
    args: Record<string, unknown>,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<CallResult> {
    // Giving up before the tool's timeout keeps a call that was never sent from counting as an unknown outcome.
    const connectBy = Date.now() + timeoutMs / 2;
    for (let isFirst = true; ; isFirst = false) {
      const connection = await this.connected(connectBy, signal);
      let result: CallResult;
      try {
        result = await connection.callTool(tool, args, signal);
      } catch (error) {
        signal.throwIfAborted();
        // A session can expire while an approval waits. The call did not run, so the approval still holds.
        if (error instanceof SessionLost && isFirst) continue;
        const kind = kindOf(error);
        if (!kind && error instanceof Refusal) throw reportedError(this.describe('gave no result', error, connection));
        throw failure(kind, this.describe(kind ? 'gave no result' : 'was lost during the call', error, connection));
      }
      if (result.isError) throw reportedError(this.scrub(textOf(result)));
      return result;
    }
  }

  async close(): Promise<void> {
    await this.current?.close();
  }

  private connection(): Connection {
    if (!this.current?.usable) this.current = new Connection(this.options);
    return this.current;
  }

  private async connected(deadline: number, signal: AbortSignal): Promise<Connection> {
    const connection = this.connection();
    try {
      const tooSlow = sleep(Math.max(0, deadline - Date.now()), undefined, { ref: false, signal });
      const client = await Promise.race([connection.ready, tooSlow]);
      if (!client || !connection.usable || signal.aborted) throw new Error('It is not ready.');
      return connection;
    } catch (error) {
      const kind = kindOf(error) === 'permission_denied' ? 'permission_denied' : 'transient';
      throw new ToolError(kind, this.describe('could not be reached, so the call was not sent', error, connection));
    }
  }

  private scrub(text: string): string {
    return scrub(text, secretsOf(this.options));
  }

  private describe(what: string, error: unknown, connection: Connection): string {
    const reason = this.scrub(explain(error)).slice(0, 1000);
    const stderr = connection.usable ? '' : this.scrub(connection.stderr).trim().slice(-1000);
    return `${this.name} ${what}: ${reason}${stderr && `\nIts last output: ${stderr}`}`;
  }
}
