import fc from 'fast-check';
import { agentTool, askUser, defineAgent, sleepTool } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { play, spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const agentOf = (model, rest) => defineAgent({ name: 'agent', instructions: 'Do it.', model, ...rest });
const userTexts = ({ messages }) => messages.filter(({ role }) => role === 'user').map(({ content }) => content);
const refusals = ({ notes }) => notes.filter(({ type }) => type === 'signal_refused').map(({ because }) => because);

test('a message holds back the calls that wait for approval, and the model is told that it may ask again', async () => {
  const refund = spyTool('refund', 'write', undefined, { needsApproval: true });
  const calls = [1, 2].map((order) => ({ tool: 'refund', args: { order } }));
  const result = await play({ tools: [refund] }, [calls, 'Stopped.'], { decisions: ['Do not refund.'] });
  expect(refund.calls).toEqual([]);
  expect(result.results).toEqual([0, 1].map(() => expect.stringContaining('Make the call again')));
  expect(result.requests[1].messages.at(-1)).toMatchObject({ role: 'user', content: 'Do not refund.' });
});

test('a write in flight finishes, and the calls after it do not begin', async () => {
  const pay = spyTool('pay', 'write', () => host.receive('send', 'Stop.').then(() => 'paid'));
  const model = scriptedModel([[1, 2].map((order) => ({ tool: 'pay', args: { order } })), 'Stopped.']);
  const { host } = worldOf(agentOf(model, { tools: [pay] }));
  await host.runToEnd();
  expect(pay.calls).toEqual([{ order: 1 }]);
  const told = model.requests[1].messages.filter(({ role }) => role !== 'assistant');
  expect(told.map(({ content }) => content)).toEqual(['Go.', 'paid', expect.stringContaining('did not run'), 'Stop.']);
});

test('a message reaches a sub-agent that waits for approval, and then its caller', async () => {
  const refund = spyTool('refund', 'write', undefined, { needsApproval: true });
  const clerk = defineAgent({ name: 'clerk', instructions: 'Help.', model: scriptedModel([]), tools: [refund] });
  const { requests } = await play(
    { tools: [agentTool(clerk, { description: 'Helps.' })] },
    [{ tool: 'clerk', args: { task: 'Refund.' } }, { tool: 'refund' }, 'I did not.', 'Stopped.'],
    { decisions: ['Do not refund.'] },
  );
  expect(refund.calls).toEqual([]);
  expect(requests.slice(2).map(userTexts)).toEqual([
    ['Refund.', 'Do not refund.'],
    ['Go.', 'Do not refund.'],
  ]);
});

test.each([10, 63_990])(
  'a sub-agent is told of the files of a message of %i bytes, and its caller gets them',
  async (length) => {
    const file = { name: 'a.txt', mediaType: 'text/plain', kind: 'text', size: 5, tokens: 2, data: btoa('Hello') };
    const look = spyTool('look', 'read', () => host.receive('send', { text: 'x'.repeat(length), files: [file] }));
    const model = scriptedModel([{ tool: 'clerk', args: { task: 'Look.' } }, { tool: 'look' }, 'Seen.', 'Done.']);
    const clerk = agentOf(model, { name: 'clerk', tools: [look] });
    const { host } = worldOf(agentOf(model, { tools: [agentTool(clerk, { description: 'Helps.' })] }));
    await host.runToEnd();
    expect(userTexts(model.requests[2]).at(-1)).toContain('"a.txt" (text/plain) was left out');
    expect(model.requests[3].messages.filter(({ role }) => role !== 'assistant').slice(1)).toMatchObject([
      { content: expect.stringContaining('It was not given their files.') },
      { content: expect.stringContaining('Hello') },
    ]);
  },
);

test.each([
  ['blank', ' ', 'malformed'],
  ['no text', { text: 5 }, 'malformed'],
  ['given a misspelt id', { text: 'Hi.', ID: 'a' }, 'malformed'],
  ['too large', 'x'.repeat(64_001), 'too_large'],
])('a message that is %s is refused', async (_, message, because) => {
  const model = scriptedModel(['Done.']);
  const { world, host } = worldOf(agentOf(model));
  await host.receive('send', message);
  await host.runToEnd();
  expect(refusals(world)).toEqual([because]);
  expect(userTexts(model.requests[0])).toEqual(['Go.']);
});

test('a message past the backlog is refused, and is accepted when it is sent again later', async () => {
  const model = scriptedModel([{ tool: 'look' }, 'Done.']);
  const look = spyTool('look', 'read', () => host.receive('send', { text: '100', id: '100' }));
  const { world, host } = worldOf(agentOf(model, { tools: [look] }));
  const texts = Array.from({ length: 101 }, (_, index) => String(index));
  for (const text of texts) await host.receive('send', { text, id: text });
  await host.runToEnd();
  expect(refusals(world)).toEqual(['backlog']);
  expect(userTexts(model.requests[1]).join('\n').match(/\d+/g)).toEqual(texts);
});

describe('under any race with an ending', () => {
  const reply = fc.constantFrom(
    'Done.',
    { tool: 'pay' },
    { tool: 'refund' },
    { tool: 'ask_user', args: { question: 'Which?' } },
    { tool: 'sleep', args: { duration: '1d' } },
    [{ tool: 'pay' }, { tool: 'ask_user', args: { question: 'Sure?' } }, { tool: 'pay' }],
  );
  const scene = fc.record({
    // A script that runs out fails the run.
    replies: fc.array(reply, { minLength: 1, maxLength: 6, size: 'max' }),
    /** Each is sent when that many activities have returned. */
    sends: fc.array(fc.record({ at: fc.nat(14), id: fc.nat(5) }), { minLength: 1, maxLength: 6, size: 'max' }),
    modelCalls: fc.integer({ min: 2, max: 9 }),
    cancelAt: fc.option(fc.nat(14), { freq: 2 }),
    faults: fc.array(fc.constant({ type: 'lost_worker' }), { maxLength: 2 }),
  });
  const seen = { completed: 0, stopped: 0, failed: 0, cancelled: 0, duplicate: 0, ended: 0 };
  const marksIn = (messages) => messages.flatMap(({ content }) => content.match(/<m\d>/g) ?? []);

  async function holds({ replies, sends, modelCalls, cancelAt, faults }) {
    const model = scriptedModel(replies);
    const tools = [
      spyTool('pay', 'write', undefined, { undo() {}, repeatable: true }),
      spyTool('refund', 'write', undefined, { needsApproval: true }),
      askUser(),
      sleepTool(),
    ];
    const handlers = [];
    const sent = [];
    let activities = 0;
    const { world, host } = worldOf(agentOf(model, { tools, limits: { modelCalls } }), {
      faults,
      input: { thread: 'chat' },
      after() {
        const now = activities++;
        if (now === cancelAt) world.cancelled = true;
        for (const { id } of sends.filter(({ at }) => at === now)) {
          sent.push(`<m${id}>`);
          handlers.push(host.receive('send', { text: `<m${id}>`, id: String(id) }));
        }
      },
    });
    let left;
    host.leaveThread = async (_, leave) => void (left = leave.memory?.messages ?? leave.said);
    const { ending } = await host.runToEnd();
    for (const handler of handlers) await handler;

    const accepted = world.notes.filter(({ type }) => type === 'message').map(({ text }) => text);
    expect(accepted.length + refusals(world).length).toBe(sent.length);
    expect(accepted).toEqual([...new Set(sent)].slice(0, accepted.length));
    expect(marksIn(left)).toEqual(accepted);
    if (ending.status === 'completed') expect(marksIn(model.requests.at(-1).messages)).toEqual(accepted);
    for (const kind of [ending.status, ...refusals(world)]) seen[kind]++;
  }

  test('each accepted message is heard once and in order, and every other is refused', async () => {
    await fc.assert(fc.asyncProperty(scene, holds), { seed: 1313, numRuns: 300 });
    expect(Object.entries(seen).filter(([, count]) => count < 10)).toEqual([]);
  });
});
