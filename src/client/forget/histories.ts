/** Finds all executions of some runs. An id can be used again, so it does not show whose an execution is. */
import { isDeepStrictEqual } from 'node:util';
import { endWorkflowId, type Labels, LABELS_KEY, previewWorkflowId, THREAD_KEY, WORKFLOWS } from '../../protocol';
import { candidates, executionsWithIds } from '../filter/query';
import { historyEvents } from '../history/pages';
import { readStart } from '../history/read';
import { inParallel } from '../parallel';
import { type Description, type Execution, ignoreGone, ignoreNotFound, type Server } from '../transport/server';

/** One execution, and its workflow's type. */
export interface History extends Required<Execution> {
  type: string;
}

/** A run, unless it has another type. */
type Relative = Required<Execution> & { type?: string };

export const infoOf = async (server: Server, execution: Execution) =>
  (await server.describeWorkflow(execution).catch(ignoreNotFound))?.workflowExecutionInfo ?? undefined;

export const historyOf = ({ execution, type }: Description['info']): History => ({
  id: execution!.workflowId!,
  executionId: execution!.runId!,
  type: type!.name!,
});

/** Whose a run's execution is. One that was started without a client may say so only in its input. */
export async function tagsOf(server: Server, execution: Required<Execution>) {
  const info = await infoOf(server, execution);
  if (!info) return undefined;
  const noted = <Value>(key: string) => server.decode<Value>(info.memo?.fields?.[key], execution.id);
  const input = (await readStart(server, execution).catch(ignoreGone))?.input;
  return {
    labels: { ...((await noted<Labels>(LABELS_KEY)) ?? input?.labels) },
    thread: input?.thread ?? (await noted<string>(THREAD_KEY)),
  };
}

/**
 * Every execution of these runs and of their sub-agents, each after its hooks and previews, with `runs` themselves last. Only the
 * listing has those that were reset.
 */
export async function historiesOfRuns(server: Server, runs: Required<Execution>[]): Promise<History[]> {
  const found = await withRelatives(server, runs);
  for (const other of await othersWithIdsOf(server, found)) {
    const namesakes = found.filter(({ id }) => id === other.id);
    const tags = await tagsOf(server, other);
    const ours = await inParallel(namesakes, (each) => tagsOf(server, each));
    if (tags && ours.some((each) => isDeepStrictEqual(each, tags)))
      found.push(...(await withRelatives(server, [other], found)));
  }

  const given = new Set(runs.map(({ executionId }) => executionId));
  const others = found.filter(({ executionId }) => !given.has(executionId));
  const types = new Map(found.map(({ executionId, type }) => [executionId, type]));
  const withEnds = await inParallel([...others.reverse(), ...runs], async ({ id, executionId }) => {
    const type = types.get(executionId) ?? WORKFLOWS.run;
    if (type !== WORKFLOWS.run) return [{ id, executionId, type }];
    const end = await infoOf(server, { id: endWorkflowId(executionId) });
    const run = { id, executionId, type };
    return [...(end ? [historyOf(end)] : []), ...(await previewsOf(server, executionId)), run];
  });
  return withEnds.flat();
}

/** The previews of edits hold a run's arguments and context. The listing may lack the latest. */
async function previewsOf(server: Server, executionId: string): Promise<History[]> {
  const id = previewWorkflowId(executionId);
  const latest = await infoOf(server, { id });
  if (!latest) return [];
  const earlier = [];
  for await (const info of candidates(server, `WorkflowId = '${id}'`))
    if (info.execution!.runId !== latest.execution!.runId) earlier.push(info);
  return [...earlier, latest].map(historyOf);
}

/** These executions, and all that their histories lead to, except those that are `known`. */
export async function withRelatives(server: Server, runs: Required<Execution>[], known: History[] = []) {
  const seen = new Set(known.map(({ executionId }) => executionId));
  const found: History[] = [];
  async function visit({ id, executionId, type = WORKFLOWS.run }: Relative): Promise<void> {
    if (seen.has(executionId)) return;
    seen.add(executionId);
    found.push({ id, executionId, type });
    if (type !== WORKFLOWS.run) return;
    for await (const named of namedBy(server, { id, executionId })) await visit(named).catch(ignoreNotFound);
  }
  for (const run of runs) await visit(run).catch(ignoreNotFound);
  return found;
}

/** Children and continuations are read with no decoding, because a deletion that was cut short has taken the blobs. */
async function* namedBy(server: Server, execution: Required<Execution>): AsyncGenerator<Relative> {
  const { id } = execution;
  const retried = (await readStart(server, execution).catch(ignoreGone))?.retryOf;
  if (retried) yield { id, executionId: retried };
  for await (const event of historyEvents(server, execution)) {
    const { workflowExecution: child, workflowType } = event.childWorkflowExecutionStartedEventAttributes ?? {};
    if (child) yield { id: child.workflowId!, executionId: child.runId!, type: workflowType!.name! };
    const executionId =
      event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ||
      event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    if (executionId) yield { id, executionId };
  }
}

/** The executions of runs that share an id with one of `histories`, and are not among them. */
export async function othersWithIdsOf(server: Server, histories: History[]): Promise<History[]> {
  const known = new Set(histories.map(({ executionId }) => executionId));
  const all = await runsWithIds(server, new Set(histories.map(({ id }) => id)));
  return all.filter(({ executionId }) => !known.has(executionId));
}

/** Each execution of a run with one of `ids`. */
export async function runsWithIds(server: Server, ids: Set<string>): Promise<History[]> {
  // The listing may lack the latest execution.
  const infos = await inParallel([...ids], (id) => infoOf(server, { id }));
  for await (const info of executionsWithIds(server, [...ids])) infos.push(info);
  const runs = infos.flatMap((info) => (info?.type?.name === WORKFLOWS.run ? [historyOf(info)] : []));
  return [...new Map(runs.map((run) => [run.executionId, run])).values()];
}
