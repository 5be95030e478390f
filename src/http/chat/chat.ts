/** One user's chat with one agent. It is a thread of theirs. */
import type { AgentClient, AgentRun, EventOptions, FileRef, RunSummary } from '../../client';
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

  /** The latest, oldest first. */
  async runs(limit: number): Promise<RunSummary[]> {
    const runs = await this.client.thread(this.thread).runs({ limit });
    return runs.filter(({ labels }) => this.access.hasOwnLabels(labels)).reverse();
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
