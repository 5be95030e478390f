/** Undoes listed side effects over many runs, and says what became of each. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { idempotencyKeyOf } from '../../agent/idempotency-key';
import { chosenCall, COMMANDS_STAND, isCommandTool, type UndoOptions, type UndoReport } from '../../protocol';
import { type ListedSideEffect, rowOf } from '../audit/side-effects';
import { RunNotFoundError, UndoError } from '../errors';
import { type Recorded, recordedIn, withSettlements } from '../history/side-effects';
import { ignoreGone, type Server } from '../transport/server';
import { Unanswered, UndoAsker } from './ask';

export interface ReportedSideEffect extends ListedSideEffect {
  /** Other runs that were told that the action is done. It stands until a person undoes it with `evenIfReliedOn`. */
  reliedOnBy?: string[];
}

/** Each row is in one list, newest first. Its `cause` says why it stands or is unknown, or that it was gone before. */
export interface SideEffectsUndone {
  undone: ReportedSideEffect[];
  standing: ReportedSideEffect[];
  /** The call or its undo may or may not have happened, or the undo may yet happen. */
  unknown: ReportedSideEffect[];
}

type Verdict = { list: keyof SideEffectsUndone; row: ReportedSideEffect };

const name = z.string().min(1);

export const listedRows = z.array(
  z.looseObject({ rootRunId: name, runId: name, callId: name, idempotencyKey: name, time: z.iso.datetime() }),
  'expected an array of rows from sideEffects()',
);

/** How long one run may hold up the undos of older calls in other runs. */
const PATIENCE_MS = 10_000;

const CAUSES = {
  undoneBefore: 'It was undone already.',
  neverHappened: 'It has been settled as not having happened.',
  noUndo: 'The tool has no undo.',
  notKept: 'Its run has kept nothing to undo it with.',
  notFound: 'The latest run with its id has made no such call, or its history is gone.',
  noWorker: 'No worker answered for its run. Start one, and ask again.',
  unreachable: 'Its run could not be reached or read.',
};

/** The HTTP API shows a cause to users, and an error's own message may name servers and stores. */
function causeOf(error: unknown): string {
  if (error instanceof Unanswered) return error.message;
  if (error instanceof UndoError && error.code === 'no_worker') return CAUSES.noWorker;
  return error instanceof RunNotFoundError ? CAUSES.notFound : CAUSES.unreachable;
}

/** Two runs may have changed the same thing, so their calls are undone in turn, newest first. */
export async function takeBack(server: Server, rows: ListedSideEffect[], options: UndoOptions) {
  const asker = new UndoAsker(server, options);
  const latestOfRun = new Map<string, Promise<unknown>>();
  const verdicts: Promise<Verdict[]>[] = [];
  for (const stretch of stretchesOf(rows)) {
    const { rootRunId } = stretch[0]!;
    const before = latestOfRun.get(rootRunId) ?? Promise.resolve();
    const undoing = before.then(() => undoInRun(server, asker, stretch, options.by));
    latestOfRun.set(rootRunId, undoing);
    verdicts.push(undoing);
    const patience = new AbortController();
    await Promise.race([undoing, sleep(PATIENCE_MS, undefined, patience)]).finally(() => patience.abort());
  }
  const report: SideEffectsUndone = { undone: [], standing: [], unknown: [] };
  for (const { list, row } of (await Promise.all(verdicts)).flat()) report[list].push(row);
  return report;
}

const nameOf = (row: Pick<ListedSideEffect, 'runId' | 'callId' | 'time' | 'idempotencyKey'>): string =>
  JSON.stringify([row.runId, row.callId, row.time, row.idempotencyKey]);

/** The rows newest first and each once, cut wherever the run changes. */
function stretchesOf(rows: ListedSideEffect[]): ListedSideEffect[][] {
  const distinct = [...new Map(rows.map((row) => [nameOf(row), row])).values()];
  const stretches: ListedSideEffect[][] = [];
  for (const row of distinct.sort((a, b) => Date.parse(b.time) - Date.parse(a.time))) {
    if (stretches.at(-1)?.[0]!.rootRunId !== row.rootRunId) stretches.push([]);
    stretches.at(-1)!.push(row);
  }
  return stretches;
}

