import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { z } from 'zod';
import { agentTool, askUser, waitForEvent, withFiles } from '../../src';
import { readRecordings } from '../../src/testing';
import { useCli } from '../support/cli';
import { base64, png } from '../support/files';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const blobStore = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-blobs-'));
afterAll(() => fs.rmSync(blobStore, { recursive: true }));
const h = useHarness({ blobStore });
const folder = useCli();
const cliWith = (files = {}) => folder(files, { TEMPORAL_ADDRESS: h.address, HOLDFAST_BLOB_STORE: blobStore });
const waitsFor = (run, type: string) => until(async () => (await run.waits()).some((wait) => wait.type === type));

test('a recording has what the run was given, what it did, and what people said', async () => {
  const [photo, receipt, long] = [png('photo.png'), png('receipt.png'), 'x'.repeat(20_000)];
  const helper = h.agent({
    model: h.model([ask('note', { n: 1 }), text('Noted.')]),
    tools: [spyTool('note', 'write')],
  });
  const agent = h.agent({
    model: h.model([
      text('Hello.'),
      ask('look'),
      ask('ask', { question: 'Which order?' }),
      ask('pay', { cents: 900 }),
      ask('pay', { cents: 7 }),
      ask('shipped'),
      ask('helper', { task: 'Note it.' }),
      text('Done.'),
      text('Later.'),
    ]),
    tools: [
      spyTool('look', 'read', () => withFiles(long, [receipt])),
      askUser({ name: 'ask' }),
      spyTool('pay', 'write', () => 'paid', {
        needsApproval: true,
        quota: { by: () => 'all', amount: ({ cents }) => cents, max: 1e9, per: '1h' },
      }),
      waitForEvent({ name: 'shipped', description: 'Waits.', input: z.object({}), event: () => 'shipped' }),
      agentTool(helper, { name: 'helper', description: 'Helps.' }),
    ],
  });
  const given = { thread: randomUUID(), labels: { tenant: 'acme' } };
  await h.run(agent, 'Hi.', given);
  const options = { limits: { modelCalls: 30 } };
  const run = await h.start(agent, 'Refund me.', { ...given, ...options, context: { user: 'u1' }, files: [photo] });
  await waitsFor(run, 'question');
  await run.send('Order 4.', { by: 'u1' });
  await run.decide((await pending(run))[0].id, { type: 'edit', args: { cents: 500 }, by: 'lead', reason: 'Half.' });
  await run.decide((await pending(run))[0].id, { type: 'reject', by: 'lead', reason: 'Enough.' });
  await waitsFor(run, 'event');
  await run.emit('shipped', { by: 'post' });
  const { usage } = await run.result();
  await h.run(agent, 'More.', given);

  const recording = await run.recording();
  expect(recording.incomplete).toBeUndefined();
  expect(recording).toMatchObject({
    ...given,
    options,
    usage,
    input: 'Refund me.',
    context: { user: 'u1' },
    files: [{ name: 'photo.png', data: base64(photo) }],
    earlier: [
      { role: 'user', content: 'Hi.' },
      { role: 'assistant', content: 'Hello.' },
    ],
    ending: { status: 'completed', output: 'Done.' },
  });
  expect(recording.steps).toMatchObject([
    { calls: [{ effect: 'read', outcome: 'done', result: long, files: [{ data: base64(receipt) }] }] },
    {
      calls: [{ result: 'Order 4.', wait: { type: 'question', question: 'Which order?', outcome: 'over' } }],
      then: [{ type: 'answer', text: 'Order 4.', by: 'u1', during: 0 }],
    },
    {
      calls: [
        {
          effect: 'write',
          args: { cents: 500 },
          askedArgs: { cents: 900 },
          amount: 500,
          approvals: [{ why: 'policy', decision: 'edit', args: { cents: 500 }, by: 'lead', reason: 'Half.' }],
        },
      ],
    },
    { calls: [{ outcome: 'not_run', amount: 7, approvals: [{ decision: 'reject', reason: 'Enough.' }] }] },
    { then: [{ type: 'event', event: 'shipped', payload: { by: 'post' }, during: 0 }] },
    { calls: [{ via: 'agent', subAgent: { input: 'Note it.', steps: [{ calls: [{ tool: 'note' }] }, {}] } }] },
    { reply: { text: 'Done.' }, calls: [] },
  ]);

  const cli = cliWith();
  const { code, stderr } = await cli.run('export', run.id, '--out', 'cases');
  expect([code, stderr]).toEqual([0, expect.stringContaining("customers' data")]);
  const [name] = fs.readdirSync(path.join(cli.dir, 'cases'));
  expect(fs.statSync(path.join(cli.dir, 'cases', name!)).mode & 0o777).toBe(0o600);
  expect(readRecordings(path.join(cli.dir, 'cases'))).toEqual([recording]);
  expect((await cli.run('export', `${run.id}/6.1`, '--out', 'cases')).stderr).toContain(`Name ${run.id}.`);
  const listed = await until(async () => {
    const { exported } = await cli.json('export', '--label', 'tenant=acme', '--agent', agent.name, '--out', 'all');
    return exported.length === 3 && exported;
  });
  expect(listed[1].runId).toBe(run.id);
  expect((await cli.run('export', '--agent', helper.name, '--out', 'all')).stderr).toContain('No run matches');
});

