import { z } from 'zod';
import { agentTool, ToolError } from '../../src';
import { reset, spyTool, until, useHarness } from '../support/harness';
import { ask, asks, completion, failure, text } from '../support/model-server';

const h = useHarness();
const quick = { retry: { initialDelay: 10, maxDelay: 20 } };

/** Collects events into `seen` as they come. `done` resolves with all of them. */
function watch(run, options) {
  const seen = [];
  const done = (async () => {
    for await (const event of run.events(options)) seen.push(event);
    return seen;
  })();
  return { seen, done };
}
const story = (run, options) => watch(run, { follow: false, ...options }).done;
const ofType = (events, ...types) => events.filter(({ type }) => types.includes(type));
const recorded = (events) => events.filter(({ type }) => type !== 'text' && type !== 'retry');
const gated = (name, rest) => spyTool(name, 'write', () => 'paid', { needsApproval: true, ...rest });

async function expectResumable(run, events, step = 1) {
  for (let index = 0; index < events.length; index += step) {
    expect(await story(run, { after: events[index].cursor })).toEqual(events.slice(index + 1));
  }
}

test('a run tells the same story live and from history, and it can be resumed after any event', async () => {
  const model = h.model([ask('pay', { cents: 500 }), text('Paid.')], { price: { input: 1, output: 2 } });
  const pay = gated('pay', { input: z.object({ cents: z.int(), currency: z.string().default('EUR') }) });
  const agent = h.agent({ model, tools: [pay] });
  const run = await h.start(agent, 'Pay the bill.');
  const live = watch(run);
  const [{ id }] = await h.pending(run);
  expect((await story(run)).at(-1).type).toBe('approval');
  await run.decide(id, { type: 'edit', args: { cents: 'x' } }).catch(() => {});
  await run.decide(id, { type: 'edit', args: { cents: 5 }, by: 'ops' });

  const events = await live.done;
  const args = { cents: 5, currency: 'EUR' };
  expect(events).toMatchObject([
    { type: 'start', input: 'Pay the bill.' },
    { type: 'model_start', step: 1, model: model.name },
    {
      type: 'model',
      step: 1,
      calls: [{ id: '1.1', tool: 'pay', args: { cents: 500, currency: 'EUR' } }],
      usage: { inputTokens: 50, outputTokens: 10, costUsd: expect.closeTo(70e-6, 9) },
      attempts: 1,
    },
    { type: 'approval', approval: { id, callId: '1.1' } },
    { type: 'decision_ignored', because: 'invalid_edit', approvalId: id },
    { type: 'decision', approvalId: id, decision: { type: 'edit', by: 'ops' } },
    { type: 'tool_start', callId: '1.1', tool: 'pay', args },
    { type: 'tool', callId: '1.1', args, status: 'done', content: 'paid', attempts: 1, ms: expect.any(Number) },
    { type: 'model_start', step: 2 },
    { type: 'model', step: 2, text: 'Paid.', calls: [] },
    { type: 'end', ending: await run.result() },
  ]);
  for (const event of events) expect(event).toMatchObject({ runId: run.id, agent: agent.name });
  expect(events.map(({ at }) => at)).toEqual(events.map(({ at }) => new Date(at).toISOString()).sort());
  expect(await story(run)).toEqual(events);
  await expectResumable(run, events);
  expect(await watch(run, { after: events.at(-1).cursor }).done).toEqual([]);
});

test('each call has exactly one result, whatever became of it', async () => {
  const flaky = (_, __, n) => (n === 1 ? Promise.reject(new ToolError('transient', 'Busy.')) : 'found');
  const down = () => Promise.reject(new ToolError('transient', 'Down.'));
  const lose = () => Promise.reject(new ToolError('timeout', 'No answer.'));
  const tools = [
    spyTool('flaky', 'read', flaky, quick),
    spyTool('near', 'read', flaky, { ...quick, local: true }),
    spyTool('down', 'read', down, quick),
    spyTool('near_down', 'read', down, { ...quick, local: true }),
    spyTool('keyed', 'write', () => 'once', { key: () => 'k', keyScope: 'run' }),
    spyTool('lost', 'write', lose),
    spyTool('checked', 'write', lose, { reconcile: () => ({ happened: true, result: 'it went' }) }),
    gated('pay'),
  ];
  const names = ['flaky', 'near', 'down', 'near_down', 'nothing', 'keyed', 'keyed', 'lost', 'checked', 'pay'];
  const run = await h.start(h.agent({ model: h.model([asks(...names.map((name) => [name])), text('Done.')]), tools }));
  await run.decide((await h.pending(run))[0].id, { type: 'reject' });

  const results = ofType(await watch(run).done, 'tool').sort((a, b) => a.callId.slice(2) - b.callId.slice(2));
  expect(results.map(({ tool, status, kind, via, attempts }) => [tool, status, kind ?? via, attempts])).toEqual([
    ['flaky', 'done', undefined, 2],
    ['near', 'done', undefined, 2],
    ['down', 'failed', 'transient', 3],
    ['near_down', 'failed', 'transient', 3],
    ['nothing', 'failed', 'unknown_tool', 0],
    ['keyed', 'done', undefined, 1],
    ['keyed', 'done', 'key', 0],
    ['lost', 'unknown', 'unknown_outcome', 1],
    ['checked', 'done', 'reconcile', 1],
    ['pay', 'failed', 'rejected', 0],
  ]);
  expect(results[0].lastFailure).toEqual({ kind: 'transient', message: expect.stringContaining('Busy.') });
});

