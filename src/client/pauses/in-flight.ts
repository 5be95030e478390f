/** Finds the side effects that had begun before a pause took hold, and have not ended. */
import { covers, type Labels, LABELS_KEY, type Pause, type ToolCall } from '../../protocol';
import { hasLabels } from '../filter/filter';
import { historyEvents } from '../history/pages';
import { executions, memoOf, skipForeign } from '../listing';
import { inParallel } from '../parallel';
import { tsToMs } from '../transport/sdk-internals';
import { type Description, type Execution, ignoreNotFound, type Server } from '../transport/server';
import { LEASE_MS } from './lease';

type Info = Description['info'];

export interface CallInFlight {
  runId: string;
  callId: string;
  tool: string;
  agent: string;
  labels?: Labels;
}

const SCHEDULED = 1;

/** Gives what it has found when `signal` aborts. It never throws, since the pause holds whatever happens here. */
export async function callsInFlight(server: Server, taskQueue: string, pause: Pause, signal: AbortSignal) {
  const found: CallInFlight[] = [];
  let hasMissedRun = false;
  async function search(): Promise<boolean> {
    await inParallel(await openRuns(server, taskQueue, pause, signal), (info) =>
      callsOfRun(server, info, pause, signal)
        .then((calls) => found.push(...calls), ignoreNotFound)
        .catch(() => (hasMissedRun = true)),
    );
    return !hasMissedRun;
  }
  const outOfTime = new Promise<false>((resolve) => signal.addEventListener('abort', () => resolve(false)));
  const inFlightIsComplete = await Promise.race([search().catch(() => false), outOfTime]);
  return { inFlight: [...found], inFlightIsComplete };
}

/** Those that wait come last: they may be many, and seldom have a call in flight. */
async function openRuns(server: Server, taskQueue: string, { labels: wanted }: Pause, signal: AbortSignal) {
  const atWork: Info[] = [];
  const waiting: Info[] = [];
  async function sort(info: Info): Promise<void> {
    const labels = await server.decode<Labels>(info.memo?.fields?.[LABELS_KEY], info.execution!.workflowId!);
    // A run that was started without a client gets its labels later, and a listing can lag.
    if (labels && !hasLabels(labels, wanted)) return;
    ((await memoOf(server, info))?.state === 'running' ? atWork : waiting).push(info);
  }
  for await (const info of executions(server, 'open', { labels: wanted })) {
    signal.throwIfAborted();
    await sort(info).catch(skipForeign(info, taskQueue));
  }
  return [...atWork, ...waiting];
}

async function callsOfRun(server: Server, info: Info, pause: Pause, signal: AbortSignal): Promise<CallInFlight[]> {
  const run = await server.describe({ id: info.execution!.workflowId! }, { signal });
  // An activity that started later is only finding out that it is paused.
  const lastStart = Date.parse(pause.at) + LEASE_MS;
  const started = run.pendingActivities.filter(
    ({ activityType, state, lastStartedTime }) =>
      activityType?.name === 'holdfast.tool' && Number(state) !== SCHEDULED && tsToMs(lastStartedTime) <= lastStart,
  );
  if (started.length === 0) return [];
  const labels = await server.decode<Labels>(run.info.memo?.fields?.[LABELS_KEY], run.id);
  const calls = await Promise.all(started.map(({ activityId }) => inputOf(server, run, activityId!, signal)));
  return calls
    .filter(({ effect, undo }) => effect !== 'read' && !undo)
    .filter(({ tool, agent, callers = [], callersTools }) =>
      covers(pause, { tool, agents: [...callers, agent], callersTools, labels }),
    )
    .map(({ callId, tool, agent }) => ({ runId: run.id, callId, tool, agent, ...(labels && { labels }) }));
}

async function inputOf(server: Server, run: Execution, activityId: string, signal: AbortSignal): Promise<ToolCall> {
  for await (const event of historyEvents(server, run, { part: 'backwards', firstPage: 5, signal })) {
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (scheduled?.activityId !== activityId) continue;
    return (await server.decode<ToolCall>(scheduled.input?.payloads?.[0], run.id, { activityId, isLocal: false }))!;
  }
  throw new Error(`The history of run "${run.id}" lacks its activity ${activityId}.`);
}
