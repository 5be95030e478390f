// The lists of side effects and decisions. The file has a server of its own, so that other tests' runs do not count.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { ExternalStorage } from '@temporalio/common';
import { agentTool, defineAgent, ToolError } from '../../src';
import { AgentClient, blobStore } from '../../src/client';
import { useCli } from '../support/cli';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, asks, failure, text } from '../support/model-server';
import { startRig } from '../support/rig';
import { startWire } from '../support/wire';

let rig, wire;
const workerOptions = {};
const newStore = () => fs.mkdtempSync(path.join(rig.folder, 'store-'));
beforeAll(async () => {
  rig = await startRig('audit');
  wire = await startWire(rig.address);
  h.address = rig.address;
  const { drivers } = blobStore(newStore()).externalStorage;
  workerOptions.dataConverter = { externalStorage: new ExternalStorage({ drivers, payloadSizeThreshold: 100_000 }) };
});
const h = useHarness(workerOptions);
const folder = useCli();
const clients = [];
afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await wire.close();
  await rig.close();
});

async function connect(options) {
  clients.push(await AgentClient.connect({ address: wire.address, taskQueue: h.taskQueue, ...options }));
  return clients.at(-1);
}

async function all(rows) {
  const found = [];
  for await (const row of rows) found.push(row);
  return found;
}

/** Waits out the lag of listings. */
const listed = (count, options, list = 'sideEffects') =>
  until(async () => {
    const rows = await all(h.client[list](options));
    return rows.length >= count && rows;
  });

const tenant = () => ({ tenant: randomUUID() });
const payTool = (rest, run = () => 'receipt') => spyTool(`pay_${randomUUID().slice(0, 8)}`, 'write', run, rest);
const agentOf = (script, ...tools) => h.agent({ model: h.model(script), tools });
const centsOf = (rows) => rows.map(({ args }) => args.cents);

test('a row says what was done, and who approved, edited and undid it', async () => {
  const keys = [];
  const quota = { by: () => 'shop', amount: ({ cents }) => cents, max: 1_000, per: '1h' };
  const pay = payTool({ needsApproval: true, quota, undo() {} }, (_, call) => (keys.push(call.idempotencyKey), 'paid'));
  const [agent, labels] = [agentOf([ask(pay.name, { cents: 90 }), text('Done.')], pay), tenant()];
  const run = await h.start(agent, 'Go.', { labels });
  await run.decide((await pending(run))[0].id, { type: 'edit', args: { cents: 40 }, by: 'lead' });
  await run.result();

  const common = { runId: run.id, rootRunId: run.id, callId: '1.1', agent: agent.name, labels, tool: pay.name };
  const [row] = await listed(1, { labels });
  expect(row).toEqual({
    ...common,
    id: expect.any(String),
    time: expect.any(String),
    args: { cents: 40 },
    status: 'done',
    result: 'paid',
    idempotencyKey: keys[0],
    amount: 40,
    canUndo: true,
    approvedBy: ['lead'],
    editedBy: 'lead',
  });
  expect(await listed(1, { labels }, 'decisions')).toMatchObject([
    { ...common, decision: 'edit', by: 'lead', args: { cents: 90 }, editedArgs: { cents: 40 }, why: 'policy' },
  ]);

  const beforeUndo = new Date();
  await run.undo({ by: 'boss' });
  const undone = [{ ...row, status: 'undone', canUndo: false, undoneBy: 'boss' }];
  expect(await all(h.client.sideEffects({ labels, until: beforeUndo }))).toEqual(undone);
  expect(await all(h.client.sideEffects({ labels, since: beforeUndo }))).toEqual([]);
});

test('times are those of the side effects, in a run that is retried and still open', async () => {
  const pay = payTool({ needsApproval: ({ cents }) => cents === 3 });
  const call = (cents) => ask(pay.name, { cents });
  const run = await h.start(agentOf([call(1), failure(401), call(2), call(3)], pay));
  await expect(run.result()).rejects.toMatchObject({ code: 'model_failed' });
  const between = new Date();
  await run.retry();
  await pending(run);

  expect(centsOf(await listed(2, { tool: pay.name }))).toEqual([2, 1]);
  expect(centsOf(await listed(1, { tool: pay.name, since: between }))).toEqual([2]);
  expect(centsOf(await listed(1, { tool: pay.name, until: between }))).toEqual([1]);
  await run.cancel();
});

