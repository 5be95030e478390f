// The limits that only a production server has: the length of ids, and a task queue's four partitions.
import { randomUUID } from 'node:crypto';
import { agentTool } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { spyTool, until, useHarness } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const h = useHarness();

/** A new name of exactly `bytes` bytes, with characters that take two. */
const nameOf = (bytes) => `${randomUUID()}${'é'.repeat(60)}`.padEnd(bytes - 60, 'x');
const startByHand = async (workflowId, input) => {
  await h.client.temporal.workflow.start('agentRun', {
    workflowId,
    taskQueue: h.taskQueue,
    args: [{ input: 'Go.', ...input }],
  });
  return h.client.get(workflowId);
};
const callerOf = (agent) => {
  const model = h.model([ask('clerk', { task: 'Go.' }), text('Done.')]);
  return { model, agent: h.agent({ model, tools: [agentTool(agent, { name: 'clerk', description: 'Helps.' })] }) };
};

describe('ids', () => {
  test('the longest names work, down to a keyed write of the deepest sub-agent', async () => {
    const long = randomUUID().repeat(20);
    const quota = { by: () => long, max: 1, per: '1d' };
    const pay = spyTool('pay', 'write', undefined, { key: () => long, keyScope: 'thread', quota, undo() {} });
    const payer = h.agent({ name: 'é'.repeat(200), model: h.model([ask('pay'), text('Paid.')]), tools: [pay] });
    const { agent } = callerOf(callerOf(callerOf(payer).agent).agent);
    const [id, thread, labels] = [nameOf(219), nameOf(239), { ['t'.repeat(32)]: randomUUID().padEnd(100, 'x') }];

    const run = await h.start(agent, 'Go.', { id, thread, labels });
    expect((await run.result()).status).toBe('completed');
    expect((await run.undo()).undone).toMatchObject([{ runId: `${id}/1.1/1.1/1.1`, tool: 'pay' }]);
    await until(async () => {
      for await (const each of h.client.list({ labels, thread })) if (each.id === id) return true;
      return false;
    });
  });

  test('one byte more is refused at once', async () => {
    const agent = h.agent({ model: h.model([]) });
    await expect(h.start(agent, 'Go.', { id: nameOf(220) })).rejects.toThrow(/run id: 220 bytes .* limit of 219/);
    const tooLong = /thread: 240 bytes .* limit of 239/;
    await expect(h.start(agent, 'Go.', { thread: nameOf(240) })).rejects.toThrow(tooLong);
    await expect(h.client.thread(nameOf(240)).append([{ role: 'user', content: 'Hi.' }])).rejects.toThrow(tooLong);
    const byHand = await startByHand(randomUUID(), { agent: agent.name, thread: nameOf(240) });
    await expect(byHand.result()).rejects.toThrow(tooLong);

    const taskQueue = nameOf(250);
    expect(() => new AgentClient(h.client.temporal, { taskQueue })).toThrow('limit of 249');
    expect(() => spyTool('pay', 'write', undefined, { taskQueue })).toThrow('limit of 249');
    await expect(createWorker({ agents: [], address: h.address, taskQueue })).rejects.toThrow('limit of 249');
    const agents = h.agent({ model: h.model([], { requestsPerSecond: 1 }) });
    await expect(createWorker({ agents, address: h.address, taskQueue: nameOf(249) })).rejects.toThrow(
      /requestsPerSecond.*limit of 255/,
    );
  });

  test('a run that was started by hand with no room for a sub-agent is told so, and ends', async () => {
    const { agent, model } = callerOf(h.agent({ model: h.model([]) }));
    await (await startByHand(randomUUID().padEnd(255, 'x'), { agent: agent.name })).result();
    expect(toolResults(model.seen.requests.at(-1))).toEqual([expect.stringContaining('would pass 255 bytes')]);
  });
});

test.each([1, 8])(
  'at %d requests a second, four partitions add one second and four requests at most',
  async (rate) => {
    const model = h.model([text('Done.')], { requestsPerSecond: rate });
    const agents = h.agent({ model });
    const taskQueue = randomUUID();
    const client = new AgentClient(h.client.temporal, { taskQueue });
    const worker = await createWorker({ agents, address: h.address, taskQueue, logLevel: 'ERROR', drainTime: 100 });
    const count = 10 * rate;
    const began = Date.now();
    await worker.runUntil(() =>
      Promise.all(Array.from({ length: count }, async () => (await client.start(agents.name, 'Go.')).result())),
    );

    const seconds = model.seen.requests.map(({ at }) => (at - began) / 1_000);
    expect(seconds).toHaveLength(count);
    seconds.forEach((second, index) => expect(index + 1).toBeLessThanOrEqual(rate * (second + 1) + 4));
  },
  90_000,
);
