/** Finds the runs, threads and outcomes of some labels, with no worker. */
import { isDeepStrictEqual } from 'node:util';
import { type Labels, LABELS_KEY, MEMO_KEY, type OpenOutcome, threadWorkflowId, WORKFLOWS } from '../../protocol';
import { hasLabels } from '../filter/filter';
import { candidates } from '../filter/query';
import { executions, isOpen } from '../listing';
import { inParallel } from '../parallel';
import { listedOn, runsAmong } from '../threads/runs';
import { allVisitorsOf, type Visitors } from '../threads/state';
import { type Description, type Server } from '../transport/server';
import { historiesOfRuns, type History, historyOf, infoOf, tagsOf } from './histories';
import type { Unreadable } from './unreadable';

type Info = Description['info'];

export interface FoundThread {
  name: string;
  /** Empty if the thread is gone, or its name is another conversation's by now. */
  histories: History[];
  /** Runs without the labels that were given the conversation of a run with them. */
  laterRuns: Description[];
  /** What stays, and may refer to the thread's blobs. */
  kept: History[];
  /** Runs with the labels have joined it, but it has another value for one of them, so it stays. */
  isSpared: boolean;
}

type FoundRun = History & { thread?: string };

const noted = <Value>(server: Server, info: Info, key: string) =>
  server.decode<Value>(info.memo?.fields?.[key], info.execution!.workflowId!);

/** Each listed execution. The server does not filter them, since it would leave out what was indexed in another way. */
export async function findRuns(server: Server, unreadable: Unreadable, labels: Labels): Promise<FoundRun[]> {
  async function read(info: Info) {
    const own = await noted<Labels>(server, info, LABELS_KEY);
    if (own && !hasLabels(own, labels)) return undefined;
    const tags = await tagsOf(server, historyOf(info));
    return tags && hasLabels(tags.labels, labels) ? { ...historyOf(info), thread: tags.thread } : undefined;
  }
  const runs = [];
  for await (const info of executions(server, 'all')) runs.push(await read(info).catch(unreadable.skip(info)));
  return runs.filter((run) => run !== undefined);
}

/** Those that have the labels, and those of `runs`. An outcome has its run's labels, which tell it from another run's. */
export async function findOutcomes(server: Server, unreadable: Unreadable, labels: Labels, runs: History[]) {
  async function isOfRuns({ runId, labels: its }: OpenOutcome): Promise<boolean> {
    const tags = await inParallel(
      runs.filter(({ id }) => id === runId),
      (run) => tagsOf(server, run),
    );
    return tags.some((each) => isDeepStrictEqual(each?.labels, { ...its }));
  }
  const outcomes = [];
  for await (const info of candidates(server, `WorkflowType = '${WORKFLOWS.outcome}'`)) {
    const outcome = await noted<OpenOutcome>(server, info, MEMO_KEY).catch(unreadable.skip(info));
    if (outcome && (hasLabels(outcome.labels, labels) || (await isOfRuns(outcome))))
      outcomes.push({ ...historyOf(info), outcomeId: outcome.id });
  }
  return outcomes;
}

/** Those that have the labels themselves, and those of `runs`. */
export async function findThreads(
  server: Server,
  unreadable: Unreadable,
  labels: Labels,
  runs: FoundRun[],
): Promise<FoundThread[]> {
  const labelled = new Map<string, History[]>();
  for await (const info of candidates(server, `WorkflowType = '${WORKFLOWS.thread}'`)) {
    const own = await noted<Labels>(server, info, LABELS_KEY).catch(unreadable.skip(info));
    const name = info.execution!.workflowId!.slice(threadWorkflowId('').length);
    if (hasLabels(own, labels)) labelled.set(name, [...(labelled.get(name) ?? []), historyOf(info)]);
  }
  const threads = [];
  for (const name of new Set([...labelled.keys(), ...runs.flatMap(({ thread }) => thread ?? [])]))
    threads.push(
      await readThread(
        server,
        name,
        labels,
        labelled.get(name) ?? [],
        runs.filter(({ thread }) => thread === name),
      ),
    );
  return threads;
}

/** A run that ends before it has joined, such as a delayed one that is cancelled, still tells the thread that it leaves. */
const membersOf = (chain: Visitors[]): string[] =>
  chain.flatMap(({ left, queue, joined }, index) =>
    [...left, ...queue].filter((id) => joined.includes(id) || chain[index - 1]?.queue.includes(id)),
  );

async function hasOtherValue(server: Server, thread: History | undefined, labels: Labels): Promise<boolean> {
  const info = thread && (await infoOf(server, thread));
  const own = (info && (await noted<Labels>(server, info, LABELS_KEY))) ?? {};
  return Object.entries(labels).some(([name, value]) => Object.hasOwn(own, name) && own[name] !== value);
}

/** A conversation cannot be parted, so it goes whole. A run that ended before the labels came to it holds nothing of them. */
async function readThread(
  server: Server,
  name: string,
  labels: Labels,
  labelled: History[],
  runs: History[],
): Promise<FoundThread> {
  const chain = await allVisitorsOf(server, name);
  const visitors = membersOf(chain);
  const current = chain.map(({ executionId }) => ({ id: threadWorkflowId(name), executionId, type: WORKFLOWS.thread }));
  const isCurrent = ({ executionId }: History) => current.some((each) => each.executionId === executionId);

  const all = await runsAmong(server, name, [...visitors, ...(await listedOn(server, name, 'all'))], 'all');
  const theirs = await historiesOfRuns(server, runs);
  const others = all.filter(({ executionId }) => !theirs.some((run) => run.executionId === executionId));
  const first = visitors.findIndex((id) => runs.some((run) => run.id === id));
  const isSpared = first >= 0 && (await hasOtherValue(server, current.at(-1), labels));
  const isTheirs = labelled.some(isCurrent) || (first >= 0 && !isSpared);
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
    isSpared,
    kept: [...keptRuns, ...(isTheirs ? [] : current)],
  };
}
