/** The exact test of a filter. It reads memos, so it gives the same answers whatever a namespace has registered. */
import { THREAD_KEY } from '../../protocol';
import { isSubAgent, type RunSummary } from '../listing';
import { runsAmong } from '../threads/runs';
import { allVisitorsOf } from '../threads/state';
import { type Description, ignoreNotFound, type Server } from '../transport/server';
import { hasLabels, type RunFilter } from './filter';

type Info = Description['info'];

export async function matcherOf(server: Server, { labels, agent, state, thread }: RunFilter) {
  const isOnThread = thread === undefined ? undefined : await threadTest(server, thread);
  return async (run: RunSummary, info: Info): Promise<boolean> =>
    hasLabels(run.labels, labels) &&
    (agent === undefined || run.agent === agent) &&
    (state === undefined || run.state === state) &&
    (!isOnThread || isOnThread(info));
}

/** A run of release 0.1, or one that was started without a client, has no thread in its memo. The thread knows it. */
export async function threadTest(server: Server, thread: string) {
  const visitors = (await allVisitorsOf(server, thread)).flatMap(({ left, queue }) => [...left, ...queue]);
  return async function isOnThread(info: Info): Promise<boolean> {
    const id = info.execution!.workflowId!;
    const noted = await server.decode<string>(info.memo?.fields?.[THREAD_KEY], id);
    if (noted !== undefined) return noted === thread;
    if (visitors.includes(id)) return (await runsAmong(server, thread, [id], 'all')).length > 0;
    if (visitors.length === 0 || !(await isSubAgent(server, info))) return false;
    const caller = await server.describe({ id: info.parentExecution!.workflowId! }).catch(ignoreNotFound);
    return caller !== undefined && isOnThread(caller.info);
  };
}
