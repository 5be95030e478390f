import fs from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { noopMetricMeter } from '@temporalio/common';
import { defineAgent, ModelError } from '../../../src';
import { createActivities } from '../../../src/activities';
import { Agents } from '../../../src/activities/agents';
import { scriptedModel } from '../../../src/testing';

const page = fs.readFileSync(join(__dirname, '../../../docs/tools.md'), 'utf8');
const [, example] = /## Redact a reply[^]*?```ts\n([^]*?)```/.exec(page);
const documented = {};
new Function('exports', ts.transpile(example, { module: 'commonjs', target: 'es2022' }))(documented);
const { hideCards } = documented;

/** One model call whose requests stream these lists of chunks in turn. `shown` is what its heartbeats carry. */
async function stream(middleware, replies, call = {}) {
  const left = [...replies];
  const model = {
    ...scriptedModel([]),
    async complete(_, { onText }) {
      const chunks = left.shift();
      chunks.forEach((chunk) => onText(chunk));
      return { text: chunks.join(''), calls: [] };
    },
  };
  const activities = createActivities(new Agents(defineAgent({ name: 'a', instructions: 'Help.', model, middleware })));
  const shown = [];
  const warnings = [];
  const { signal } = new AbortController();
  const outcome = await activities['holdfast.model'](
    {
      agent: 'a',
      model: 0,
      step: 1,
      transcript: { epoch: 0, length: 1, tail: [{ role: 'user', content: 'Go.' }] },
      ...call,
    },
    {
      runId: 'run',
      number: 1,
      unwanted: signal,
      cancelled: signal,
      log: { info() {}, warn: (line) => warnings.push(line) },
      meter: noopMetricMeter,
      progress: ({ text }) => shown.push(text),
    },
  );
  return { ...outcome, shown, warnings };
}

test('the documented filter shows no digit of a card number, wherever the chunks end', async () => {
  const text = 'Card 4242 4242 4242 4242 paid 12 euros.';
  const masked = 'Card [card] paid 12 euros.';
  const cuts = Array.from(text, (_, at) => [text.slice(0, at), text.slice(at)]);
  for (const chunks of [...cuts, [...text]]) {
    const { shown, message } = await stream([hideCards], [chunks]);
    expect(shown.filter((each) => !masked.startsWith(each))).toEqual([]);
    expect(shown.at(-1)).toBe(masked);
    expect(message.content).toBe(masked);
  }
});

test('a filter can hold everything back, and the reply stays whole', async () => {
  expect(await stream([{ name: 'quiet', filterLiveText: () => '' }], [['One ', 'two.']])).toMatchObject({
    shown: [],
    message: { content: 'One two.' },
  });
});

test('the innermost filter has the text first', async () => {
  const prefix = (name) => ({ name, filterLiveText: (text) => name + text });
  expect((await stream([prefix('a'), prefix('b')], [['x', 'y']])).shown).toEqual(['abx', 'abxy']);
});

test('only text that goes on from what was shown is shown', async () => {
  const late = { name: 'late', filterLiveText: (text) => text.replace('secret', '[hidden]') };
  expect((await stream([late], [['A sec', 'ret', ' more']])).shown).toEqual(['A sec']);
  const twice = {
    name: 'twice',
    filterLiveText: (text) => text,
    wrapModelCall: (_, next) => next().then(() => next()),
  };
  expect((await stream([twice], [['First.'], ['Another, longer.']])).shown).toEqual(['First.']);
});

const raise = (error) => {
  throw error;
};

test.each([
  ['throws', () => raise(new Error('Boom.')), 'Boom.'],
  ['throws a ModelError', () => raise(new ModelError('bad_request', 'Boom.')), 'Boom.'],
  ['returns nothing', () => {}, 'must return text'],
  ['is async', async (text) => text, 'cannot be async'],
])('after a filter %s, nothing is shown, and the reply is billed and dropped', async (_, fault, cause) => {
  const filterLiveText = (text) => (text.endsWith('two ') ? fault(text) : text);
  const forgiving = { name: 'outer', wrapModelCall: (_, next) => next().catch(() => ({ text: 'Fine.', calls: [] })) };
  const outcome = await stream([forgiving, { name: 'guard', filterLiveText }], [['One ', 'two ', 'three.']]);
  expect(outcome).toMatchObject({
    shown: ['One '],
    message: { content: '' },
    verdict: { code: 'agent_code_failed', message: expect.stringMatching(`"guard" failed: .*${cause}`) },
  });
  expect(outcome.usage.outputTokens).toBeGreaterThan(0);
});

test.each([
  [undefined, ['Text.']],
  ['last_answer', ['Text.']],
  ['summary', []],
])('middleware knows the purpose %s, and the live text is %j', async (purpose, expected) => {
  const seen = [];
  const spy = {
    name: 'spy',
    wrapModelCall: (request, next) => (seen.push(request.purpose), next()),
    filterLiveText: (text, request) => (seen.push(request.purpose), text),
  };
  expect((await stream([spy], [['Text.']], { purpose })).shown).toEqual(expected);
  expect(seen).toEqual([purpose, ...expected.map(() => purpose)]);
});

test("a filter's work grows with the length of a reply, not with its square", async () => {
  let read = 0;
  const counting = { name: 'count', filterLiveText: (text) => ((read += text.length), '') };
  await stream([counting], [Array(50_000).fill('word')]);
  expect(read).toBeLessThan(200_000 * 1_100);
});

test('wrapModelCall with no filter shows no live text, and the log says once how to turn it on', async () => {
  const middleware = [{ name: 'mask', wrapModelCall: hideCards.wrapModelCall }];
  const chunks = ['Card 4242 4242 ', '4242 4242.'];
  const [first, second] = [await stream(middleware, [chunks]), await stream(middleware, [chunks])];
  expect(first).toMatchObject({ shown: [], message: { content: 'Card [card].' } });
  expect(first.warnings).toEqual([expect.stringMatching(/"mask".*filterLiveText: \(text\) => text/)]);
  expect(second).toMatchObject({ shown: [], warnings: [] });
});
