/** One user's chat with one agent. It is a thread of theirs. */
import type { AgentClient, AgentRun, EventOptions, FileRef, RunSummary, ThreadRunsOptions } from '../../client';
import type { Access } from '../access';
import { withoutAgentNames } from '../agent-names';
import { inertType } from '../files';
import { chatThread } from '../user';
import { Turns, type Update } from './turns';

export class Chat {
  readonly thread: string;

  constructor(
    readonly client: AgentClient,
    readonly access: Access,
    readonly agent: string,
    id: string,
  ) {
    this.thread = chatThread(access.user, agent, id);
  }

  /** The latest of those that have the user's labels, oldest first. */
  async runs({ limit, before, open }: ThreadRunsOptions & { limit: number }): Promise<RunSummary[]> {
    const own: RunSummary[] = [];
    for (;;) {
      const page = await this.client.thread(this.thread).runs({ limit, before, open });
      own.push(...page.filter(({ labels }) => this.access.hasOwnLabels(labels)));
      if (own.length >= limit || page.length < limit) return own.slice(0, limit).reverse();
      before = page.at(-1)!.id;
    }
  }

  async *updates(run: AgentRun, options: EventOptions): AsyncGenerator<Update> {
    const { access } = this;
    const asked = new Map<string, Promise<boolean>>();
    const turns = new Turns(run.id, (agent, tool) => {
      if (!asked.has(tool)) asked.set(tool, access.may('see_tool', { agent, tool }));
      return asked.get(tool)!;
    });
    for await (const event of run.events(options)) yield* await turns.read(withoutAgentNames(event));
  }

  /** A data URL needs no sign-in, and does not depend on where the handler is mounted. */
  async filePart(file: FileRef) {
    const data = Buffer.from(await this.client.readFile(file)).toString('base64');
    const url = `data:${inertType(file)};base64,${data}`;
    return { type: 'file' as const, mediaType: file.mediaType, filename: file.name, url };
  }
}
