import { z } from 'zod';
import { agentTool, askUser, defineAgent, sleepTool, waitForEvent } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { play } from '../../support/play';
import { worldOf } from '../../support/world';

const payment = waitForEvent({
  name: 'payment',
  description: 'Waits for a payment.',
  input: z.object({ id: z.string() }),
  event: ({ id }) => `paid:${id}`,
  payload: z.object({ cents: z.int() }),
});
const tools = [askUser(), sleepTool({ max: '10d' }), payment];
const ASK = { tool: 'ask_user', args: { question: 'Which order?' } };
const SLEEP = { tool: 'sleep', args: { duration: '3d' } };
const PAYMENT = { tool: 'payment', args: { id: '9' } };
const asPart = (text) => expect.stringContaining(text);
const paid = (cents, id) => ({ event: 'paid:9', payload: { cents }, id });

test('the next message answers a question, which is no approval', async () => {
  expect(await play({ tools }, [ASK, 'Done.'], { answers: ['4711'] })).toMatchObject({
    results: ['4711'],
    approvals: [],
    waits: [{ type: 'question', question: 'Which order?' }],
  });
});

test.each([
  [ASK, /an answer .* timed out/],
  [PAYMENT, /"paid:9" .* timed out/],
  [SLEEP, /^Slept/],
])('the model is told when %j has waited to its end, which is no working time', async (call, told) => {
  expect(await play({ tools, limits: { duration: '1m' } }, [call, 'Done.'])).toMatchObject({
    status: 'completed',
    results: [expect.stringMatching(told)],
  });
});

test.each([
  ['11d', 'The longest sleep is 10 days.'],
  ['tomorrow', 'A duration is a number and one unit'],
  ['-1h', 'A duration is a number and one unit'],
])('a sleep of %s is refused', async (duration, told) => {
  const result = await play({ tools }, [{ tool: 'sleep', args: { duration } }, 'Done.']);
  expect(result).toMatchObject({ waits: [], results: [expect.stringContaining(told)] });
});

test('early events are taken in order, past a payload that does not fit, and one id counts once', async () => {
  const events = [paid('much'), paid(1, 'a'), paid(1, 'a'), paid(2, 'b')];
  const { results } = await play({ tools }, [PAYMENT, PAYMENT, PAYMENT, 'Done.'], { events });
  expect(results).toEqual(['{"cents":1}', '{"cents":2}', 'timed out'].map(asPart));
});

test('a sub-agent asks and waits, and an event that it took is gone for its caller', async () => {
  const clerk = defineAgent({ name: 'clerk', instructions: 'Help.', model: scriptedModel([]), tools });
  const { requests, results } = await play(
    { tools: [payment, agentTool(clerk, { description: 'Helps.' })] },
    [{ tool: 'clerk', args: { task: 'Collect.' } }, ASK, PAYMENT, 'Paid.', PAYMENT, 'Done.'],
    { answers: ['4711'], events: [paid(7)] },
  );
  const ofClerk = requests[3].messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  expect(ofClerk).toEqual(['4711', asPart('{"cents":7}')]);
  expect(results.at(-1)).toContain('timed out');
});

/** Does `act` as the wait begins. */
async function during(call, act, input) {
  const model = scriptedModel(call ? [call, 'Done.'] : ['Done.']);
  const { world, host } = worldOf(defineAgent({ name: 'agent', instructions: 'Do it.', model, tools }), {
    input,
    after: (_, { notes }) => void (notes?.[0].type === 'wait' && act(host, world)),
  });
  const { ending } = await host.runToEnd();
  const outcome = world.notes.find(({ type }) => type === 'wait_ended').outcome;
  return { status: ending.status, outcome, skippedMs: world.skippedMs, messages: model.requests.at(-1)?.messages };
}

test.each([
  [SLEEP, 'the time'],
  [PAYMENT, 'the event "paid:9"'],
])('a message wakes %j, and the model is told what it waited for', async (call, wanted) => {
  const { messages, ...rest } = await during(call, (host) => host.receive('send', 'Wake up.'));
  expect(rest).toEqual({ status: 'completed', outcome: 'woken', skippedMs: 0 });
  expect(messages.find(({ role }) => role === 'tool').content).toContain(wanted);
  expect(messages.at(-1)).toMatchObject({ role: 'user', content: 'Wake up.' });
});

test.each([[ASK], [SLEEP], [PAYMENT], [undefined, { delay: '3d' }]])(
  'a cancel ends the wait of %j',
  async (call, input = undefined) => {
    const result = await during(call, (_, world) => (world.cancelled = true), input);
    expect(result).toMatchObject({ status: 'cancelled', outcome: 'dropped', skippedMs: 0 });
  },
);

test('a delay passes before the first request, and is no working time', async () => {
  const result = await during(undefined, () => {}, { delay: '3d', limits: { duration: '1m' } });
  expect(result).toMatchObject({ status: 'completed', outcome: 'over' });
  expect(result.skippedMs / 86_400_000).toBeCloseTo(3);
});

test('a run starts from earlier messages', async () => {
  const messages = [
    { role: 'user', content: 'I am order 7.' },
    { role: 'assistant', content: 'Noted.' },
  ];
  const { requests } = await play({}, ['Done.'], { messages });
  expect(requests[0].messages).toMatchObject([...messages, { content: 'Go.' }]);
});
