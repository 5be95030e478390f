// One folder's server over a day of operations. The tests share it, and the later ones read the runs of the earlier.
import { userInfo } from 'node:os';
import fs from 'node:fs';
import { AgentClient } from '../../src/client';
import { findEmbeddedServer } from '../../src/embedded';
import { useCli } from '../support/cli';
import { until } from '../support/harness';
import { ask, asks, startModelServer, text, toolResults } from '../support/model-server';

const AGENTS = `
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as holdfast from 'holdfast';
import { z } from 'zod';
import { find } from '../tools.ts';

await sleep(1);
const log = (line) => appendFileSync('ledger', line + '\\n');
const tool = (name, rest) => holdfast.defineTool({ name, description: '', input: z.object({ cents: z.int() }), ...rest });
const pay = tool('pay', {
  needsApproval: ({ cents }) => cents > 100,
  run: ({ cents }, { context }) => (log('pay ' + cents + (context.tenant ?? '')), 'paid'),
  undo: ({ cents }) => log('undo ' + cents),
});
const wire = tool('wire', { timeout: '2s', run: () => (log('wire'), new Promise(() => {})) });
const slow = tool('slow', { run: async () => (log('slow'), await sleep(1_000), log('slow done'), 'ok') });
const agent = (name, tools) =>
  holdfast.defineAgent({ name, instructions: 'Work.', tools, model: holdfast.openai('priced', { price: { input: 1_000, output: 0 } }) });
const helper = holdfast.agentTool(agent('helper', [find]), { description: '' });
export default [agent('clerk', [pay, wire, slow, helper]), agent('idle', [])];`;

const TOOLS = `
import { defineTool, ToolError } from 'holdfast';
import { z } from 'zod';
export const find = defineTool({
  name: 'find', description: '', effect: 'read', input: z.object({}),
  run(): never { throw new ToolError('not_found', 'Nothing\\n✓ forged line'); },
});`;

const OTHER = `
const { defineAgent, openai } = require('holdfast');
module.exports = defineAgent({ name: 'other', instructions: 'Work.', model: openai('priced', { price: { input: 0, output: 0 } }) });`;

/** By task. */
const SCRIPTS = {
  pay: [asks(['helper', { task: 'look' }]), ask('pay', { cents: 500 }), text('paid')],
  look: [ask('find'), text('nothing')],
  wire: [ask('wire', { cents: 1 }), ask('wire', { cents: 1 }), text('wired')],
  undo: [ask('pay', { cents: 7 }), ask('pay', { cents: 900 })],
  slow: [ask('slow', { cents: 1 }), text('drained')],
  hello: [text('hello')],
};

const folder = useCli();
const FILE = ['--agents', 'agents.mjs'];
const START_TIMER = 3;
let models, model, home, server, client;
const ledger = () => (home.has('ledger') ? home.read('ledger').trim().split('\n') : []);

beforeAll(async () => {
  models = await startModelServer();
  model = models.add((request) => SCRIPTS[request.messages[1].content][toolResults(request).length], 'priced');
  home = folder({ 'agents.mjs': AGENTS, 'tools.ts': TOOLS, 'other.cjs': OTHER }, { OPENAI_BASE_URL: models.url });
  server = home.start('server');
  const [address] = await server.shows(/127\.0\.0\.1:\d+/);
  client = await AgentClient.connect({ address });
});
beforeEach(() => fs.rmSync(`${home.dir}/ledger`, { force: true }));
afterAll(() => Promise.all([models.close(), client.close()]));

test('an unknown agent and a missing worker are reported, and no run starts', async () => {
  expect(await home.run('run', 'pay', ...FILE, '--agent', 'clerc')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('No agent "clerc" in agents.mjs. It has: clerk, idle.'),
  });
  expect(await home.run('run', 'pay', '--agent', 'clerk', '--id', 'never')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No worker takes tasks from task queue "holdfast"'),
  });
  await expect(client.get('never').describe()).rejects.toThrow('No run');
});

test("a detached run waits unharmed by another file's run, then a worker takes it and drains on SIGTERM", async () => {
  const detached = await home.run('run', 'slow', '--agent', 'clerk', '--id', 'slow', '--detach');
  expect(detached).toEqual({ code: 0, stdout: 'slow\n', stderr: expect.stringContaining('holdfast resume slow') });
  expect(await home.run('run', 'hello', '--agents', 'other.cjs')).toMatchObject({ code: 0, stdout: 'hello\n' });

  const worker = home.start('worker', ...FILE);
  await until(() => ledger().includes('slow'));
  expect((await worker.kill('SIGTERM')).code).toBe(0);
  expect(ledger()).toEqual(['slow', 'slow done']);
  expect(await home.run('resume', 'slow', ...FILE)).toMatchObject({ code: 0, stdout: 'drained\n' });
});

test('a second process lists an approval and edits it, once', async () => {
  const run = home.start('run', 'pay', ...FILE, '--agent', 'clerk', '--id', 'pay', '--context', '{"tenant":" acme"}');
  await run.shows(/Answer from another terminal/);
  const [{ id, ...approval }] = await home.json('approvals');
  expect(approval).toMatchObject({ runId: 'pay', tool: 'pay', args: { cents: 500 } });

  const edit = ['approve', 'pay', id, '--args', '{"cents":400}', '--by', 'ops', '--reason', 'partial'];
  expect(await home.json(...edit)).toMatchObject({ type: 'edit', outcome: 'applied' });
  expect(await run.ended).toMatchObject({ code: 0, stdout: 'paid\n' });
  expect(await home.run(...edit)).toMatchObject({ code: 1, stderr: expect.stringContaining('is pending') });
  expect(ledger()).toEqual(['pay 400 acme']);
});

