/** Finds what a run waits for, other than approvals. It reads memos, which needs no worker. */
import type { Wait } from '../protocol';
import { isOpen, memoOf } from './listing';
import { ignoreNotFound, type Server } from './transport/server';

export async function waitsOfRun(server: Server, id: string): Promise<Wait[]> {
  const { info, pendingChildren } = await server.describe({ id });
  if (!isOpen(info)) return [];
  const own = (await memoOf(server, info))?.waits ?? [];
  const ofChildren = await Promise.all(
    pendingChildren.map(({ workflowId }) => waitsOfRun(server, workflowId!).catch(ignoreNotFound)),
  );
  return [own, ...ofChildren].flatMap((each) => each ?? []).sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
}
