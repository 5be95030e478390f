/** Finds the runs, threads and outcomes of some labels, with no worker. */
import {
  type Labels,
  LABELS_KEY,
  MEMO_KEY,
  type OpenOutcome,
  THREAD_KEY,
  threadWorkflowId,
  WORKFLOWS,
} from '../../protocol';
import { hasLabels } from '../filter/filter';
import { candidates } from '../filter/query';
import { readStart } from '../history/read';
import { executions, isOpen, skipForeign } from '../listing';
import { listedOn, runsAmong } from '../threads/runs';
import { allVisitorsOf } from '../threads/state';
import { type Description, ignoreGone, type Server } from '../transport/server';
import { historiesOfRuns, type History } from './erase';

type Info = Description['info'];

export interface FoundThread {
  name: string;
  /** Empty if the thread is gone, or its name is another conversation's by now. */
  histories: History[];
  /** Runs without the labels that were given the conversation of a run with them. */
  laterRuns: Description[];
  /** What stays, and may refer to the thread's blobs. */
  kept: History[];
}

const historyOf = ({ execution, type }: Info): History => ({
  id: execution!.workflowId!,
  executionId: execution!.runId!,
  type: type!.name!,
});

const noted = <Value>(server: Server, info: Info, key: string) =>
  server.decode<Value>(info.memo?.fields?.[key], info.execution!.workflowId!);

/** Each listed execution. One that was started without a client may have its labels and thread only in its input. */
export async function findRuns(server: Server, taskQueue: string, labels: Labels) {
  async function read(info: Info) {
    const history = historyOf(info);
    const own = await noted<Labels>(server, info, LABELS_KEY);
    if (own && !hasLabels(own, labels)) return undefined;
    const input = (await readStart(server, history).catch(ignoreGone))?.input;
    if (!hasLabels(own ?? input?.labels, labels)) return undefined;
    return { ...history, thread: input?.thread ?? (await noted<string>(server, info, THREAD_KEY)) };
  }
  const runs = [];
  for await (const info of executions(server, 'all', { labels }))
    runs.push(await read(info).catch(skipForeign(info, taskQueue)));
  return runs.filter((run) => run !== undefined);
}

export async function findOutcomes(server: Server, taskQueue: string, labels: Labels, runIds: Set<string>) {
  const outcomes = [];
  for await (const info of candidates(server, `WorkflowType = '${WORKFLOWS.outcome}'`)) {
    const outcome = await noted<OpenOutcome>(server, info, MEMO_KEY).catch(skipForeign(info, taskQueue));
    if (outcome && (hasLabels(outcome.labels, labels) || runIds.has(outcome.runId)))
      outcomes.push({ ...historyOf(info), outcomeId: outcome.id });
  }
  return outcomes;
}

/** Those that have the labels themselves, and those of `runs`. */
export async function findThreads(
  server: Server,
  taskQueue: string,
  labels: Labels,
  runs: { id: string; thread?: string }[],
): Promise<FoundThread[]> {
  const labelled = new Map<string, History[]>();
  for await (const info of candidates(server, `WorkflowType = '${WORKFLOWS.thread}'`)) {
    const own = await noted<Labels>(server, info, LABELS_KEY).catch(skipForeign(info, taskQueue));
    const name = info.execution!.workflowId!.slice(threadWorkflowId('').length);
    if (hasLabels(own, labels)) labelled.set(name, [...(labelled.get(name) ?? []), historyOf(info)]);
  }
  const runIds = new Set(runs.map(({ id }) => id));
  const threads = [];
  for (const name of new Set([...labelled.keys(), ...runs.flatMap(({ thread }) => thread ?? [])]))
    threads.push(await readThread(server, name, labelled.get(name) ?? [], runIds));
  return threads;
}

/** A conversation cannot be parted, so it goes whole. A run that ended before the labels came to it holds nothing of them. */
async function readThread(
  server: Server,
  name: string,
  labelled: History[],
  runIds: Set<string>,
): Promise<FoundThread> {
  const chain = await allVisitorsOf(server, name);
  const visitors = chain.flatMap(({ left, queue }) => [...left, ...queue]);
  const current = chain.map(({ executionId }) => ({ id: threadWorkflowId(name), executionId, type: WORKFLOWS.thread }));
  const isCurrent = ({ executionId }: History) => current.some((each) => each.executionId === executionId);
  const isTheirs = labelled.some(isCurrent) || visitors.some((id) => runIds.has(id));

  const all = await runsAmong(server, name, [...visitors, ...(await listedOn(server, name, 'all'))], 'all');
  const others = all.filter(({ id }) => !runIds.has(id));
  const first = visitors.findIndex((id) => runIds.has(id));
  const later = new Set(isTheirs ? visitors.slice(Math.max(first, 0)) : []);
  const laterRuns = others.filter(({ id, info }) => later.has(id) || (isTheirs && isOpen(info)));
  const keptRuns = await historiesOfRuns(
    server,
    others.filter((run) => !laterRuns.includes(run)),
  );
  return {
    name,
    histories: [...labelled.filter((each) => !isCurrent(each)), ...(isTheirs ? current : [])],
    laterRuns,
    kept: [...keptRuns, ...(isTheirs ? [] : current)],
  };
}
