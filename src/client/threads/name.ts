import { check } from '../../agent/definition';
import { idWithin } from '../../agent/ids';
import { MAX_ID_BYTES, threadWorkflowId } from '../../protocol';
import { ignoreNotFound, type Server } from '../transport/server';

const newName = idWithin(MAX_ID_BYTES.thread);

/** Throws if the name is too long for a workflow id. A thread that an earlier release began under such a name goes on. */
export async function checkThreadName(server: Server, thread: string): Promise<void> {
  if (newName.safeParse(thread).success) return;
  const exists = await server.describeWorkflow({ id: threadWorkflowId(thread) }).catch(ignoreNotFound);
  if (!exists) check('thread', newName, thread);
}
