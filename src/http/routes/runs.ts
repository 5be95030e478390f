/** Reading runs. */
import { z } from 'zod';
import type { AgentRun, RunSummary } from '../../client';
import { subjectOf } from '../access';
import { withoutAgentNames } from '../agent-names';
import { HttpError, notFound } from '../errors';
import { download, filesOf, idOf, withListedFiles } from '../files';
import { parse } from '../input';
import { filterOf, filterQuery, oldestFirst, pageQuery, toCursor } from '../listing';
import type { Settings } from '../options';
import { route } from '../route';
import * as schemas from '../schemas';
import { searchRuns } from '../search';
import { progressOf } from '../standstill';
import { EventStream } from '../streams';
import type { ListedRun, RunDetails, Runs } from '../types';

function listed(
  { totals, executionId, ...run }: RunSummary & { totals?: unknown; executionId?: string },
  { client, temporalUi }: Settings,
): ListedRun {
  const page = ['namespaces', client.temporal.options.namespace, 'workflows', run.id].map(encodeURIComponent);
  return {
    ...run,
    startedAt: run.startedAt.toISOString(),
    endedAt: run.endedAt?.toISOString(),
    temporalUrl: temporalUi && [temporalUi.replace(/\/$/, ''), ...page].join('/'),
  };
}

const placeOf = ({ id, startedAt }: RunSummary) => ({ id, since: startedAt.toISOString() });

const list = route({
  method: 'get',
  path: '/runs',
  summary: 'List runs, newest first',
  action: 'read',
  query: z.strictObject({
    ...filterQuery,
    ...pageQuery,
    state: schemas.state.optional(),
    since: z.iso.datetime({ offset: true }).optional().describe('The earliest start.'),
    search: z.string().trim().min(1).max(900).optional().describe('An id, or words of the id or the task.'),
  }),
  response: schemas.runs,
  async handle(call): Promise<Runs> {
    const { client, access, settings, recent, query } = call;
    const { state, since, search, limit, after } = query;
    const filter = filterOf(access, query);
    if (!filter) return { items: [] };
    const options = { ...filter, state, since: since === undefined ? undefined : new Date(since) };
    const { found, searched } = search === undefined ? {} : await searchRuns(call, search, options);
    const runs =
      found?.filter((run) => !after || oldestFirst(placeOf(run), after) < 0) ??
      client.list({ ...options, after: after && { id: after.id, startedAt: after.since } });

    const page: RunSummary[] = [];
    for await (const run of runs) {
      if (await access.may('read', subjectOf(run))) page.push(run);
      if (page.length > limit) break;
    }
    const items = await Promise.all(
      page
        .slice(0, limit)
        .map(async (run) => ({ ...listed(run, settings), isSubAgent: await recent.isSubAgent(client, run) })),
    );
    return { items, next: page.length > limit ? toCursor(placeOf(page[limit - 1]!)) : undefined, searched };
  },
});

const describe = route({
  method: 'get',
  path: '/runs/:run',
  summary: 'A run, and what it waits for',
  action: 'read',
  response: schemas.runDetails,
  async handle({ client, access, settings, run }, subject): Promise<RunDetails> {
    const handle = client.get(run.id);
    const [approvals, waits, actions] = await Promise.all([
      handle.approvals(),
      handle.waits(),
      access.actionsOn(subject),
    ]);
    const progress = await progressOf(client, run.id, actions.includes('inspect'));
    return { ...listed(run, settings), approvals, waits, actions, ...progress };
  },
});

const aftermath = route({
  method: 'get',
  path: '/runs/:run/aftermath',
  summary: 'What a run has left standing, and whether it can be undone or retried',
  action: 'read',
  response: schemas.aftermath,
  async handle({ client, run }) {
    const handle = client.get(run.id);
    const [standing, whyNoRetry] = await Promise.all([handle.sideEffects(), handle.whyNoRetry()]);
    const effects = standing.map(({ brief, path, file, ...effect }) => ({ ...effect, isFile: file !== undefined }));
    return { effects, canUndo: effects.length > 0 && (await handle.canUndo()), whyNoRetry };
  },
});

const events = route({
  method: 'get',
  path: '/runs/:run/events',
  summary: "A run's events, from its start or from Last-Event-ID",
  action: 'read',
  query: z.strictObject({
    after: z.string().optional().describe('The `cursor` of an event. The header Last-Event-ID comes first.'),
    follow: z.stringbool().default(true),
  }),
  response: 'stream',
  async handle({ client, request, run, query: { follow, ...query } }) {
    const handle = client.get(run.id);
    const after = request.headers.get('last-event-id') || query.after;
    // An EventSource connects again after every end but this one.
    if (after && !(await hasEventsAfter(handle, after)) && run.endedAt) return new Response(null, { status: 204 });
    return new EventStream(
      async function* (signal) {
        for await (const event of handle.events({ after: after || undefined, follow, signal }))
          yield { id: event.cursor, data: JSON.stringify(withListedFiles(withoutAgentNames(event))) };
      },
      ({ body }) => ({ event: 'failure', data: JSON.stringify(body) }),
    );
  },
});

async function hasEventsAfter(run: AgentRun, after: string): Promise<boolean> {
  const events = run.events({ after, follow: false })[Symbol.asyncIterator]();
  try {
    return !(await events.next()).done;
  } catch (error) {
    throw error instanceof TypeError ? new HttpError('invalid_request', error.message) : error;
  } finally {
    await events.return?.();
  }
}

const request = route({
  method: 'get',
  path: '/runs/:run/requests/:step',
  summary: 'What the model saw in a step',
  action: 'inspect',
  response: z.object({
    step: z.int(),
    model: z.string(),
    instructions: z.string(),
    tools: z.array(z.object({ name: z.string(), description: z.string(), parameters: z.looseObject({}) })),
    messages: z.array(z.object({ role: z.enum(['user', 'assistant', 'tool']), content: z.string() })),
  }),
  handle: ({ client, run, params }) =>
    client.get(run.id).request(parse('step', z.coerce.number().int().min(1), params.step)),
});

const file = route({
  method: 'get',
  path: '/runs/:run/files/:file',
  summary: "A file that one of the run's events names",
  action: 'read',
  response: 'file',
  async handle({ client, run, params }) {
    for await (const event of client.get(run.id).events({ follow: false })) {
      const found = filesOf(event).find((each) => idOf(each) === params.file);
      if (found) return download(found, await client.readFile(found));
    }
    throw notFound('file');
  },
});

export const runRoutes = [list, describe, aftermath, events, request, file];
