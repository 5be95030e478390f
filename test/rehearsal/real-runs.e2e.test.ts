// Rehearsals of runs that a real worker has made.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { z } from 'zod';
import { defineAgent, defineTool, ToolError, workspaceTools } from '../../src';
import { rehearse, scriptedModel } from '../../src/testing';
import { useCli } from '../support/cli';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();
const folder = useCli();
const recordedReplies = true;

test("middleware's refusal is told from the tool's own, so a looser rule is a change", async () => {
  const log = { name: 'log', wrapToolCall: (_, next) => next() };
  const cap = (max: number) => ({
    name: 'cap',
    wrapToolCall: ({ args }, next) =>
      args.cents > max ? Promise.reject(new ToolError('permission_denied', 'No.')) : next(),
  });
  const agent = h.agent({
    model: h.model([ask('pay', { cents: 5 }), ask('pay', { cents: 900 }), text('Done.')]),
    tools: [spyTool('pay', 'write', () => Promise.reject(new ToolError('permission_denied', 'No.')))],
    middleware: [log, cap(100)],
  });
  const run = await h.start(agent);
  await run.result();
  const recording = await run.recording();
  expect(recording.steps.flatMap(({ calls }) => calls.map(({ middleware }) => middleware))).toEqual([undefined, 'cap']);
  const problemsWith = async (...middleware) =>
    (await rehearse(defineAgent({ ...agent.definition, middleware }), [recording], { recordedReplies })).problems;
  expect(await problemsWith(log, cap(100))).toEqual([]);
  expect(await problemsWith(log)).toEqual([`${run.id}: added pay {"cents":900}`]);
  expect(await problemsWith(log, cap(1_000))).toEqual([`${run.id}: added pay {"cents":900}`]);
});

test('workspace tools rehearse as unchanged, also an edit that was sure to fail, and touch no file', async () => {
  const { dir, read } = folder({ 'a.txt': 'one' });
  const edit = (old: string) => ({ tool: 'edit_file', args: { path: 'a.txt', old_text: old, new_text: 'two' } });
  const calls = [{ tool: 'read_file', args: { path: 'a.txt' } }, edit('none'), edit('two'), edit('one')];
  const agent = h.agent({
    model: h.model([...calls.map(({ tool, args }) => ask(tool, args)), text('Done.')]),
    tools: workspaceTools({ root: dir, sandbox: false }),
  });
  const run = await h.start(agent);
  await run.decide((await pending(run))[0].id, { type: 'approve' });
  await run.result();
  const recordings = [await run.recording()];
  expect(read('a.txt')).toBe('two');
  fs.rmSync(path.join(dir, '.holdfast'), { recursive: true, force: true });
  fs.writeFileSync(path.join(dir, 'a.txt'), 'one');

  for (const options of [{ recordedReplies }, { model: scriptedModel([...calls, 'Done.']) }])
    expect((await rehearse(agent, recordings, options)).problems).toEqual([]);
  const unasked = workspaceTools({ root: dir, sandbox: false, needsApproval: false });
  const writes = [
    { tool: 'write_file', args: { path: 'b.txt', content: 'b' } },
    { tool: 'run_shell', args: { command: 'touch c.txt' } },
    { tool: 'run_python', args: { code: 'open("d.txt", "w")' } },
  ];
  const options = { model: scriptedModel([writes]), liveReads: true };
  const { cases } = await rehearse(defineAgent({ ...agent.definition, tools: unasked }), recordings, options);
  expect(cases[0]!.added).toEqual(writes);
  expect([fs.readdirSync(dir), read('a.txt')]).toEqual([['a.txt'], 'one']);
});