test('a cancel gives one result to a read in flight and to the calls behind it, and an undo is marked', async () => {
  const hang = spyTool(
    'hang',
    'read',
    (_, { signal }) => new Promise((resolve) => (signal.onabort = () => resolve('late'))),
  );
  const tools = [hang, spyTool('book', 'write', () => 'ok', { undo: () => {} })];
  const run = await h.start(
    h.agent({ model: h.model([asks(['book', { n: 1 }], ['hang'], ['book', { n: 2 }])]), tools }),
  );
  await until(() => hang.calls.length);
  await run.cancel({ undo: true });
  const events = await watch(run).done;
  expect(ofType(events, 'tool').map(({ callId, status, kind, undo }) => [callId, kind ?? status, undo])).toEqual([
    ['1.1', 'done', undefined],
    ['1.2', 'not_run', undefined],
    ['1.3', 'not_run', undefined],
    ['1.1', 'done', true],
  ]);
  expect(events.at(-1)).toMatchObject({ type: 'end', ending: { status: 'cancelled' } });
});

test('a fallback, a retry and an unusable reply each show', async () => {
  const model = h.model([failure(401, { message: 'Bad key.' })]);
  const fallback = h.model([failure(500, { message: 'Oops.' }), completion({ content: '' }), text('Hi.')]);
  const run = await h.start(h.agent({ model, fallbacks: [fallback] }));
  expect(ofType(await watch(run).done, 'model', 'model_failure')).toMatchObject([
    { type: 'model_failure', step: 1, model: model.name, kind: 'auth', message: expect.stringContaining('Bad key.') },
    {
      step: 1,
      model: fallback.name,
      attempts: 2,
      lastFailure: { kind: 'transient' },
      problem: { kind: 'empty_reply' },
    },
    { step: 2, model: fallback.name, attempts: 1, text: 'Hi.' },
  ]);
});

test('streamed text arrives while it is written, a retry is marked, and history holds none of the pieces', async () => {
  const streams = [];
  const open = (response) => streams.push(response.writeHead(200, { 'content-type': 'text/event-stream' }));
  const write = (delta, finish_reason) =>
    streams.at(-1).write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
  const run = await h.start(h.agent({ model: h.model([open], { stream: true }) }));
  const { seen, done } = watch(run);
  const say = async (content) => {
    write({ content });
    await until(() => seen.at(-1)?.text === content);
  };

  await until(() => streams.length === 1);
  await say('Half an ');
  await say('ans');
  streams[0].destroy();
  await until(() => streams.length === 2 && seen.at(-1).type === 'retry');
  await say('A whole ');
  const resumed = watch(run, { after: seen.at(-1).cursor });
  await until(() => resumed.seen.at(-1)?.text === 'A whole ');
  write({ content: 'answer.' }, 'stop');
  streams[1].end('data: [DONE]\n\n');

  expect((await done).slice(2)).toMatchObject([
    { type: 'text', step: 1, offset: 0, text: 'Half an ' },
    { type: 'text', offset: 8, text: 'ans' },
    { type: 'retry', step: 1, attempt: 2, failure: { kind: 'transient' } },
    { type: 'text', offset: 0, text: 'A whole ' },
    { type: 'text', offset: 8, text: 'answer.' },
    { type: 'model', text: 'A whole answer.', attempts: 2 },
    { type: 'end' },
  ]);
  expect(ofType(await resumed.done, 'text').map(({ text }) => text)).toEqual(['A whole ', 'answer.']);
  expect(await story(run)).toEqual(recorded(seen));
});

