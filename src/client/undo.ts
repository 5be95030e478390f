/** Has an ended run reverse its side effects, and waits for its report. */
import { type LateUndo, QUERIES, type UndoAnswer, type UndoOptions, type UndoReport } from '../protocol';
import { UndoError } from './errors';
import { endingOf, untilClosed } from './history/executions';
import { readStart } from './history/read';
import { END_BEFORE_UNDO_KEY, endOf, isOpen, isSubAgent } from './listing';
import { reopen } from './reopen';
import { GLANCE_MS, query } from './transport/query';
import type { Description, Server } from './transport/server';

export async function undo(server: Server, id: string, options: UndoOptions): Promise<UndoReport> {
  const ended = await endedExecution(server, id);
  const answer = await askForUndo(server, ended);
  if (answer.type === 'nothing_to_undo') return answer.report;

  const next = await beginUndo(server, ended, answer, options);
  if (!next?.isUndo) throw new UndoError(id, 'open');
  // Somebody's undo of chosen calls came first, and leaves the others.
  if (next.undoRequestId !== undefined) return undo(server, id, options);
  const ending = await endingOf(server, id, next.executionId);
  // An undo that was terminated has no report. The next one starts from what it had done.
  if (!ending.undo) throw new Error(`The undo of run ${JSON.stringify(id)} was cut short. Ask again to finish it.`);
  return ending.undo;
}

/** Returns the execution that follows `ended`, which is somebody else's if they came first. */
export async function beginUndo(
  server: Server,
  ended: Description,
  answer: Extract<UndoAnswer, { type: 'ready' }>,
  request: UndoOptions & Pick<LateUndo, 'choice'>,
) {
  const carried = { ...answer.carried, undo: { ...answer.carried.undo, ...request } };
  const memo = { [END_BEFORE_UNDO_KEY]: (await endOf(server, ended.info)).toISOString() };
  return reopen(server, ended, { input: answer.input, carried, state: 'running', memo });
}

/** Only a worker can tell what has an undo. If none answers soon, an undo may work. */
export async function canUndo(server: Server, id: string): Promise<boolean> {
  const latest = await server.describe({ id });
  if (isOpen(latest.info) || (await isSubAgent(server, latest.info))) return false;
  try {
    return (await askForUndo(server, latest, AbortSignal.timeout(GLANCE_MS))).type === 'ready';
  } catch (error) {
    if (!(error instanceof UndoError)) throw error;
    return error.code === 'no_worker';
  }
}

export const askForUndo = (server: Server, ended: Description, deadline?: AbortSignal) =>
  query<UndoAnswer>(server, ended, QUERIES.undo, {
    deadline,
    noWorker: () => new UndoError(ended.id, 'no_worker', `Its task queue is "${ended.info.taskQueue}".`),
    unreadable: (cause) => new UndoError(ended.id, 'unreadable', cause.message),
  });

/** Waits for an undo that is under way. */
async function endedExecution(server: Server, id: string): Promise<Description> {
  for (;;) {
    const latest = await server.describe({ id });
    if (await isSubAgent(server, latest.info)) throw new UndoError(id, 'sub_agent');
    if (!isOpen(latest.info)) return latest;
    if (!(await readStart(server, latest)).isUndo) throw new UndoError(id, 'open');
    await untilClosed(server, id, latest.executionId);
  }
}
