import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { MEMO_KEY, memoOfTags, type RunInput, type RunMemo, type RunStart, taskOf, WORKFLOWS } from '../protocol';
import { codeSpan } from '../text';
import { RunExistsError } from './errors';
import { joinThread } from './threads/join';

/** Starts a run's workflow, and gives its id. */
export async function begin(temporal: Client, run: RunInput, { id, taskQueue, priority }: RunStart): Promise<string> {
  const { agent, input, thread, delay } = run;
  const state = delay ? 'waiting' : thread === undefined ? 'running' : 'queued';
  const memo: RunMemo = { agent, task: taskOf(input), state };
  await temporal.workflow
    .start(WORKFLOWS.run, {
      workflowId: id,
      taskQueue,
      args: [run],
      priority,
      // By default Temporal lets a closed id start again, which would repeat that run's side effects.
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      memo: { [MEMO_KEY]: memo, ...memoOfTags(run) },
      staticSummary: codeSpan(`${agent}: ${memo.task}`),
    })
    .catch((error: unknown) => {
      throw error instanceof WorkflowExecutionAlreadyStartedError ? new RunExistsError(id) : error;
    });
  // Joining here queues runs in the order of their starts. If it fails, the run joins its thread by itself.
  if (state === 'queued') await joinThread(temporal, thread!, id, taskQueue, run).catch(() => {});
  return id;
}
