/** One user's chat with one agent. It is a thread of theirs. */
import {
  type AgentClient,
  type AgentRun,
  type EventOptions,
  type FileRef,
  type Replaced,
  type RunEvent,
  type RunSummary,
  type ThreadRunsOptions,
} from '../../client';
import type { Access } from '../access';
import { withoutAgentNames } from '../agent-names';
import { ignoreMissing } from '../errors';
import { inertType } from '../files';
import { chatThread } from '../user';
import { Confirmations } from './confirmations';
import { Turns, type Update } from './turns';

const SKIPPED_AT_A_TIME = 10;

export class Chat {
  readonly thread: string;
  /** By run: the message that it was sent and that an edit has replaced, as far as `runs` has come. */
  private readonly cutAt = new Map<string, string>();

  constructor(
    readonly client: AgentClient,
    readonly access: Access,
    readonly agent: string,
    id: string,
  ) {
    this.thread = chatThread(access.user, agent, id);
  }

  /** The latest of those that have the user's labels, oldest first. Only `open` gives any that an edit has dropped. */
  async runs({ limit, before, open }: ThreadRunsOptions & { limit: number }): Promise<RunSummary[]> {
    const own: RunSummary[] = [];
    // After a run that replaces a message, the chat goes on with what came before that message.
    let skipTo = before === undefined ? undefined : await this.replacedBy(before);
    for (;;) {
      const size = skipTo ? Math.max(limit, SKIPPED_AT_A_TIME) : limit;
      const page = await this.client.thread(this.thread).runs({ limit: size, before, open });
      for (const run of page) {
        if (skipTo && run.id !== skipTo.run) continue;
        if (skipTo?.message) this.cutAt.set(run.id, skipTo.message);
        if ((!skipTo || skipTo.message) && this.access.hasOwnLabels(run.labels)) own.push(run);
        skipTo = open ? undefined : run.replaces;
      }
      if (own.length >= limit || page.length < size) return own.slice(0, limit).reverse();
      before = page.at(-1)!.id;
    }
  }

  async *updates(run: AgentRun, options: EventOptions): AsyncGenerator<Update> {
    const { access } = this;
    const asked = new Map<string, Promise<boolean>>();
    const turns = new Turns(run.id, (agent, tool) => {
      const name = `${agent} ${tool}`;
      if (!asked.has(name)) asked.set(name, access.may('see_tool', { agent, tool }));
      return asked.get(name)!;
    });
    const cards = new Confirmations(run.id, (event) => turns.finished(event));
    const read = async (event: RunEvent) => cards.read(event, await turns.read(event));
    let isDropped = false;
    for await (const event of run.events(options)) {
      isDropped ||= event.type === 'message' && this.cutAt.has(run.id) && event.id === this.cutAt.get(run.id);
      // A call that began before the dropped message still gets its result.
      if (!isDropped || event.type === 'tool') yield* await read(withoutAgentNames(event));
    }
  }

  private async replacedBy(runId: string): Promise<Replaced | undefined> {
    return (await this.client.get(runId).describe().catch(ignoreMissing))?.replaces;
  }

  /** A data URL needs no sign-in, and does not depend on where the handler is mounted. */
  async filePart(file: FileRef) {
    const data = Buffer.from(await this.client.readFile(file)).toString('base64');
    const url = `data:${inertType(file)};base64,${data}`;
    return { type: 'file' as const, mediaType: file.mediaType, filename: file.name, url };
  }
}