/** It never throws: trouble becomes the verdict on the rows that have none yet. */
async function undoInRun(server: Server, asker: UndoAsker, rows: ListedSideEffect[], by?: string): Promise<Verdict[]> {
  const { rootRunId } = rows[0]!;
  const verdicts = new Map<ListedSideEffect, Verdict | undefined>();
  const open = () => rows.filter((row) => !verdicts.get(row));
  /** History says how things stand now, whatever a row says and whoever else has acted. */
  async function lookAtHistory() {
    const effects = await effectsOf(server, rootRunId);
    for (const row of open()) verdicts.set(row, verdictOfHistory(row, effects));
    return effects;
  }

  let asked: ListedSideEffect[] = [];
  let otherwise = (row: ListedSideEffect) =>
    verdict(row.status === 'unknown' ? 'unknown' : 'standing', row, CAUSES.notKept);
  try {
    const effects = await lookAtHistory();
    for (let left = open(); left.length > 0; left = left.slice(asked.length)) {
      asked = left;
      const calls = left.map((row) => choiceOf(effects.get(nameOf(row))!));
      const { count, report } = await asker.ask(rootRunId, calls);
      asked = left.slice(0, count);
      for (const row of asked) verdicts.set(row, verdictOfRun(row, report, by));
    }
  } catch (error) {
    // Rows are certain to stand only if history has just said so, and no request has gone out.
    const stands = asked.length > 0 && !(error instanceof Unanswered);
    otherwise = (row) => verdict(stands ? 'standing' : 'unknown', row, causeOf(error));
  }
  if (open().length > 0 && asked.length > 0) {
    await lookAtHistory().catch((error) => (otherwise = (row) => verdict('unknown', row, causeOf(error))));
  }
  return rows.map((row) => verdicts.get(row) ?? otherwise(row));
}

/** By the name of its row. One that was settled as not having happened has no value. */
async function effectsOf(server: Server, id: string): Promise<Map<string, Recorded | undefined>> {
  const nameOfEffect = ({ actor: { runId }, at: time, action: { call } }: Recorded) =>
    nameOf({ runId, callId: call.callId, time, idempotencyKey: idempotencyKeyOf(call) });
  const { effects = [] } = (await recordedIn(server, { id }).catch(ignoreGone)) ?? {};
  const named = new Map<string, Recorded | undefined>(effects.map((effect) => [nameOfEffect(effect), undefined]));
  for (const effect of await withSettlements(server, effects)) named.set(nameOfEffect(effect), effect);
  return named;
}

const choiceOf = ({ actor, action: { call, file } }: Recorded) =>
  chosenCall(actor.runId, call.callId, file?.id ?? call.action);

/** Undefined if the call is done and its run may be able to undo it. */
function verdictOfHistory(listed: ListedSideEffect, effects: Map<string, Recorded | undefined>): Verdict | undefined {
  if (!effects.has(nameOf(listed))) {
    // Somebody may have undone it since it was listed.
    return verdict(listed.status === 'undone' ? 'undone' : 'unknown', listed, CAUSES.notFound);
  }
  const effect = effects.get(nameOf(listed));
  if (!effect) return verdict('undone', listed, CAUSES.neverHappened);
  const row = { ...listed, ...rowOf(effect, true) };
  if (row.status === 'undone') return verdict('undone', row, CAUSES.undoneBefore);
  if (row.status === 'unknown') return verdict('unknown', row, row.cause);
  if (row.canUndo) return undefined;
  if (isCommandTool(row.tool)) return verdict('standing', row, COMMANDS_STAND);
  return verdict('standing', row, row.cause ?? (effect.action.hasUndo ? CAUSES.notKept : CAUSES.noUndo));
}

/** Undefined if the run's ledger has no such call, as after somebody else's undo. */
function verdictOfRun(row: ListedSideEffect, report: UndoReport, undoneBy?: string): Verdict | undefined {
  const among = (list: keyof UndoReport) =>
    report[list].find(({ runId, callId }) => runId === row.runId && callId === row.callId);
  if (among('undone')) return verdict('undone', { ...row, undoneBy });
  const [unknown, standing] = [among('unknown'), among('notUndone')];
  if (unknown) return verdict('unknown', row, unknown.cause);
  return standing && verdict('standing', { ...row, reliedOnBy: standing.reliedOnBy }, standing.cause);
}

const STATUS = { undone: 'undone', standing: 'done', unknown: 'unknown' } as const;

const verdict = (list: Verdict['list'], row: ReportedSideEffect, cause?: string): Verdict => ({
  list,
  row: { ...row, status: STATUS[list], canUndo: list === 'standing' && row.canUndo, cause },
});
