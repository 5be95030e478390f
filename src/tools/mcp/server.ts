import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from '../../agent/errors';
import type { ToolContext } from '../../agent/tool';
import type { RunContext } from '../../protocol';
import { scrub } from '../../secrets';
import { type Connection, outsideTheCall } from './connection';
import { type CallResult, type ListedTool, textOf } from './convert';
import {
  explain,
  failure,
  isMisconfigured,
  isUnauthorized,
  kindOf,
  Refusal,
  reportedError,
  secretsOf,
  ServerDown,
  SessionLost,
} from './failures';
import { BadHeaders, type HeaderValues, lookUpHeaders, withoutTokens } from './headers';
import type { CheckedOptions } from './options';
import { Sessions } from './sessions';

const LIST_MS = 60_000;

/** What one call or listing has used so far. Its errors are worded from this. */
interface Trail {
  sent: HeaderValues[];
  connection?: Connection;
}

/** A server across its connections. A call that finds its last one dead opens the next. No call runs twice. */
export class McpServer {
  private readonly sessions: Sessions;

  constructor(private readonly options: CheckedOptions) {
    this.sessions = new Sessions(options);
  }

  /** Its command or origin alone, since arguments and paths can hold keys. */
  get name(): string {
    return `The MCP server "${this.options.url?.origin ?? this.options.command}"`;
  }

  async listTools(): Promise<ListedTool[]> {
    const trail: Trail = { sent: [] };
    try {
      const tools = await this.inSession(undefined, { deadline: Date.now() + LIST_MS }, trail, readPages);
      return withoutTokens(tools, trail.sent);
    } catch (error) {
      // It gets no `cause`, which would be printed with its secrets.
      const message = this.describe('did not list its tools', error, trail);
      throw isMisconfigured(error) ? new Error(message) : new ServerDown(message);
    }
  }

  async call(
    tool: ListedTool,
    args: Record<string, unknown>,
    timeoutMs: number,
    { context = {}, signal }: ToolContext,
  ): Promise<CallResult> {
    // Giving up before the tool's timeout keeps a call that was never sent from counting as an unknown outcome.
    const patience = { deadline: Date.now() + timeoutMs / 2, signal };
    const trail: Trail = { sent: [] };
    let mayHaveRun = false;
    let result: CallResult;
    try {
      result = await this.inSession(context, patience, trail, async (connection) => {
        await inTime(connection.ready, patience, 'It is not ready.');
        if (!connection.usable || signal.aborted) throw new Error('It is not ready.');
        mayHaveRun = true;
        return connection.callTool(tool, args, signal).catch((error: unknown) => {
          if (error instanceof SessionLost || isUnauthorized(error)) mayHaveRun = false;
          throw error;
        });
      });
    } catch (error) {
      if (!mayHaveRun) throw this.notRun(error, trail);
      signal.throwIfAborted();
      const kind = kindOf(error);
      if (!kind && error instanceof Refusal) throw reportedError(this.describe('gave no result', error, trail));
      throw failure(kind, this.describe(kind ? 'gave no result' : 'was lost during the call', error, trail));
    }
    if (result.isError) throw reportedError(this.scrub(textOf(result), trail));
    return withoutTokens(result, trail.sent);
  }

  close(): Promise<void> {
    return this.sessions.close();
  }

  /**
   * A session or a token can expire, as while an approval waits. The server then turns the request away before it
   * runs, so `work` is tried again, once for each of the two.
   */
  private async inSession<Result>(
    context: RunContext | undefined,
    patience: Patience,
    trail: Trail,
    work: (connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    let headers = await this.headersFor(context, false, patience);
    let mayRefresh = typeof this.options.headers === 'function';
    let mayReopen = true;
    for (;;) {
      trail.sent.push(headers);
      try {
        return await this.sessions.use(context, headers, (connection) => work((trail.connection = connection)));
      } catch (error) {
        if (error instanceof SessionLost && mayReopen) mayReopen = false;
        else if (isUnauthorized(error) && mayRefresh) {
          mayRefresh = false;
          headers = await this.headersFor(context, true, patience);
        } else throw error;
      }
    }
  }

  private async headersFor(context: RunContext | undefined, refresh: boolean, patience: Patience) {
    const { headers = {} } = this.options;
    if (typeof headers !== 'function') return headers;
    const found = outsideTheCall(() => lookUpHeaders(headers, context, refresh));
    return inTime(found, patience, 'The `headers` function took too long.');
  }

  private notRun(error: unknown, trail: Trail): ToolError {
    if (error instanceof ToolError)
      return new ToolError(error.kind, this.scrub(error.message, trail), { hint: error.hint });
    const isFinal = error instanceof BadHeaders || kindOf(error) === 'permission_denied';
    const wasRefused = error instanceof SessionLost || isUnauthorized(error);
    const what = wasRefused ? 'turned the call away' : 'could not be reached, so the call was not sent';
    return new ToolError(isFinal ? kindOf(error)! : 'transient', this.describe(what, error, trail));
  }

  private scrub(text: string, { sent }: Trail): string {
    return scrub(text, secretsOf(this.options, sent));
  }

  private describe(what: string, error: unknown, trail: Trail): string {
    const { connection } = trail;
    const reason = this.scrub(explain(error), trail).slice(0, 1000);
    const stderr = !connection || connection.usable ? '' : this.scrub(connection.stderr, trail).trim().slice(-1000);
    return `${this.name} ${what}: ${reason}${stderr && `\nIts last output: ${stderr}`}`;
  }
}

type Patience = { deadline: number; signal?: AbortSignal };

async function inTime<Value>(work: Promise<Value>, { deadline, signal }: Patience, tooLate: string): Promise<Value> {
  const timer = sleep(Math.max(0, deadline - Date.now()), undefined, { ref: false, signal });
  return Promise.race([work, timer.then(() => Promise.reject(new Error(tooLate)))]);
}

async function readPages(connection: Connection): Promise<ListedTool[]> {
  await connection.ready;
  const tools = new Map<string, ListedTool>();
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
}
