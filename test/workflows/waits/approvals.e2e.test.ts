// Approvals on a real server. The rules for edits and keys are in effects.test.ts.
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { startServer } from '../../../dist/embedded';
import { useFleet } from '../../support/fleet';
import { eventsOf, pending, spyTool, until, useHarness } from '../../support/harness';
import { ask, asks, text, toolResults } from '../../support/model-server';

const h = useHarness();
const fleet = useFleet();
const gated = () => spyTool('pay', 'write', () => 'paid', { needsApproval: true });
const signal = (run, ...flags) =>
  promisify(execFile)(process.env.TEST_TEMPORAL_PATH, [
    ...['workflow', 'signal', '--address', h.address, '--workflow-id', run.id, '--name', 'decide'],
    ...flags,
  ]);

test('the plain temporal command approves, and wrong or repeated signals change nothing', async () => {
  const pay = gated();
  const model = h.model([asks(['pay', { cents: 1 }], ['pay', { cents: 2 }]), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [pay] }));
  const [first, second] = await pending(run, 2);
  const send = (decision) => signal(run, '--input', JSON.stringify(decision));

  await signal(run);
  await send('approve');
  await signal(run, '--input', 'junk', '--input-meta', 'encoding=binary/junk');
  await send({ approvalId: first.id, type: 'yes' });
  await send({ approvalId: 'nobody', type: 'approve' });
  await send({ approvalId: first.id, type: 'happened', result: 'x' });
  await send({ approvalId: first.id, type: 'approve', by: 'ops', reason: 'Checked.' });
  await send({ approvalId: first.id, type: 'reject' });
  await send({ approvalId: second.id, type: 'reject', reason: 'Once is enough.' });

  expect((await run.result()).output).toBe('Done.');
  expect(pay.calls).toEqual([{ cents: 1 }]);
  expect(toolResults(model.seen.requests[1])).toEqual(['paid', expect.stringContaining('Once is enough.')]);
  expect((await eventsOf(run, 'decision_ignored')).map(({ because }) => because)).toEqual([
    ...Array(4).fill('malformed'),
    'not_pending',
    'not_allowed',
    'not_pending',
  ]);
  expect((await eventsOf(run, 'decision'))[0]).toMatchObject({
    decision: { type: 'approve', by: 'ops', reason: 'Checked.' },
    at: expect.stringMatching(/^\d{4}-/),
  });
});

test('an approval that nobody answers ends as a rejection', async () => {
  const pay = gated();
  const model = h.model([ask('pay'), text('Not paid.')]);
  expect((await h.run(h.agent({ model, tools: [pay], approvalTimeout: 300 }))).output).toBe('Not paid.');
  expect(pay.calls).toEqual([]);
  expect(toolResults(model.seen.requests[1])[0]).toMatch(/^Error \(rejected\): Nobody approved/);
});

test('a rejection holds although the doubt that caused the question is settled first', async () => {
  const pay = spyTool('pay', 'write', () => new Promise(() => {}), { timeout: '2s' });
  const model = h.model([ask('pay', { n: 1 }), asks(['pay', { n: 2 }], ['pay', { n: 3 }]), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [pay] }));
  const [second, third] = await pending(run, 2);
  await run.decide(third.id, { type: 'reject' });
  await run.decide(second.id, { type: 'happened', result: 'receipt 7' });
  await run.result();
  expect(pay.calls).toEqual([{ n: 1 }]);
});

test('an approval expires while the run is busy with an earlier call', async () => {
  let release;
  const [pay, slow] = [gated(), spyTool('slow', 'write', () => new Promise((resolve) => (release = resolve)))];
  const model = h.model([asks(['slow'], ['pay']), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [slow, pay], approvalTimeout: 300 }));
  const { approvalId } = await until(async () => release && (await eventsOf(run, 'decision'))[0]);
  await signal(run, '--input', JSON.stringify({ approvalId, type: 'approve' }));
  release();
  await run.result();
  expect([pay.calls, (await eventsOf(run, 'decision_ignored'))[0].because]).toEqual([[], 'not_pending']);
});

test('hundreds of approvals with a large context are all notified', async () => {
  const told = new Set();
  const model = h.model([asks(...Array.from({ length: 300 }, (_, n) => ['pay', { n }]))]);
  const agent = h.agent({ model, tools: [gated()], onApproval: ({ id }) => told.add(id) });
  const run = await h.start(agent, 'Go.', { context: { blob: 'x'.repeat(15_000) } });
  await until(() => told.size === 300);
  expect((await run.describe()).state).toBe('waiting');
  await h.client.temporal.workflow.getHandle(run.id).terminate();
});

