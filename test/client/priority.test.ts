import { randomUUID } from 'node:crypto';
import { AgentClient } from '../../src/client';
import { until } from '../support/until';

let client;
beforeAll(async () => {
  client = await AgentClient.connect({ address: process.env.TEST_TEMPORAL_ADDRESS, taskQueue: randomUUID() });
});
afterAll(() => client.close());

test("the embedded server gives a tenant's run its turn ahead of another's backlog, and an urgent one first", async () => {
  const start = (priority) => client.start('any', 'Go.', { priority });
  const backlog = await Promise.all(Array.from({ length: 12 }, () => start({ fairnessKey: 'busy' })));
  const quiet = await start({ fairnessKey: 'quiet' });
  const urgent = await start({ fairnessKey: 'busy', priorityKey: 1 });
  const { workflowService, workflow } = client.temporal;
  const queue = { namespace: 'default', taskQueue: { name: client.taskQueue } };
  await until(async () => {
    const { stats } = await workflowService.describeTaskQueue({ ...queue, taskQueueType: 1, reportStats: true });
    return Number(stats.approximateBacklogCount) === 14;
  });

  const poll = () =>
    client.temporal.withDeadline(Date.now() + 60_000, () => workflowService.pollWorkflowTaskQueue(queue));
  const order = [];
  while (order.length < 4) order.push((await poll()).workflowExecution.workflowId);
  expect(order[0]).toBe(urgent.id);
  expect(order).toContain(quiet.id);
  await Promise.all([...backlog, quiet, urgent].map(({ id }) => workflow.getHandle(id).terminate()));
});

test('a fairness key that Temporal would refuse is refused by name', async () => {
  const priority = { fairnessKey: 'é'.repeat(33) };
  await expect(client.start('any', 'Go.', { priority })).rejects.toThrow(
    'priority.fairnessKey: expected at most 64 bytes',
  );
});
