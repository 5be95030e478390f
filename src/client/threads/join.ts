import type { Client, WorkflowHandleWithFirstExecutionRunId } from '@temporalio/client';
import { RawValue } from '@temporalio/common';
import { emptyMemory, SIGNALS, type ThreadTurn, threadWorkflowId, WORKFLOWS } from '../../protocol';
import { signalOrCreate } from '../transport/sdk-internals';

const { usage, doubts } = emptyMemory();
const FIRST_TURN: ThreadTurn = { usage, doubts, conversation: { length: 0, bytes: 0, digest: '' } };

const joining = (thread: string, runId: string, taskQueue: string) => ({
  workflowId: threadWorkflowId(thread),
  taskQueue,
  signal: SIGNALS.join,
  signalArgs: [runId],
});

/** Puts a run into the thread's queue. */
export async function joinThread(client: Client, thread: string, runId: string, taskQueue: string): Promise<void> {
  await client.workflow.signalWithStart(WORKFLOWS.thread, joining(thread, runId, taskQueue));
}

/** The same for a run that has just been started. If that creates the thread, the run need not wait to hear from it. */
export async function joinAtStart(
  client: Client,
  thread: string,
  { workflowId: runId, firstExecutionRunId }: WorkflowHandleWithFirstExecutionRunId,
  taskQueue: string,
): Promise<void> {
  // The run may act, and even end, before the thread's first task.
  const ifNew = { memory: emptyMemory(), queue: [], turnGivenTo: runId };
  const options = { ...joining(thread, runId, taskQueue), args: [ifNew] };
  if ((await signalOrCreate(client, WORKFLOWS.thread, options)) === 'created')
    await client.workflow.getHandle(runId, firstExecutionRunId).signal(SIGNALS.turn, new RawValue(FIRST_TURN));
}