test("junk in the run's other signals, and a decision of any depth, do no harm", async () => {
  const run = await h.start(h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [gated()] }));
  const [{ id }] = await pending(run);
  const junk = ['--input', 'junk', '--input-meta', 'encoding=binary/junk'];
  for (const name of ['undoOnCancel', 'turn']) await signal(run, '--name', name, ...junk);
  await signal(run, '--name', 'handBack');
  await signal(run, '--input', `{"approvalId":"${id}","type":"edit","args":${'['.repeat(9_000)}${']'.repeat(9_000)}}`);
  await run.decide(id, { type: 'approve' });
  expect((await run.result()).output).toBe('Done.');
  expect(await eventsOf(run, 'decision_ignored')).toMatchObject([{ message: expect.stringContaining('nested') }]);
});

test('onApproval is retried, and an approval can be answered while it still fails', async () => {
  const told = [];
  const onApproval = (approval, { context }) => {
    told.push([approval.id, context.tenant]);
    throw new Error('The chat is down.');
  };
  const agent = h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [gated()], onApproval });
  const run = await h.start(agent, 'Go.', { context: { tenant: 'acme' } });
  await until(() => told.length >= 2);
  const [{ id }] = await pending(run);
  await run.decide(id, { type: 'approve' });
  expect((await run.result()).output).toBe('Done.');
  expect(told.slice(0, 2)).toEqual([
    [id, 'acme'],
    [id, 'acme'],
  ]);
});

test('the Temporal UI is told the task, each call and the signal to send, all as text', async () => {
  const model = h.model([ask('pay', { note: '`[x](http://127.0.0.1)\n# Big' })]);
  const agent = h.agent({ model, tools: [gated()] });
  const run = await h.start(agent, '**Pay** <b>now</b>');
  const [{ id }] = await pending(run);
  const handle = h.client.temporal.workflow.getHandle(run.id);

  const description = await handle.describe();
  expect(await description.staticSummary()).toBe(`\`${agent.name}: **Pay** <b>now</b>\``);
  expect(description.searchAttributes).toMatchObject({ HoldfastAgent: [agent.name], HoldfastState: ['waiting'] });
  const { currentDetails } = await handle.query('__temporal_workflow_metadata');
  expect(currentDetails).toContain(`\`{"approvalId":"${id}","type":"approve","by":"YOUR NAME"}\``);
  expect(currentDetails).toContain('Model calls: 1.');
  expect(currentDetails.replace(/`[^`\n]*`/g, '')).not.toMatch(/Big|127\.0|<b>/);

  await run.decide(id, { type: 'approve' });
  await until(async () => (await run.approvals()).some((next) => next.id !== id));
  await run.cancel();
  const summaries = (await handle.fetchHistory()).events
    .filter((event) => event.activityTaskScheduledEventAttributes)
    .map(({ userMetadata }) => JSON.parse(Buffer.from(userMetadata.summary.data)));
  expect(summaries.slice(0, 2)).toEqual([`\`${model.name}\``, expect.stringMatching(/^`pay \{"note":[^`\n]*`$/)]);
});

test('a wait and a decision outlast worker and server, in a namespace with no set-up', async () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-restart-'));
  const settings = { executable: process.env.TEST_TEMPORAL_PATH, dbFile: path.join(folder, 'temporal.db') };
  let server = await startServer(settings);
  try {
    const source = `export default agent([tool('pay', { needsApproval: true })]);`;
    const f = await fleet(source, [ask('pay'), text('Done.')], server.address);
    await f.client.temporal.connection.operatorService.removeSearchAttributes({
      namespace: 'default',
      searchAttributes: ['HoldfastAgent', 'HoldfastState'],
    });
    const [first, run] = await Promise.all([f.worker(), f.start()]);
    await pending(run);
    await first.kill('SIGKILL');

    const [approval] = await until(() => f.client.approvals().then((all) => all.length > 0 && all));
    expect(await run.decide(approval.id, { type: 'approve' })).toBe('queued');
    await server.stop();
    server = await startServer({ ...settings, port: Number(server.address.split(':')[1]) });
    const second = await f.worker();

    expect((await run.result()).output).toBe('Done.');
    expect(f.ledger()).toEqual(['pay']);
    expect(
      (await f.client.temporal.workflow.getHandle(run.id).describe()).searchAttributes.HoldfastState,
    ).toBeUndefined();
    await second.kill('SIGKILL');
  } finally {
    await server.stop();
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
});