test('the sub-agent of a resolved agent is found by its own name, as a pause finds it', async () => {
  const [name, pay] = [`clerk-${randomUUID().slice(0, 8)}`, spyTool('pay', 'write')];
  const clerk = defineAgent({ name, instructions: 'Pay.', model: h.model([ask('pay'), text('Paid.')]), tools: [pay] });
  const boss = agentOf([ask(name, { task: 'Pay.' }), text('Done.')], agentTool(clerk, { description: 'Pays.' }));
  await h.run(boss);
  expect(await listed(1, { agent: name })).toMatchObject([{ agent: `${boss.name} > ${name}` }]);
});

test("a sub-agent's side effect is one row, under both agents, and a repeat that its key answered is none", async () => {
  const pay = payTool({ key: ({ cents }) => String(cents), undo() {} });
  const helper = agentOf([ask(pay.name, { cents: 5 }), text('Paid.')], pay);
  const script = [ask('helper', { task: 'Pay.' }), ask(pay.name, { cents: 5 }), text('Done.')];
  const boss = agentOf(script, agentTool(helper, { name: 'helper', description: 'Helps.' }), pay);
  const labels = tenant();
  const run = await h.start(boss, 'Go.', { labels });
  await run.result();
  await run.undo({ by: 'lead' });

  const row = { runId: `${run.id}/1.1`, rootRunId: run.id, agent: helper.name, labels, status: 'undone' };
  for (const filter of [{ tool: pay.name }, { labels }, { agent: boss.name }, { agent: helper.name }])
    expect(await listed(1, filter)).toMatchObject([row]);
  expect(await all(h.client.sideEffects({ tool: pay.name, agent: 'other' }))).toEqual([]);
  expect(await all(h.client.sideEffects({ tool: pay.name, labels: tenant() }))).toEqual([]);
});

test('an unknown outcome counts as its settlement says', async () => {
  const pay = payTool({}, () => Promise.reject(new ToolError('timeout', 'No answer.')));
  const labels = tenant();
  for (const cents of [1, 2]) await h.run(agentOf([ask(pay.name, { cents }), text('Hm.')], pay), 'Go.', { labels });
  const unknown = { status: 'unknown', cause: expect.stringContaining('No answer.') };
  expect(await listed(2, { labels })).toMatchObject([unknown, unknown]);

  await until(async () => (await h.client.unknownOutcomes({ labels })).length === 2);
  const [first, second] = await h.client.unknownOutcomes({ labels });
  await h.client.settle(first, { type: 'happened', result: 'receipt 7', by: 'lead' });
  await h.client.settle(second, { type: 'not_happened' });
  await until(async () => (await listed(1, { labels })).length === 1);
  expect(await listed(1, { labels })).toMatchObject([{ status: 'done', result: 'receipt 7', settledBy: 'lead' }]);
});

test('a held call that is rejected with its pause is a decision, and no side effect', async () => {
  const pay = payTool();
  const scope = { tool: pay.name };
  await h.client.pause(scope, { reason: 'Wrong amounts.', by: 'lead' });
  const run = await h.start(agentOf([ask(pay.name, { cents: 1 }), text('No.')], pay));
  await until(async () => (await run.waits()).length > 0);
  await h.client.unpause(scope, { by: 'boss', reject: true });
  await run.result();
  const rejection = { decision: 'reject', by: 'boss', why: 'paused', args: { cents: 1 } };
  expect(await listed(1, scope, 'decisions')).toMatchObject([rejection]);
  expect(await all(h.client.sideEffects(scope))).toEqual([]);
});

