/** What one signed-in user can reach. Labels decide what exists for them, and `authorize` what they may do with it. */
import { describeIssues } from '../agent/definition';
import type { Labels, RunSummary } from '../client';
import { isId } from '../text';
import { HttpError, notFound } from './errors';
import type { Settings } from './options';
import { type Action, ACTIONS, INCIDENT_ACTIONS, type IncidentAction, type Subject, type User } from './types';
import { digestOf, labelsOf, threadOf, user } from './user';

export const subjectOf = ({ id, agent, labels }: Pick<RunSummary, 'id' | 'agent' | 'labels'>): Subject => ({
  agent,
  run: { id, labels },
});

const isIncidentAction = (action: Action): action is IncidentAction => INCIDENT_ACTIONS.some((each) => each === action);

export class Access {
  static async of(request: Request, settings: Settings): Promise<Access> {
    const given = await settings.authenticate(request);
    if (!given) throw new HttpError('unauthenticated', 'Sign in, and then try again.');
    // A label that is undefined by mistake must not open every tenant's runs.
    const { error } = user.safeParse(given);
    if (error) throw new Error(`\`authenticate\` returned an invalid user: ${describeIssues(error)}.`);
    return new Access(given, settings);
  }

  private constructor(
    readonly user: User,
    private readonly settings: Settings,
  ) {}

  /** Labels that went missing must not open every tenant's runs, so a user with none has only their own chats. */
  private get reachesRuns(): boolean {
    return this.user.labels === 'all' || Object.keys(this.user.labels ?? {}).length > 0;
  }

  sees(labels?: Labels): boolean {
    return this.reachesRuns && this.hasOwnLabels(labels);
  }

  /** Whether `labels` has all of the user's. */
  hasOwnLabels(labels: Labels = {}): boolean {
    return Object.entries(labelsOf(this.user) ?? {}).every(([name, value]) => labels[name] === value);
  }

  /** Whether every run of the user's has `labels`. */
  isCoveredBy(labels: Labels = {}): boolean {
    return Object.entries(labels).every(([name, value]) => labelsOf(this.user)?.[name] === value);
  }

  /** The labels to list by. Undefined when `wanted` is outside the user's, so that nothing matches. */
  within(wanted: Labels = {}): Labels | undefined {
    const both = { ...labelsOf(this.user), ...wanted };
    return this.sees(both) ? both : undefined;
  }

  async may(action: Action, subject: Subject): Promise<boolean> {
    if (action === 'read' && !this.reachesRuns) return false;
    if (this.lacksGrant(action)) return false;
    if (isIncidentAction(action) && !(await this.may('read', subject))) return false;
    // A retry starts the agent again.
    if (action === 'retry' && subject.agent !== undefined && !this.isListed(subject.agent)) return false;
    return (await this.settings.authorize(this.user, action, subject)) === true;
  }

  private lacksGrant(action: Action): boolean {
    return isIncidentAction(action) && !this.user.incidentActions?.includes(action);
  }

  /** One of `subjects` has to be allowed. */
  async require(action: Action, ...subjects: Subject[]): Promise<void> {
    for (const subject of subjects) if (await this.may(action, subject)) return;
    throw new HttpError('forbidden', `You may not do this: ${action}.${this.whyNot(action)}`);
  }

  private whyNot(action: Action): string {
    if (this.lacksGrant(action)) return " It is not among the user's `incidentActions`.";
    return action === 'read' && !this.reachesRuns ? ' A user with no labels reaches only their own chats.' : '';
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
    if (!this.isListed(name)) throw notFound('agent');
    return { agent: name };
  }

  /** Whether the user can pause, list and undo the side effects of this agent. Undefined stands for every agent. */
  async reachesAgent(agent: string | undefined): Promise<boolean> {
    const isListed = agent === undefined ? this.settings.agents === 'all' : this.isListed(agent);
    return isListed || this.may('any_agent', {});
  }

  private isListed(agent: string): boolean {
    const { agents } = this.settings;
    return agents === 'all' || agents.includes(agent);
  }

  /** The options of each run that the user starts. */
  get runOptions() {
    // Only a worker knows which agents are sub-agents.
    const refuseSubAgent = this.settings.agents === 'all' || undefined;
    return { labels: labelsOf(this.user), context: this.user.context, refuseSubAgent };
  }

  thread(name: string): string {
    return threadOf(this.user, name);
  }

  digest(...parts: unknown[]): string {
    return digestOf(this.user, ...parts);
  }
}

async function keep<Item>(items: readonly Item[], test: (item: Item) => Promise<boolean>): Promise<Item[]> {
  const kept = await Promise.all(items.map(test));
  return items.filter((_, index) => kept[index]);
}