test('a message that came while the model wrote belongs to that reply', async () => {
  const id = randomUUID();
  const model = h.model(async (_, index: number) => {
    if (index > 0) return text('Stopped.');
    await h.client.get(id).send('Stop.');
    return ask('pay');
  });
  await h.run(h.agent({ model, tools: [spyTool('pay', 'write')] }), 'Pay.', { id });
  expect((await h.client.get(id).recording()).steps).toMatchObject([
    { calls: [{ outcome: 'not_run' }], then: [{ type: 'message', text: 'Stop.', during: 'reply' }] },
    { reply: { text: 'Stopped.' } },
  ]);
});

test('a call that a pause has held is one call', async () => {
  const tool = `held_${randomUUID().slice(0, 8)}`;
  const agent = h.agent({ model: h.model([ask(tool), text('Done.')]), tools: [spyTool(tool, 'write')] });
  await h.client.pause({ tool });
  const run = await h.start(agent);
  await waitsFor(run, 'paused');
  expect(await run.recording()).toMatchObject({
    incomplete: 'The run is still open.',
    steps: [{ calls: [{ outcome: 'open' }] }],
  });
  await h.client.unpause({ tool });
  await run.result();
  expect((await run.recording()).steps).toMatchObject([{ calls: [{ outcome: 'done', result: 'ok' }] }, {}]);
});

test('a run that replaced a message began with the conversation before it', async () => {
  const script = [text('A.'), ask('pay'), text('B.'), text('C.')];
  const agent = h.agent({ model: h.model(script), tools: [spyTool('pay', 'write')] });
  const thread = randomUUID();
  await h.run(agent, 'One.', { thread });
  const { runId } = await h.run(agent, 'Two.', { thread });
  const run = await h.start(agent, 'Three.', { thread, replaces: { run: runId } });
  await run.result();
  const { earlier } = await run.recording();
  expect(earlier.map(({ content }) => content)).toEqual(['One.', 'A.', expect.stringContaining('still stand')]);
});

test('a lost file makes the recording incomplete, and a redaction cannot hide that', async () => {
  const run = await h.start(h.agent({ model: h.model([text('Seen.')]) }), 'Look.', { files: [png('lost.png')] });
  await run.result();
  for await (const event of run.events())
    if (event.type === 'start') fs.rmSync(path.join(blobStore, 'default', event.files[0].blob));
  expect((await run.recording()).incomplete).toContain('lost.png');

  const cli = cliWith({ 'redact.ts': 'export default ({ incomplete, ...rest }: any) => rest;' });
  expect((await cli.run('export', run.id, '--out', 'cases', '--redact', 'redact.ts')).stderr).toContain('lost.png');
  expect(readRecordings(path.join(cli.dir, 'cases'))[0]!.incomplete).toBeDefined();
});

test('only what the redaction returned is written, and nothing of a run for which it failed', async () => {
  const agent = h.agent({ model: h.model([text('Ok.'), text('Ok.'), text('Ok.'), text('Ok.')]) });
  const ids: string[] = [];
  for (const input of ['secret', 'throw', 'break', 'foreign'])
    ids.push((await h.run(agent, input, { id: `${input}-${randomUUID()}` })).runId);
  const cli = cliWith({
    'cases/foreign.json': '{ "name": "mine" }',
    'redact.mjs': `export default async (run) => {
      if (run.input === 'throw') throw new Error('No way.');
      if (run.input === 'foreign') return { ...run, runId: 'foreign' };
      return run.input === 'break' ? { ...run, steps: 3 } : { ...run, runId: 'one', input: 'hidden' };
    };`,
  });
  const { code, stderr } = await cli.run('export', ...ids, 'no-such-run', '--out', 'cases', '--redact', 'redact.mjs');
  expect(code).toBe(1);
  for (const cause of ['redact.mjs failed: No way.', 'damaged: steps', 'Only a recording is replaced', 'no-such-run'])
    expect(stderr).toContain(cause);
  expect(fs.readdirSync(path.join(cli.dir, 'cases'))).toEqual(['foreign.json', 'one.json']);
  expect(cli.read('cases/foreign.json')).toContain('mine');
  expect(cli.read('cases/one.json')).not.toContain('secret');
});
