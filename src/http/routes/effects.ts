/** Listing side effects over runs, exporting them, and undoing some. */
import { z } from 'zod';
import type { AuditFilter, AuditOptions, AuditRow, ListedSideEffect } from '../../client';
import { decisionsCsv, sideEffectsCsv } from '../../csv';
import type { Access } from '../access';
import { readRows, subjectOfRow } from '../audit';
import { HttpError } from '../errors';
import * as incident from '../incident-schemas';
import { filterQuery, MAX_PAGE, pageQuery, place, toCursor } from '../listing';
import { type Call, route } from '../route';

/** An export is made in memory. */
const MAX_EXPORTED = 50_000;

const time = z.iso
  .datetime({ offset: true })
  .transform((text) => new Date(text))
  .optional();

const filter = z.strictObject({
  tool: z.string().min(1).optional(),
  agent: filterQuery.agent.describe('Includes its sub-agents.'),
  label: filterQuery.label,
  since: time.describe('The earliest time of a row.'),
  until: time.describe('Only rows before this time.'),
});

const filterOf = ({ label, ...rest }: z.output<typeof filter>): AuditFilter => ({ ...rest, labels: label });

/** It holds the row's time too, since a run's id can be used again. */
const idOf = ({ id, time }: AuditRow): string => toCursor({ id, since: time });

const mayUndo = async (access: Access, row: ListedSideEffect) =>
  row.canUndo && (await access.may('undo_effects', subjectOfRow(row)));

const listed = <Row extends ListedSideEffect>(access: Access, rows: Row[]): Promise<Row[]> =>
  Promise.all(rows.map(async (row) => ({ ...row, id: idOf(row), canUndo: await mayUndo(access, row) })));

const list = route({
  method: 'get',
  path: '/effects',
  summary: 'Side effects over all runs, newest first',
  action: 'list_effects',
  query: filter.extend({
    ...pageQuery,
    undoable: z.stringbool().default(false).describe('Only those that the user can undo.'),
  }),
  response: incident.effects,
  async handle(call) {
    const { client, access } = call;
    const { limit, after, undoable, ...which } = call.query;
    const { rows, hasMore, ...gaps } = await readRows(
      call,
      (options) => client.sideEffects(options),
      { ...filterOf(which), limit, after: after && { id: after.id, time: after.since } },
      (row) => !undoable || mayUndo(access, row),
    );
    return { items: await listed(access, rows), next: hasMore ? idOf(rows.at(-1)!) : undefined, ...gaps };
  },
});

const exportOf = <Row extends AuditRow>(
  name: string,
  list: (client: Call['client'], options: AuditOptions) => AsyncIterable<Row>,
  csvOf: (rows: Row[]) => string,
) =>
  route({
    method: 'get',
    path: `/${name}.csv`,
    summary: `All matching rows as CSV. If some are left out, the file is named ${name}-incomplete.csv`,
    action: 'list_effects',
    query: filter,
    response: 'file',
    async handle(call) {
      const which = { ...filterOf(call.query), limit: MAX_EXPORTED };
      const { rows, hasMore, isIncomplete } = await readRows(call, (options) => list(call.client, options), which);
      const file = hasMore || isIncomplete ? `${name}-incomplete.csv` : `${name}.csv`;
      return new Response(csvOf(rows), {
        headers: { 'content-type': 'text/csv; charset=utf-8', 'content-disposition': `attachment; filename="${file}"` },
      });
    },
  });

const undo = route({
  method: 'post',
  path: '/effects/undo',
  summary: 'Reverse the side effects with these ids, each at most once',
  action: 'undo_effects',
  body: z.strictObject({
    ids: z.array(place('the `id` of a side effect')).min(1).max(MAX_PAGE),
    evenIfReliedOn: z.boolean().optional(),
  }),
  response: incident.effectsUndone,
  async handle(call) {
    const { client, access, body } = call;
    const ids = new Set(body.ids.map(toCursor));
    const times = body.ids.map(({ since }) => Date.parse(since));
    // Only the ids are taken from the request. The rows are read again, as this user may see them.
    const { rows } = await readRows(
      call,
      (options) => client.sideEffects(options),
      { since: new Date(Math.min(...times)), until: new Date(Math.max(...times) + 1), limit: ids.size },
      (row) => ids.has(idOf(row)),
    );
    if (rows.length < ids.size)
      throw new HttpError('not_found', 'Some of these side effects were not found, so nothing was undone.');
    for (const row of rows) await access.require('undo_effects', subjectOfRow(row));

    const report = await client.undoSideEffects(rows, { by: access.user.id, evenIfReliedOn: body.evenIfReliedOn });
    const standing = report.standing.map(({ reliedOnBy, ...row }) => ({
      ...row,
      isReliedOn: Boolean(reliedOnBy?.length),
    }));
    return {
      undone: await listed(access, report.undone),
      standing: await listed(access, standing),
      unknown: await listed(access, report.unknown),
    };
  },
});

export const effectRoutes = [
  list,
  exportOf('effects', (client, options) => client.sideEffects(options), sideEffectsCsv),
  exportOf('decisions', (client, options) => client.decisions(options), decisionsCsv),
  undo,
];
