/** What one signed-in user can reach. Labels decide what exists for them, and `authorize` what they may do with it. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { describeIssues } from '../agent/definition';
import { runInput } from '../agent/run-options';
import type { Labels, RunSummary } from '../client';
import { canonical, isId } from '../text';
import { HttpError, notFound } from './errors';
import type { Settings } from './options';
import { type Action, ACTIONS, type Subject, type User } from './types';

const { labels, context } = runInput.shape;
const user = z.object({
  id: z.string().regex(/\S/).max(200),
  labels,
  context,
  budgets: z.array(z.string()).optional(),
});

export const subjectOf = ({ id, agent, labels }: Pick<RunSummary, 'id' | 'agent' | 'labels'>): Subject => ({
  agent,
  run: { id, labels },
});

export class Access {
  static async of(request: Request, settings: Settings): Promise<Access> {
    const given = await settings.authenticate(request);
    if (!given) throw new HttpError('unauthenticated', 'Sign in first.');
    // A label that is undefined by mistake must not open every tenant's runs.
    const { error } = user.safeParse(given);
    if (error) throw new Error(`\`authenticate\` returned an invalid user: ${describeIssues(error)}.`);
    return new Access(given, settings);
  }

  private constructor(
    readonly user: User,
    private readonly settings: Settings,
  ) {}

  sees(labels: Labels = {}): boolean {
    return Object.entries(this.user.labels ?? {}).every(([name, value]) => labels[name] === value);
  }

  /** The labels to list by. Undefined when `wanted` is outside the user's, so that nothing matches. */
  within(wanted: Labels = {}): Labels | undefined {
    const both = { ...this.user.labels, ...wanted };
    return this.sees(both) ? both : undefined;
  }

  async may(action: Action, subject: Subject): Promise<boolean> {
    return (await this.settings.authorize(this.user, action, subject)) === true;
  }

  async require(action: Action, subject: Subject): Promise<void> {
    if (!(await this.may(action, subject))) throw new HttpError('forbidden', `You may not do this: ${action}.`);
  }

  actionsOn(subject: Subject): Promise<Action[]> {
    return keep(ACTIONS, (action) => this.may(action, subject));
  }

  /** Those of `items` that the user may read. */
  readable<Item>(items: Item[], subject: (item: Item) => Subject): Promise<Item[]> {
    return keep(items, (item) => this.may('read', subject(item)));
  }

  async run(id: string): Promise<RunSummary> {
    if (!isId(id)) throw notFound('run');
    const { executionId, ...run } = await this.settings.client.get(id).describe();
    if (!this.sees(run.labels)) throw notFound('run');
    return run;
  }

  agent(name: string): Subject {
    if (this.settings.agents?.includes(name) === false) throw notFound('agent');
    return { agent: name };
  }

  /** A thread has no labels, so each user has threads of their own. */
  thread(name: string): string {
    return `${this.digest('thread')}/${name}`;
  }

  /** An id that no other user can arrive at, whatever they send. */
  digest(...parts: unknown[]): string {
    const { id, labels = {} } = this.user;
    return createHash('sha256')
      .update(canonical([id, labels, ...parts]))
      .digest('hex')
      .slice(0, 32);
  }
}

async function keep<Item>(items: readonly Item[], test: (item: Item) => Promise<boolean>): Promise<Item[]> {
  const kept = await Promise.all(items.map(test));
  return items.filter((_, index) => kept[index]);
}
