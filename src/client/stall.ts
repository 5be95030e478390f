/** Finds why workers take a run and cannot go on with it. Temporal keeps the error of a failed task in history. */
import type { ProtoFailure } from '@temporalio/common';
import { SET_A_STORE } from '../blobs';
import { EncryptionError } from '../encryption/codec';
import { threadWorkflowId } from '../protocol';
import { historyEvents } from './history/pages';
import { readFailure, readStart } from './history/read';
import { isOpen, memoOf } from './listing';
import { SDK_MESSAGES } from './transport/sdk-internals';
import { type Description, type Execution, ignoreNotFound, type Server } from './transport/server';

/** Of the run, of the thread at which it is queued, or of a running sub-agent. */
export async function stallOfRun(server: Server, id: string): Promise<string | undefined> {
  const { info, pendingChildren, pendingWorkflowTask } = await server.describe({ id });
  if (!isOpen(info)) return undefined;
  const own = await stallOf(server, info, pendingWorkflowTask);
  if (own) return `A worker cannot go on with run ${JSON.stringify(id)}: ${own}`;

  if ((await memoOf(server, info))?.state === 'queued') {
    const { thread } = (await readStart(server, { id })).input;
    const cause = thread && (await stallOfThread(server, thread).catch(ignoreNotFound));
    if (cause) return `A worker cannot go on with thread ${JSON.stringify(thread)}: ${cause}`;
  }
  const ofChildren = pendingChildren.map(({ workflowId }) => stallOfRun(server, workflowId!).catch(ignoreNotFound));
  return (await Promise.all(ofChildren)).find(Boolean);
}

async function stallOfThread(server: Server, thread: string): Promise<string | undefined> {
  const { workflowExecutionInfo, pendingWorkflowTask } = await server.describeWorkflow({
    id: threadWorkflowId(thread),
  });
  return stallOf(server, workflowExecutionInfo!, pendingWorkflowTask);
}

async function stallOf(
  server: Server,
  { execution }: Description['info'],
  task: Description['pendingWorkflowTask'],
): Promise<string | undefined> {
  if ((task?.attempt ?? 1) === 1) return undefined;
  const id = execution!.workflowId!;
  const failure = await failureOfOpenTask(server, { id, executionId: execution!.runId! });
  try {
    return failure && (await inPlainWords(server, failure, id));
  } catch (error) {
    if (!(error instanceof EncryptionError)) throw error;
    return 'The worker has another key than this client, and may lack that of the data. Its log has the error.';
  }
}

/** The SDK's words for data that it cannot read name neither the cause nor the setting. */
async function inPlainWords(server: Server, failure: ProtoFailure, id: string): Promise<string> {
  const { message } = await readFailure(server, failure, id);
  if (message.startsWith(SDK_MESSAGES.storageFailed) && failure.cause) return inPlainWords(server, failure.cause, id);
  if (message.startsWith(SDK_MESSAGES.noStorage))
    return `Its data is in a blob store, and the worker has none. ${SET_A_STORE}`;
  if (message === SDK_MESSAGES.noCodec)
    return 'Its data is encrypted, and the worker has no key. Set HOLDFAST_ENCRYPTION_KEYS or `encryptionKeys` there.';
  return message;
}

/** History has the first attempt's failure. An attempt that only timed out, as when its worker died, has none. */
async function failureOfOpenTask(server: Server, execution: Execution): Promise<ProtoFailure | undefined> {
  for await (const event of historyEvents(server, execution, { part: 'backwards' })) {
    if (event.workflowTaskCompletedEventAttributes) break;
    const failure = event.workflowTaskFailedEventAttributes?.failure;
    if (failure) return failure;
  }
  return undefined;
}
