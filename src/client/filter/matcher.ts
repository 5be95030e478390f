/** The exact test of a filter. It reads memos, so it gives the same answers whatever a namespace has registered. */
import { THREAD_KEY } from '../../protocol';
import { isSubAgent, type RunSummary } from '../listing';
import { allVisitorsOf, runsAmong } from '../threads/runs';
import type { Description, Server } from '../transport/server';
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
async function threadTest(server: Server, thread: string) {
  const visitors = (await allVisitorsOf(server, thread)).flatMap(({ left, queue }) => [...left, ...queue]);
  return async (info: Info): Promise<boolean> => {
    const id = info.execution!.workflowId!;
    const noted = await server.decode<string>(info.memo?.fields?.[THREAD_KEY], id);
    if (noted !== undefined) return noted === thread;
    const itOrCallers = visitors.filter((each) => each === id || (isSubAgent(info) && id.startsWith(`${each}/`)));
    return (await runsAmong(server, thread, itOrCallers, 'all')).length > 0;
  };
}
