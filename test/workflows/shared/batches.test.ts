// Many questions at once to one key or counter, which Temporal allows 10 updates in flight.
import { randomUUID } from 'node:crypto';
import { keyId } from '../../../src/agent/shared-ids';
import { KEY_LABELS_KEY, labelHashes } from '../../../src/protocol';
import { Questions } from '../../../src/worker/shared-questions';
import { spyTool, useHarness } from '../../support/harness';
import { ask, text } from '../../support/model-server';

const h = useHarness();
const never = () => new AbortController().signal;
const RESULT = 'receipt '.repeat(1_000);
const handleOf = ({ id }) => h.client.temporal.workflow.getHandle(id);
const updatesOf = async (to) =>
  (await handleOf(to).fetchHistory()).events.filter((each) => each.workflowExecutionUpdateAcceptedEventAttributes);
const newCounter = () => ({ type: 'agentCounter', id: randomUUID() });
const share = (rest) => ({
  deadline: Date.now() + 30_000,
  token: randomUUID(),
  max: 25,
  forMs: 60_000,
  least: 1,
  ...rest,
});
const look = (rest) => ({
  deadline: Date.now() + 30_000,
  runId: 'r',
  execution: 'e',
  ttlMs: 60_000,
  despite: [],
  labels: [],
  ...rest,
});
const tokensOf = async (to) => (await handleOf(to).query('shares')).shares.map(({ token }) => token);

let questions, paidKey;
beforeAll(async () => {
  questions = new Questions(h.client.temporal);
  const order = randomUUID();
  const pay = spyTool('pay', 'write', () => RESULT, { key: () => order, keyScope: 'global' });
  await h.run(h.agent({ model: h.model([ask('pay'), text('Paid.')]), tools: [pay] }));
  paidKey = { type: 'agentKey', id: keyId('pay', order) };
});

test('forty questions at once take two updates, and are answered in order up to the maximum', async () => {
  const counter = newCounter();
  const answers = await Promise.all(Array.from({ length: 40 }, () => questions.ask(counter, share(), never())));
  expect(answers.map(({ type }) => type)).toEqual([...Array(25).fill('granted'), ...Array(15).fill('over')]);
  expect(await updatesOf(counter)).toHaveLength(2);
});

test('a question that is late or withdrawn reserves nothing, and the others of its batch are answered', async () => {
  const counter = newCounter();
  const withdrawal = new AbortController();
  const asked = Promise.allSettled([
    questions.ask(counter, share({ token: 'first' }), never()),
    questions.ask(counter, share({ token: 'late', deadline: 1 }), never()),
    questions.ask(counter, share({ token: 'withdrawn' }), withdrawal.signal),
    questions.ask(counter, share({ token: 'last' }), never()),
  ]);
  withdrawal.abort();
  expect((await asked).map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected', 'fulfilled']);
  expect(await tokensOf(counter)).toEqual(['first', 'last']);
});

test('an update that fails or is given up does not hold back the next', async () => {
  const counter = newCounter();
  const withdrawal = new AbortController();
  const asked = Promise.allSettled([
    questions.ask(counter, share(), withdrawal.signal),
    questions.ask(counter, share(), never()),
  ]);
  withdrawal.abort();
  expect(await asked).toMatchObject([{ status: 'rejected' }, { value: { type: 'granted' } }]);
  await expect(questions.ask(counter, share({ deadline: 1 }), never())).rejects.toThrow();
  expect(await questions.ask(counter, share(), never())).toMatchObject({ type: 'granted' });
});

test('answers that would pass the 2 MiB of a payload come in several updates', async () => {
  const answers = await Promise.all(Array.from({ length: 300 }, () => questions.ask(paidKey, look(), never())));
  expect(answers.filter(({ result }) => result === RESULT)).toHaveLength(300);
});

test("a key's memo names the labels of a late question that a batch has put into its history", async () => {
  const labels = labelHashes({ customer: 'late' });
  const all = [look(), look(), look({ labels, deadline: 1 })];
  await Promise.allSettled(all.map((question) => questions.ask(paidKey, question, never())));
  expect((await handleOf(paidKey).describe()).memo[KEY_LABELS_KEY]).toEqual(labels);
});
