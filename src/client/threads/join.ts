import type { Client } from '@temporalio/client';
import { SIGNALS, threadWorkflowId, WORKFLOWS } from '../../protocol';

/** Puts a run into the thread's queue, and starts the thread if it is not running. */
export async function joinThread(client: Client, thread: string, runId: string, taskQueue: string): Promise<void> {
  await client.workflow.signalWithStart(WORKFLOWS.thread, {
    workflowId: threadWorkflowId(thread),
    taskQueue,
    signal: SIGNALS.join,
    signalArgs: [runId],
  });
}
