/** Pausing side effects, within the user's labels and the handler's agents. */
import { z } from 'zod';
import { labels } from '../../agent/run-options';
import type { Pause, PauseScope } from '../../client';
import { isSameScope } from '../../protocol';
import { type Access, subjectOf } from '../access';
import { HttpError, noSuchPause } from '../errors';
import * as incident from '../incident-schemas';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { ListedPause, Subject } from '../types';

const MAX_OWN_PAUSES = 20;

const name = z.string().min(1).max(200);
const reason = schemas.someText.max(500);

const scopeOf = ({ tool, agent, labels }: PauseScope): PauseScope => ({ tool, agent, labels });
const subjectOfScope = (scope: PauseScope): Subject => ({ agent: scope.agent, tool: scope.tool, scope });

/** How many calls each pause holds in the runs that the user may read, by its id. */
async function heldBy({ client, access, recent }: Pick<Call, 'client' | 'access' | 'recent'>) {
  const waiting = (await recent.waiting(client)).filter((run) => access.sees(run.labels));
  const counts = new Map<string | undefined, number>();
  for (const { waits = [] } of await access.readable(waiting, subjectOf))
    for (const wait of waits) if (wait.type === 'paused') counts.set(wait.pauseId, (counts.get(wait.pauseId) ?? 0) + 1);
  return counts;
}

/** Whether the scope can hold nothing outside the user's labels and agents. */
const isWithinReach = async (access: Access, { agent, labels }: PauseScope) =>
  access.sees(labels) && (await access.reachesAgent(agent));

/** The user's own pauses and wider ones. Any other may name another tenant, unless it holds a call of the user's. */
async function shownOf(call: Pick<Call, 'client' | 'access' | 'recent'>, pauses: Pause[]): Promise<ListedPause[]> {
  if (pauses.length === 0) return [];
  const { access } = call;
  const counts = await heldBy(call);
  const shown: ListedPause[] = [];
  for (const pause of pauses) {
    const subject = subjectOfScope(scopeOf(pause));
    const held = counts.get(pause.id) ?? 0;
    const concernsUser =
      (access.sees(pause.labels) || access.isCoveredBy(pause.labels)) &&
      (pause.agent === undefined || (await access.reachesAgent(pause.agent))) &&
      (await access.may('read', subject));
    if (!concernsUser && held === 0) continue;
    const canUnpause = (await isWithinReach(access, pause)) && (await access.may('unpause', subject));
    shown.push({ ...pause, held, canUnpause });
  }
  return shown;
}

const list = route({
  method: 'get',
  path: '/pauses',
  summary: "The pauses that can hold the user's runs",
  action: 'read',
  response: z.object({ items: z.array(incident.listedPause) }),
  handle: async (call) => ({ items: await shownOf(call, await call.client.pauses()) }),
});

const pause = route({
  method: 'post',
  path: '/pauses',
  summary: "Hold the side effects that match, within the user's labels",
  action: 'pause',
  body: z.strictObject({
    tool: name.optional(),
    agent: name.optional().describe("Required, unless the user has `any_agent` or the handler's `agents` are 'all'."),
    labels: labels.optional().describe("They are added to the user's own."),
    reason,
  }),
  response: incident.paused,
  beforeBody: ({ settings: { agents } }) => (agents === 'all' ? [{}] : [...agents.map((agent) => ({ agent })), {}]),
  async subject({ access, body: { tool, agent, ...body } }) {
    const labels = access.within(body.labels);
    if (!labels) throw new HttpError('forbidden', 'You can pause only within your own labels.');
    if (!(await access.reachesAgent(agent)))
      throw new HttpError('forbidden', "Name one of the handler's agents. To pause others you need `any_agent`.");
    return subjectOfScope({ tool, agent, labels: Object.keys(labels).length > 0 ? labels : undefined });
  },
  async handle({ client, access, body }, { scope }) {
    await requireRoom({ client, access }, scope!);
    const { inFlight, ...report } = await client.pause(scope!, { reason: body.reason, by: access.user.id });
    const own = inFlight.filter((call) => access.sees(call.labels));
    return { ...report, inFlight: await access.readable(own, (call) => subjectOf({ ...call, id: call.runId })) };
  },
});

/** A namespace holds only so many pauses, and one tenant must not use them up. */
async function requireRoom({ client, access }: Pick<Call, 'client' | 'access'>, scope: PauseScope): Promise<void> {
  if (access.user.labels === 'all' || isSameScope(scope, { labels: access.within() })) return;
  const own = (await client.pauses()).filter((each) => access.sees(each.labels) && !isSameScope(each, scope));
  if (own.length >= MAX_OWN_PAUSES)
    throw new HttpError(
      'too_many_pauses',
      `Nothing was paused: your labels have ${own.length} pauses. Lift one first.`,
    );
}

const unpause = route({
  method: 'post',
  path: '/pauses/:pause/unpause',
  summary: 'Lift a pause, and run or reject the calls that it holds',
  action: 'unpause',
  body: z.strictObject({
    held: z.enum(['run', 'reject']),
    reason: reason.optional().describe('With `reject`: what the model is told.'),
  }),
  response: incident.unpaused,
  async subject(call) {
    const { client, access, params } = call;
    // A user with no such right learns nothing about which pauses there are.
    await access.require('unpause', {});
    const found = (await client.pauses()).find(({ id }) => id === params.pause);
    if (found && (await isWithinReach(access, found))) return subjectOfScope(scopeOf(found));
    if (found && (await shownOf(call, [found])).length > 0)
      throw new HttpError('forbidden', 'This pause reaches beyond your labels or agents, so you cannot lift it.');
    throw noSuchPause();
  },
  async handle(call, { scope }) {
    const { client, access, body } = call;
    const reject = body.held === 'reject';
    const { remaining } = await client.unpause(scope!, { by: access.user.id, reject, reason: body.reason });
    return { remaining: await shownOf(call, remaining) };
  },
});

export const pauseRoutes = [list, pause, unpause];
