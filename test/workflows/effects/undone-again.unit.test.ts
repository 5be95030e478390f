// A model makes a call again that a person has undone while its run was open.
import { agentTool, defineAgent } from '../../../src';
import { chosenCall } from '../../../src/protocol';
import { scriptedModel } from '../../../src/testing';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const pays = (cents) => ({ tool: 'pay', args: { cents } });
const [LOOK, HELP] = [{ tool: 'look' }, { tool: 'helper', args: { task: 'Go.' } }];
const [APPROVE, REJECT] = [{ type: 'approve' }, { type: 'reject' }];

/** The first payment is undone while `look` runs. */
async function scene({ script, helperScript = [], payOptions, decisions = [REJECT], says, isOld }) {
  const undo = jest.fn();
  const tools = [spyTool('pay', 'write', undefined, { undo, ...payOptions }), spyTool('look', 'read')];
  const agentOf = (name, steps, more = []) =>
    defineAgent({
      name,
      instructions: 'Do it.',
      model: scriptedModel([...steps, 'Done.']),
      tools: [...tools, ...more],
    });
  const agent = agentOf('agent', script, [agentTool(agentOf('helper', helperScript), { description: 'Helps.' })]);
  let first;
  async function after(name, call, output, { runId }) {
    if (name === 'holdfast.open' && isOld) delete output.policy.revision;
    if (name === 'holdfast.note' && says && call.notes[0].type === 'undo_finished') void host.receive('send', says);
    if (name !== 'holdfast.tool') return;
    if (call.tool === 'pay') first ??= chosenCall(runId, call.callId, call.action);
    if (call.tool !== 'look') return;
    const holder = first.runId === 'run' ? host : host.subAgent;
    await holder.receive('undoCalls', { requestId: 'r', calls: [first] });
  }
  const { world, host } = worldOf(agent, { after, decisions, input: { autoApprove: true } });
  await host.runToEnd();
  expect(undo).toHaveBeenCalledTimes(1);
  return { paid: tools[0].calls.length, asked: world.approvals.map(({ why, args }) => [why, args.cents]) };
}

const ASKED = [['repeat', 1]];

test.each([
  ['the run itself', { script: [pays(1), LOOK, pays(1)] }],
  ['a run that release 0.2.0 began', { script: [pays(1), LOOK, pays(1)], isOld: true }],
  ['a later sub-agent', { script: [pays(1), LOOK, HELP], helperScript: [pays(1)] }],
  ['a sub-agent that was at work', { script: [pays(1), HELP], helperScript: [LOOK, pays(1)] }],
  ['the caller of that sub-agent', { script: [pays(1), HELP, pays(1)], helperScript: [LOOK] }],
  ['the caller of the sub-agent that made it', { script: [HELP, pays(1)], helperScript: [pays(1), LOOK] }],
])('it waits for a person when it is made by %s', async (_, options) => {
  expect(await scene(options)).toEqual({ paid: 1, asked: ASKED });
});

test('it runs once a person approves, and another call of the tool needs nobody', async () => {
  const script = [pays(1), LOOK, pays(2), pays(1)];
  expect(await scene({ script, decisions: [APPROVE] })).toEqual({ paid: 3, asked: ASKED });
});

test('a call with the same key is the same action, whatever its arguments', async () => {
  const options = { script: [pays(2), LOOK, pays(1)], payOptions: { key: () => 'order', keyScope: 'run' } };
  expect(await scene(options)).toEqual({ paid: 1, asked: ASKED });
});

test('it needs no approval once a person has spoken', async () => {
  expect(await scene({ script: [pays(1), LOOK, pays(1)], says: 'Pay it again.' })).toEqual({ paid: 2, asked: [] });
});