test('a lower quota or a new key is a change for runs together, and what a run undid does not count', async () => {
  const by = randomUUID();
  const quota = (max: number) => ({ quota: { by: () => by, max, per: '1h' } });
  const pay = (rules: object) =>
    defineTool({ name: 'pay', description: 'Pay.', input: z.object({}), run: () => 'paid', undo: () => {}, ...rules });
  const agent = h.agent({
    model: h.model(({ messages }) => (messages.at(-1).role === 'tool' ? text('Done.') : ask('pay', {}))),
    tools: [pay(quota(2))],
    onFailure: 'undo',
  });
  const recordings = [];
  for (const options of [{ limits: { modelCalls: 1 }, onLimit: 'fail' }, {}, {}]) {
    const run = await h.start(agent, 'Go.', options);
    await run.result().catch(() => {});
    recordings.push(await run.recording());
  }
  const [first, second, third] = recordings.map(({ steps }) => steps[0].calls[0]);
  expect([first.undone, second.undone, second.at < third.at]).toEqual([true, undefined, true]);
  const last = recordings[2].runId;
  const problemsWith = async (rules: object, cases = recordings.toReversed()) =>
    (await rehearse(defineAgent({ ...agent.definition, tools: [pay(rules)] }), cases, { recordedReplies })).problems;
  expect(await problemsWith(quota(2))).toEqual([]);
  expect(await problemsWith(quota(1))).toEqual([`${last}: pay needs 1 more approval`]);
  expect(await problemsWith({ key: () => by, keyScope: 'global' })).toEqual([`${last}: dropped pay {}`]);
  // The digests of the real run are those of today's rule, so the counter's own answer stands.
  expect(await problemsWith(quota(2), [...recordings, { ...recordings[2], runId: 'again' }])).toEqual([]);
});

describe('the command', () => {
  const agentsFile = (name: string, model: string) => `
    import { appendFileSync } from 'node:fs';
    import { defineAgent, defineTool, openai } from 'holdfast';
    import { z } from 'zod';
    const tool = (name, effect) => defineTool({
      name, effect, description: name, input: z.object({ id: z.string() }),
      run: () => (appendFileSync('ran.txt', name), 'live'),
    });
    export default defineAgent({
      name: '${name}',
      instructions: 'Help.',
      model: openai('${model}', { baseURL: '${h.models.url}', apiKey: '' }),
      tools: [tool('look', 'read'), tool('pay', 'write')],
    });`;

  test('takes runs by --since, and runs an unrecorded read only with --live-reads', async () => {
    const replies = [ask('look', { id: 'new' }), ask('pay', { id: '1' }), text('Done.')];
    const agent = h.agent({ model: h.model(replies.slice(1)), tools: [spyTool('pay', 'write')] });
    await h.run(agent);
    const model = h.models.add(({ messages }) => replies[messages.filter(({ role }) => role === 'tool').length]);
    const cli = folder({ 'agents.ts': agentsFile(agent.name, model.name) }, { TEMPORAL_ADDRESS: h.address });
    const command = ['rehearse', '--since', '1h', '--agent', agent.name];
    await until(async () => !(await h.client.list({ agent: agent.name })[Symbol.asyncIterator]().next()).done);

    const without = await cli.run(...command);
    expect([without.code, without.stdout]).toEqual([1, expect.stringContaining('0 same, 0 changed, 1 inconclusive')]);
    expect(cli.has('ran.txt')).toBe(false);
    const live = await cli.run(...command, '--live-reads');
    expect([live.code, live.stdout]).toEqual([0, expect.stringContaining('read live: look {"id":"new"}')]);
    expect(cli.read('ran.txt')).toBe('look');
  });

  test('stops asking a model with no price after 1,000 calls, and refuses --max-cost for it', async () => {
    const agent = h.agent({ model: h.model([text('Done.')]) });
    const id = randomUUID();
    await h.run(agent, 'Go.', { id });
    const model = h.models.add([text('Done.')]);
    const cli = folder({ 'agents.ts': agentsFile(agent.name, model.name) }, { TEMPORAL_ADDRESS: h.address });
    const limited = await cli.run('rehearse', id, '--max-cost', '1');
    expect([limited.code === 0, limited.stderr, model.requests]).toEqual([false, expect.stringContaining('price'), []]);
    const { code, stdout } = await cli.run('rehearse', id, '--times', '1100');
    expect([code, stdout]).toEqual([1, expect.stringContaining('has no price')]);
    expect(model.requests.length).toBeGreaterThanOrEqual(1_000);
    expect(model.requests.length).toBeLessThan(1_004);
  }, 60_000);
});
