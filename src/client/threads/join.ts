import type { Client } from '@temporalio/client';
import {
  claimOf,
  isLabelled,
  lastingLabels,
  memoOfTags,
  SIGNALS,
  type ThreadClaim,
  threadWorkflowId,
  WORKFLOWS,
} from '../../protocol';

/** How a signal starts a thread that is not running. The memo names its labels before any worker has run it. */
export function threadStart(thread: string, taskQueue: string, claim: ThreadClaim) {
  const labels = lastingLabels(claim);
  return {
    workflowId: threadWorkflowId(thread),
    taskQueue,
    ...(isLabelled(labels) && { memo: memoOfTags({ labels }) }),
  };
}

/** Asks for a place in the thread's queue, and starts the thread if it is not running. */
export async function joinThread(
  client: Client,
  thread: string,
  runId: string,
  taskQueue: string,
  claim: ThreadClaim,
): Promise<void> {
  await client.workflow.signalWithStart(WORKFLOWS.thread, {
    ...threadStart(thread, taskQueue, claim),
    signal: SIGNALS.join,
    signalArgs: [runId, claimOf(claim)],
  });
}
