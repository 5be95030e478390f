import { setTimeout as sleep } from 'node:timers/promises';
import type { Tool } from '../../agent/tool';
import type { Foreseen, UnlistedTools } from '../../agent/unlisted-tools';
import type { McpServer } from './server';

const FIRST_PAUSE_MS = 250;
const MAX_PAUSE_MS = 15_000;

/** Asks a server for its tools until it lists them. The pauses keep no process alive. */
export class LateListing implements UnlistedTools {
  private tools?: Tool[];
  private asking?: AbortController;

  constructor(
    private readonly server: McpServer,
    private readonly list: () => Promise<Tool[]>,
    public cause: string,
    readonly foreseen: Foreseen,
    first: Promise<Tool[]>,
  ) {
    void this.keepAsking(first);
  }

  /** After `close`, this starts asking again, as a call opens a closed connection again. */
  listed(): Tool[] | undefined {
    if (!this.tools && !this.asking) void this.keepAsking(this.list());
    return this.tools;
  }

  close(): Promise<void> {
    this.asking?.abort();
    this.asking = undefined;
    return this.server.close();
  }

  private async keepAsking(attempt: Promise<Tool[]>): Promise<void> {
    const { signal } = (this.asking = new AbortController());
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, MAX_PAUSE_MS)) {
      try {
        this.tools = await attempt;
        return;
      } catch (error) {
        this.cause = (error as Error).message;
      }
      await sleep(pauseMs, undefined, { ref: false });
      if (signal.aborted) return;
      attempt = this.list();
    }
  }
}
