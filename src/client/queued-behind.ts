/** Counts the newer runs that wait on a thread behind a run that has approvals. Their input may change the decision. */
import { type Approval, THREAD_KEY } from '../protocol';
import { isOpen } from './listing';
import { inParallel } from './parallel';
import { queueOf } from './threads/recent';
import { type Description, ignoreNotFound, type Server } from './transport/server';

type Info = Description['info'];

/** A sub-agent has the thread of its caller. */
export const threadOf = (server: Server, { memo, execution }: Info): Promise<string | undefined> =>
  server.decode<string>(memo?.fields?.[THREAD_KEY], execution!.workflowId!);

export const withQueuedBehind = (approvals: Approval[], queuedBehind: number): Approval[] =>
  queuedBehind > 0 ? approvals.map((approval) => ({ ...approval, queuedBehind })) : approvals;

/** For a run that has its thread's turn, or a sub-agent of one. */
export async function countQueuedBehind(server: Server, info: Info): Promise<number> {
  const thread = await threadOf(server, info);
  if (thread === undefined) return 0;
  const { queue } = await queueOf(server, thread);
  // A terminated run stays in the queue until its turn.
  const runs = await inParallel(queue.slice(1), (id) => server.describe({ id }).catch(ignoreNotFound));
  return runs.filter((run) => run && isOpen(run.info)).length;
}
