// A stock server that gets Holdfast's search attributes one release at a time.
import { spawn } from 'node:child_process';
import { defineAgent, openai } from '../../src';
import { AgentClient } from '../../src/client';
import { temporalExecutable } from '../../src/embedded';
import { choosePort } from '../../src/embedded/ports';
import { createWorker } from '../../src/worker';
import { ask, asks, startModelServer } from '../support/model-server';
import { spyTool } from '../support/play';
import { pending, until } from '../support/until';

const [KEYWORD, KEYWORD_LIST] = [2, 7];
const STAGES = {
  none: {},
  released: { HoldfastAgent: KEYWORD, HoldfastState: KEYWORD },
  all: { HoldfastLabels: KEYWORD_LIST },
};

let server, models, client, address;
beforeAll(async () => {
  const port = await choosePort();
  address = `127.0.0.1:${port}`;
  const settings = ['frontend.enableServerVersionCheck=false', 'limit.historyCount.suggestContinueAsNew=20'];
  const flags = ['--headless', '--port', `${port}`, ...settings.flatMap((each) => ['--dynamic-config-value', each])];
  server = spawn(await temporalExecutable(), ['server', 'start-dev', ...flags], { stdio: 'ignore' });
  models = await startModelServer();
  client = await until(() => AgentClient.connect({ address }).catch(() => undefined));
});
afterAll(async () => {
  server.kill('SIGKILL');
  await Promise.all([client.close(), models.close()]);
});

async function idsOf(filter) {
  const ids = [];
  for await (const { id } of client.list(filter)) ids.push(id);
  return ids;
}

test('filters give the same answers whichever attributes a run began with, also after continue-as-new', async () => {
  const looks = [1, 2, 3].map((page) => ask('look', { page }));
  const { name } = models.add(({ messages }) => looks[messages.length / 2 - 1] ?? asks(['pay']));
  const tools = [spyTool('look', 'read'), spyTool('pay', 'write', undefined, { needsApproval: true })];
  const agents = defineAgent({
    name: 'payer',
    instructions: 'Pay.',
    model: openai(name, { baseURL: models.url }),
    tools,
  });
  const priority = { priorityKey: 2, fairnessKey: 'acme' };
  const expected = [];

  for (const [stage, searchAttributes] of Object.entries(STAGES)) {
    if (stage !== 'none')
      await client.temporal.connection.operatorService.addSearchAttributes({ namespace: 'default', searchAttributes });
    // A new worker, since each remembers for a minute what is registered.
    const worker = await createWorker({ address, agents, logLevel: 'ERROR', drainTime: 100 });
    const running = worker.run();
    try {
      const start = (tenant) =>
        client.start('payer', 'Go.', { id: `${tenant}-${stage}`, labels: { tenant }, priority });
      await Promise.all(['acme', 'other'].map(async (tenant) => pending(await start(tenant))));
    } finally {
      worker.shutdown();
      await running;
    }
    expected.unshift(`acme-${stage}`);
    await until(async () => (await client.approvals()).length === expected.length * 2);

    const latest = await client.temporal.workflow.getHandle(expected[0]).describe();
    expect(latest.raw.workflowExecutionInfo.firstRunId).not.toBe(latest.runId);
    expect(latest.priority).toMatchObject(priority);
    expect(latest.searchAttributes.HoldfastLabels).toEqual(stage === 'all' ? ['tenant=acme'] : undefined);
    const labels = { tenant: 'acme' };
    for (const filter of [{ labels }, { labels, agent: 'payer', state: 'waiting' }]) {
      expect(await idsOf(filter)).toEqual(expected);
      expect((await client.approvals(filter)).map(({ runId }) => runId)).toEqual(expected.toReversed());
    }
    expect(await idsOf({ labels, state: 'running' })).toEqual([]);
  }

  // The server leaves out only the run that it knows not to match. A client remembers for a minute what was refused.
  await client.close();
  client = await AgentClient.connect({ address });
  const list = jest.spyOn(client.temporal.workflowService, 'listWorkflowExecutions');
  await client.approvals({ labels: { tenant: 'acme' } });
  const { executions } = await list.mock.results[0].value;
  expect(executions.map(({ execution }) => execution.workflowId).sort()).toEqual([
    ...['acme-all', 'acme-none', 'acme-released', 'other-none', 'other-released'],
  ]);
}, 180_000);