test('only runs with a matching side effect are read, with one request each, and pages leave none out', async () => {
  const [pay, mail, labels] = [payTool(), payTool(), tenant()];
  const scripts = [[asks([pay.name, { cents: 1 }], [pay.name, { cents: 2 }])], [ask(mail.name)], []];
  const agents = [...scripts, ...scripts].map((script) => agentOf([...script, text('Done.')], pay, mail));
  await Promise.all(agents.map((agent) => h.run(agent, 'Go.', { labels })));
  await until(async () => (await all(h.client.list({ labels, state: 'completed' }))).length === 6);

  const [client, filter, onProgress] = [await connect(), { labels, tool: pay.name }, jest.fn()];
  wire.reset();
  const rows = await all(client.sideEffects({ ...filter, onProgress }));
  expect(wire.calls).toEqual({ ListWorkflowExecutions: 1, GetWorkflowExecutionHistory: 2 });
  expect(onProgress).toHaveBeenLastCalledWith({ runsRead: 2, found: 4 });
  const first = await all(client.sideEffects({ ...filter, limit: 3 }));
  expect([first, await all(client.sideEffects({ ...filter, after: first[2] }))]).toEqual([rows.slice(0, 3), [rows[3]]]);
});

test('the commands print a table, JSON and CSV, with text as text, and say where retention cuts', async () => {
  const note = '=1+1\x1b[2J\nnext';
  const pay = payTool({ needsApproval: ({ cents }) => cents === 3 }, () => note);
  const run = await h.start(agentOf([...[1, 2, 3].map((cents) => ask(pay.name, { cents })), text('Done.')], pay));
  await run.decide((await pending(run))[0].id, { type: 'reject', by: 'lead', reason: note });
  await run.result();
  await listed(2, { tool: pay.name });
  const home = folder({}, { TEMPORAL_ADDRESS: rig.address });
  const which = ['--tool', pay.name, '--since', '1h'];

  const table = await home.run('effects', ...which, '--limit', '1');
  expect(table.stdout).toMatch(/^TIME .*\n.* done +\{"cents":2\} +=1\+1\\u001b\[2J next\n$/);
  const rest = await home.json('effects', ...which, '--after', /--after (\S+)/.exec(table.stderr)[1]);
  expect(rest).toMatchObject([{ args: { cents: 1 }, result: note }]);

  const csv = await home.run('decisions', '--tool', pay.name, '--since', '2000-01-01', '--csv');
  expect(csv).toMatchObject({ code: 0, stderr: expect.stringMatching(/retention is .* may be missing/) });
  expect(csv.stdout).toMatch(/^\uFEFF"time".*\r\n.*"reject","lead","'=1\+1\\u001b\[2J\nnext"/);
  expect((await home.run('effects', '--since', '1h', '--until', '2h')).code).toBe(2);
});

test('a run that cannot be read is reported, and the others are listed', async () => {
  const [pay, since] = [payTool(), new Date()];
  const agent = () => agentOf([ask(pay.name, { cents: 1 }), text('Done.')], pay);
  const large = await (await connect(workerOptions)).start(agent().name, 'x'.repeat(150_000));
  await large.result();
  const { runId } = await h.run(agent());
  const [client, filter] = [await connect({ dataConverter: blobStore(newStore()) }), { tool: pay.name, since }];

  const onGap = jest.fn();
  await until(async () => (await all(client.sideEffects({ ...filter, onGap }))).length > 0);
  onGap.mockClear();
  expect(await all(client.sideEffects({ ...filter, onGap }))).toMatchObject([{ runId }]);
  expect(onGap.mock.calls).toMatchObject([[{ type: 'unreadable', runId: large.id }]]);
  await expect(all(client.sideEffects(filter))).rejects.toThrow(`incomplete. Run "${large.id}" cannot be read`);

  const home = folder({}, { TEMPORAL_ADDRESS: rig.address, HOLDFAST_TASK_QUEUE: h.taskQueue });
  const { code, stdout, stderr } = await home.run('effects', '--tool', pay.name);
  expect([code, stdout, stderr]).toEqual([1, expect.stringContaining(runId), expect.stringContaining(large.id)]);
});
