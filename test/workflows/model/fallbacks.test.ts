// Retries and fallbacks as Temporal carries them out. How each failure is classified is in models.test.ts.
import { spyTool, useHarness } from '../../support/harness';
import { ask, failure, text } from '../../support/model-server';

const h = useHarness();
const response = (...output) => ({
  body: { status: 'completed', output, usage: { input_tokens: 5, output_tokens: 5 } },
});
const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed-thoughts' };
const look = (id) => ({ type: 'function_call', call_id: id, name: 'look', arguments: JSON.stringify({ id }) });

test('a run falls back from the Responses API to Chat Completions, and reasoning stays with its author', async () => {
  const model = h.model([response(reasoning, look('a')), response(look('b')), failure(401)], { api: 'responses' });
  const fallback = h.model([ask('look'), text('Done.')]);
  const tools = [spyTool('look', 'read', (_, __, n) => `seen ${n}`)];
  expect((await h.run(h.agent({ model, fallbacks: [fallback], tools }))).output).toBe('Done.');

  expect(model.seen.requests).toHaveLength(3);
  expect(model.seen.requests[2].input).toContainEqual(reasoning);
  expect(JSON.stringify(fallback.seen.requests[1])).toMatch(/seen 1.*seen 2.*seen 3/);
  expect(JSON.stringify(fallback.seen.requests)).not.toContain('sealed');
  expect(fallback.seen.faults).toEqual([]);
});

test('a run falls back from Chat Completions to the Responses API', async () => {
  const done = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Done.' }] };
  const fallback = h.model([response(done)], { api: 'responses' });
  const agent = h.agent({
    model: h.model([ask('look'), failure(503)]),
    fallbacks: [fallback],
    tools: [spyTool('look', 'read')],
  });
  expect((await h.run(agent)).output).toBe('Done.');
  const [call, result] = fallback.seen.requests[0].input.slice(-2);
  expect(result).toMatchObject({ type: 'function_call_output', call_id: call.call_id, output: 'ok' });
});

test("a Retry-After is waited for, and with no model left the run fails with each one's cause", async () => {
  const busy = h.model([failure(429, { message: 'Busy.' }, { 'retry-after': '1' })], {
    retry: { attempts: 2, initialDelay: 10, maxDelay: '5s' },
  });
  const locked = h.model([failure(401, { message: 'Bad key.' })]);
  await expect(h.run(h.agent({ model: busy, fallbacks: [locked] }))).rejects.toMatchObject({
    code: 'model_failed',
    message: expect.stringMatching(/Busy\..*Bad key\./),
  });
  const [first, second] = busy.seen.requests;
  expect(second.at - first.at).toBeGreaterThanOrEqual(1_000);
  expect([busy.seen.requests.length, locked.seen.requests.length]).toEqual([2, 1]);
});