test("a sub-agent's events come inside its call, and a cursor loses none of them or of its caller's", async () => {
  const clerk = h.agent({ model: h.model([ask('pay'), text('Paid.')]), tools: [gated('pay')] });
  const tools = [agentTool(clerk, { name: 'clerk', description: 'Pays.' }), gated('sign')];
  const model = h.model([asks(['clerk', { task: 'Pay.' }], ['sign']), text('Done.')]);
  const run = await h.start(h.agent({ model, tools }));
  const live = watch(run);
  const [sign, pay] = await h.pending(run, 2);
  await run.decide(sign.id, { type: 'reject' });
  const early = await story(run);
  expect(early.at(-1)).toMatchObject({ type: 'decision', runId: run.id });
  await run.decide(pay.id, { type: 'approve' });

  const events = await live.done;
  const line = ({ runId, type }) => `${runId.slice(run.id.length)} ${type}`.trim();
  const inner = ['start', 'model', 'approval', 'decision', 'tool', 'model', 'end'].map((type) => `/1.1 ${type}`);
  expect(events.filter(({ type }) => !type.endsWith('_start')).map(line)).toEqual(
    ['start', 'model', 'approval', inner, 'decision', 'tool', 'tool', 'model', 'end'].flat(),
  );
  expect(ofType(events, 'tool')[1]).toMatchObject({
    tool: 'clerk',
    via: 'agent',
    content: expect.stringMatching(/^Paid\.\nIts side effects/),
  });
  await expectResumable(run, events);
  const rest = await story(run, { after: early.at(-1).cursor });
  expect([...early, ...rest].map(line).sort()).toEqual(events.map(line).sort());
});

test('events, cursors, the result and listings carry on across continue-as-new', async () => {
  const steps = 14;
  const page = spyTool('page', 'read', ({ n }) => `${n} ${'x'.repeat(60_000)}`);
  const reply = (step) => asks(...[1, 2, 3, 4, 5, 6].map((n) => ['page', { n: step * 10 + n }]));
  let step = 0;
  const model = h.model(({ tools }) => (!tools ? text('A summary.') : ++step <= steps ? reply(step) : text('Done.')));
  const run = await h.start(h.agent({ model, tools: [page] }), 'Read it all.');
  const before = await run.describe();
  const [events, result] = await Promise.all([watch(run).done, run.result()]);

  const after = await run.describe();
  expect(after.executionId).not.toBe(before.executionId);
  expect(after.startedAt).toEqual(before.startedAt);
  expect(result.output).toBe('Done.');
  expect(ofType(events, 'start', 'end').map(({ type }) => type)).toEqual(['start', 'end']);
  expect(ofType(events, 'tool')).toHaveLength(steps * 6);
  expect(ofType(events, 'compacted')).not.toEqual([]);
  expect(ofType(events, 'model_start').at(-1).model).toBe(model.name);
  expect(await story(run)).toEqual(events);
  await expectResumable(run, events, 70);

  const listed = await until(async () => {
    const runs = [];
    for await (const each of h.client.list({ since: before.startedAt })) if (each.id === run.id) runs.push(each);
    return runs.some(({ endedAt }) => endedAt) && runs;
  });
  expect(listed).toMatchObject([{ state: 'completed', startedAt: before.startedAt }]);
});

test('events and the result follow a run that is reset', async () => {
  const model = h.model([ask('look'), ask('pay'), text('Second try.')]);
  const run = await h.start(h.agent({ model, tools: [spyTool('look', 'read'), gated('pay')] }));
  const [live, result] = [watch(run), run.result()];
  await until(() => ofType(live.seen, 'approval').length);

  await reset(h.client, run.id);
  expect((await result).output).toBe('Second try.');
  const told = ofType(await live.done, 'start', 'model', 'end').map(({ type, step }) => step ?? type);
  expect(told).toEqual(['start', 1, 2, 2, 'end']);
});

test('a signal ends the wait and not the run, and a wrong cursor is refused', async () => {
  const start = () => h.start(h.agent({ model: h.model([ask('pay')]), tools: [gated('pay')] }));
  const [run, other] = await Promise.all([start(), start()]);
  const controller = new AbortController();
  const { seen, done } = watch(run, { signal: controller.signal });
  await until(() => ofType(seen, 'approval').length);
  controller.abort(new Error('Enough.'));
  await expect(done).rejects.toThrow('Enough.');
  expect((await run.describe()).state).toBe('waiting');

  await expect(story(run, { after: '12' })).rejects.toThrow('not a cursor');
  await expect(story(other, { after: seen[0].cursor })).rejects.toThrow('not of run');
  expect(() => run.events({ folow: false })).toThrow('unknown option "folow"');
  await Promise.all([run.cancel(), other.cancel()]);
});
