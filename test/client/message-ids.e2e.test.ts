// A webhook is delivered again.
import { randomUUID } from 'node:crypto';
import { AgentClient, RunExistsError } from '../../src/client';
import { NO_USAGE, SIGNALS, threadWorkflowId } from '../../src/protocol';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();
let thread, model, agent;
beforeEach(() => {
  thread = randomUUID();
  model = h.model(({ messages }) => (messages.at(-1).content === 'Pay.' ? ask('pay') : text('Done.')));
  agent = h.agent({ model, tools: [spyTool('pay', 'write', undefined, { needsApproval: true })] });
});

const deliver = (name, words, whenBusy = 'steer') => h.start(agent, words, { thread, id: thread + name, whenBusy });

/** The message `steering` reaches the run `first`, and another run follows. */
async function twoTurns() {
  const first = await deliver('first', 'Pay.');
  await pending(first);
  await deliver('steering', 'Do not.');
  await first.result();
  await (await deliver('second', 'Thanks.')).result();
  return first;
}

test('a late copy gets the run that took the message, and neither steers nor cancels an open one', async () => {
  const first = await twoTurns();
  const handle = h.client.temporal.workflow.getHandle(threadWorkflowId(thread));
  const { runId } = await handle.describe();
  await handle.signal(SIGNALS.renew);
  await until(async () => (await handle.describe()).runId !== runId);
  const open = await deliver('third', 'Pay.');
  const approvals = await pending(open);

  for (const whenBusy of ['steer', 'queue', 'interrupt'])
    expect((await deliver('steering', 'Do not.', whenBusy)).id).toBe(first.id);
  expect(await open.approvals()).toEqual(approvals);
  expect(model.seen.requests).toHaveLength(4);
  await open.cancel();
});

test('an id stays in use on its thread when Temporal no longer has the run', async () => {
  const { id } = await twoTurns();
  const { workflow, workflowService, options } = h.client.temporal;
  // Temporal deletes a closed workflow late, and an open one at once.
  const { firstExecutionRunId: runId } = await workflow.start('none', { workflowId: id, taskQueue: 'none' });
  const workflowExecution = { workflowId: id, runId };
  await workflowService.deleteWorkflowExecution({ namespace: options.namespace, workflowExecution });
  const isGone = () =>
    workflow
      .getHandle(id)
      .describe()
      .then(
        () => false,
        () => true,
      );
  await until(isGone);

  await expect(deliver('first', 'Pay.')).rejects.toThrow(RunExistsError);
  expect((await deliver('steering', 'Do not.')).id).toBe(id);
  expect(model.seen.requests).toHaveLength(3);
});

test('a late copy is known, and a new message is taken, while no worker answers for the thread', async () => {
  const idle = await AgentClient.connect({ address: h.address, taskQueue: randomUUID() });
  // The thread starts on a task queue with no worker, so its turns are given by hand.
  await idle.thread(thread).append([{ role: 'user', content: 'Hello.' }]);
  await idle.close();
  async function turnOf(run) {
    const turn = { conversation: { length: 0, bytes: 0, digest: '' }, usage: NO_USAGE, doubts: [] };
    await h.client.temporal.workflow.getHandle(run.id).signal(SIGNALS.turn, turn);
    return run;
  }
  const first = await turnOf(await deliver('first', 'Pay.'));
  await pending(first);
  await deliver('steering', 'Do not.');
  await first.result();
  await (await turnOf(await deliver('second', 'Thanks.'))).result();

  expect((await deliver('steering', 'Do not.')).id).toBe(first.id);
  expect(model.seen.requests).toHaveLength(3);
});
