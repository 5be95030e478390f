// Rehearsals of runs that a real worker has made.
import { defineAgent, ToolError } from '../../src';
import { rehearse } from '../../src/testing';
import { spyTool, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();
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
