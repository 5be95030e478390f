// Rehearsals of runs that a real worker has made.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { defineAgent, ToolError, workspaceTools } from '../../src';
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