test('an unknown outcome stands out, holds the repeat back despite --yes, and can be stated to have happened', async () => {
  const run = home.start('run', 'wire', ...FILE, '--agent', 'clerk', '--yes');
  const [, answer] = await run.shows(/OUTCOME UNKNOWN: wire[^]*(holdfast approve .* --happened) RESULT/);
  await home.shell(`${answer} 'receipt 9'`);
  expect(await run.ended).toMatchObject({ code: 0, stdout: 'wired\n' });
  expect(ledger()).toEqual(['wire']);
  expect(toolResults(model.requests.at(-1))[1]).toContain('receipt 9');
});

test('an interrupted run replays, and is undone by cancel --undo', async () => {
  const run = home.start('run', 'undo', ...FILE, '--agent', 'clerk', '--id', 'undo');
  await run.shows(/Answer from another terminal/);
  expect((await run.kill('SIGINT')).stderr).toContain('holdfast resume undo --agents agents.mjs');
  expect(await home.json('replay')).toEqual({ replayed: 1, failures: [] });

  const { code, stdout } = await home.run('cancel', 'undo', '--undo', ...FILE);
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/Cancelled.*\n {2}Undone: pay/) });
  expect(ledger()).toEqual(['pay 7', 'undo 7']);
  expect((await home.run('show', 'undo')).stdout).toContain(`cancel requested by ${userInfo().username}`);
});

test('show --request prints what a step asked, with no worker, and a tool cannot forge a line of it', async () => {
  const { stdout } = await home.run('show', 'pay/1.1', '--request', '2');
  expect(stdout).toMatch(/^Step 2 of run pay\/1\.1, before middleware · priced\nInstructions\n {2}│ Work\./);
  expect(stdout).toMatch(/^Tool find$[^]*^Message 2: assistant\n {2}calls find \{\}\nMessage 3: tool$/m);
  expect(stdout).toContain('  │ Error (not_found): Nothing\n  │ ✓ forged line');
  expect(await home.json('show', 'pay', '--request', '1')).toEqual(await client.get('pay').request(1));
  expect(await home.run('show', 'pay', '--request', '9')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Step 9 of run "pay" does not exist. The last step is 3.'),
  });
});

test('show tells the whole story with no worker, and a tool cannot forge a line of it', async () => {
  const { stdout } = await home.run('show', 'pay');
  expect(stdout).toMatch(/\[helper\] +✗ find[^]*not_found: Nothing ✓ forged line/);
  expect(stdout).toMatch(/pay approved with other arguments · {"cents":400} · by ops · after .* · reason: partial/);
  expect(stdout).toContain('Completed · 5 model calls · 3 tool calls · 300 tokens · $0.2500');
});

test("list and report cover all runs, and count a sub-agent's spending once", async () => {
  await until(async () => (await home.run('list')).stdout.match(/^undo +clerk +cancelled /m));
  const spent = (calls, costUsd) => ({ calls, tokens: calls * 60, costUsd: expect.closeTo(costUsd), unpricedCalls: 0 });
  expect(await home.json('report', '--since', '1h')).toEqual({
    endings: [
      { agent: 'clerk', state: 'completed', runs: 3 },
      { agent: 'clerk', state: 'cancelled', runs: 1 },
      { agent: 'helper', state: 'completed', runs: 1 },
      { agent: 'other', state: 'completed', runs: 1 },
    ],
    limits: [],
    toolFailures: [
      { tool: 'find', kind: 'not_found', calls: 1 },
      { tool: 'pay', kind: 'not_run', calls: 1 },
      { tool: 'wire', kind: 'unknown_outcome', calls: 1 },
    ],
    costByAgent: [
      { agent: 'clerk', ...spent(10, 0.5) },
      { agent: 'helper', ...spent(2, 0.1) },
      { agent: 'other', ...spent(1, 0) },
    ],
    costByModel: [{ model: 'priced', ...spent(13, 0.6) }],
  });
});

test('replay fails on a history that this release would not have made', async () => {
  const { workflowService: service, workflow } = client.temporal;
  const queue = { namespace: 'default', taskQueue: { name: 'old-release' } };
  await workflow.start('agentRun', { workflowId: 'old', taskQueue: 'old-release', args: [{ agent: 'a', input: 'b' }] });
  const { taskToken } = await client.temporal.withDeadline(Date.now() + 30_000, () =>
    service.pollWorkflowTaskQueue(queue),
  );
  const startTimerCommandAttributes = { timerId: '1', startToFireTimeout: { seconds: 3_600 } };
  const commands = [{ commandType: START_TIMER, startTimerCommandAttributes }];
  await service.respondWorkflowTaskCompleted({ ...queue, taskToken, commands });
  await until(async () => !(await workflow.list({ query: "WorkflowId = 'old'" })[Symbol.asyncIterator]().next()).done);

  expect(await home.run('replay')).toMatchObject({ code: 1, stdout: expect.stringMatching(/✗ old: .*determinis/i) });
});

test('a follower says when no worker takes the run, and the server stops with its last user', async () => {
  await client.start('clerk', 'hello', { id: 'stranded' });
  const follower = home.start('resume', 'stranded', '--no-worker');
  await follower.shows(/No worker takes tasks from task queue "holdfast"/);
  // It has left already if Temporal knew at once that the worker is gone.
  await follower.kill('SIGINT');
  expect((await server.kill('SIGINT')).code).toBe(0);
  expect(await findEmbeddedServer(home.dir)).toBeUndefined();
});
