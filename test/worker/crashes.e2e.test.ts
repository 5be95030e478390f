// What becomes of a call when its worker is killed, frozen or replaced.
import { setTimeout as sleep } from 'node:timers/promises';
import { useFleet } from '../support/fleet';
import { eventsOf, pending, reset, until } from '../support/harness';
import { ask, asks, text, toolResults } from '../support/model-server';

const fleet = useFleet();
const lastResults = ({ model }) => toolResults(model.requests.at(-1));
const SLOW_PAY = `run: async () => (log('begun'), await held(), log('paid'))`;

test.concurrent('a write whose worker is killed is unknown, and a repeat waits for a person', async () => {
  const f = await fleet(`export default agent([tool('pay', { timeout: '3s', ${SLOW_PAY} })]);`, [
    ask('pay', { cents: 5 }),
    ask('pay', { cents: 5, note: 'again' }),
    text('Left for a person.'),
  ]);
  const [first, run] = await Promise.all([f.worker(), f.start({ autoApprove: true })]);
  await f.logged('begun');
  await first.kill('SIGKILL');
  f.release();
  await f.worker();

  const [approval] = await pending(run);
  expect(approval).toMatchObject({ why: 'unknown_outcome', explanation: expect.stringContaining('worker was lost') });
  await run.decide(approval.id, { type: 'reject' });
  expect((await run.result()).unknownOutcomes).toMatchObject([{ tool: 'pay', args: { cents: 5 } }]);
  expect(f.ledger()).toEqual(['begun']);
});

test.concurrent('a read whose worker is killed runs again elsewhere, and the model never hears of it', async () => {
  const look = `tool('look', { effect: 'read', timeout: '3s', run: async () => (log('begun'), await held(), 'seen') })`;
  const f = await fleet(`export default agent([tool('pay'), ${look}]);`, [asks(['pay'], ['look']), text('Done.')]);
  const [first, run] = await Promise.all([f.worker(), f.start()]);
  await f.logged('begun');
  await first.kill('SIGKILL');
  f.release();
  await f.worker();

  expect(await run.result()).toMatchObject({ output: 'Done.', unknownOutcomes: [] });
  expect([f.ledger(), lastResults(f), f.model.requests.length]).toEqual([
    ['pay', 'begun', 'begun'],
    ['pay', 'seen'],
    2,
  ]);
});

test.concurrent("a worker that is killed during a model call uses up none of the provider's attempts", async () => {
  const never = () => {};
  const f = await fleet('export default agent([], { model: { retry: { attempts: 1 } } });', [never, text('Done.')]);
  const [first, run] = await Promise.all([f.worker(), f.start()]);
  await until(() => f.model.requests.length === 1);
  await first.kill('SIGKILL');
  await f.worker();

  expect(await run.result()).toMatchObject({ output: 'Done.' });
  expect(await eventsOf(run, 'model', 'wait')).toMatchObject([{ attempts: 2, lastFailure: { kind: 'lost' } }]);
});

test.concurrent('a worker that wakes after the deadline does not begin the write that it had taken', async () => {
  // The worker freezes itself between taking the call and beginning the tool.
  const middleware = `[{ name: 'freeze', wrapToolCall: (_, next) => (log('frozen'), process.kill(process.pid, 'SIGSTOP'), next()) }]`;
  const f = await fleet(`export default agent([tool('pay', { timeout: '1s' })], { middleware: ${middleware} });`, [
    ask('pay'),
    text('Not paid.'),
  ]);
  const [frozen, run] = await Promise.all([f.worker(), f.start()]);
  await f.logged('frozen');
  await f.worker();
  expect(await run.result()).toMatchObject({ output: 'Not paid.', unknownOutcomes: [] });
  expect(lastResults(f)[0]).toMatch(/^Error \(not_started\)/);

  frozen.kill('SIGCONT');
  await frozen.kill('SIGTERM');
  expect(f.ledger()).toEqual(['frozen']);
});

test.concurrent('a deploy waits for the write in flight, and the next worker goes on from its result', async () => {
  const f = await fleet(`export default agent([tool('pay', { ${SLOW_PAY} })]);`, [ask('pay'), text('Done.')]);
  const [old, run] = await Promise.all([f.worker(), f.start()]);
  await f.logged('begun');
  const drained = old.kill('SIGTERM');
  await sleep(500);
  f.release();
  expect((await drained).code).toBe(0);
  await f.worker();

  expect(await run.result()).toMatchObject({ status: 'completed', unknownOutcomes: [] });
  expect([f.ledger(), lastResults(f)]).toEqual([['begun', 'paid'], ['paid']]);
});

test.concurrent('a cancel lets the write in flight finish, runs no later call, and can undo it', async () => {
  const pay = `tool('pay', { ${SLOW_PAY}, undo: (_, { result }) => log('undo ' + result) })`;
  const f = await fleet(`export default agent([${pay}, tool('mail')]);`, [asks(['pay'], ['mail'])]);
  const [, run] = await Promise.all([f.worker(), f.start()]);
  await f.logged('begun');
  await run.cancel({ undo: true });
  const handle = f.client.temporal.workflow.getHandle(run.id);
  await until(async () =>
    (await handle.fetchHistory()).events.some((e) => e.activityTaskCancelRequestedEventAttributes),
  );
  f.release();

  await expect(run.result()).rejects.toMatchObject({
    code: 'cancelled',
    unknownOutcomes: [],
    undo: { undone: [{ tool: 'pay' }], notUndone: [], unknown: [] },
  });
  expect(f.ledger()).toEqual(['begun', 'paid', 'undo paid']);
});

test.concurrent(
  'after a reset, a write waits for a fresh decision although its approval is applied again',
  async () => {
    const f = await fleet(`export default agent([tool('pay', { needsApproval: true })]);`, [ask('pay'), text('Done.')]);
    const [, run] = await Promise.all([f.worker(), f.start()]);
    const [first] = await pending(run);
    await run.decide(first.id, { type: 'approve' });
    await run.result();

    await reset(f.client, run.id, (events) => {
      const signalled = events.findIndex((event) => event.workflowExecutionSignaledEventAttributes);
      return events.slice(signalled).find((event) => event.workflowTaskCompletedEventAttributes).eventId;
    });
    const fresh = await until(async () => (await run.approvals()).find(({ why }) => why === 'reset'));
    expect(fresh.id).not.toBe(first.id);
    await run.decide(fresh.id, { type: 'reject', reason: 'It was paid.' });
    await run.result();
    expect(f.ledger()).toEqual(['pay']);
  },
);

test.concurrent('a run goes on safely when its tools change while it waits', async () => {
  const gated = (name, rest = '') => `tool('${name}', { needsApproval: true, ${rest} })`;
  const f = await fleet(
    `export default agent([${gated('removed')}, ${gated('stricter')}, ${gated('defaulted')}, ${gated('riskier', `effect: 'read'`)}, ${gated('same')}]);`,
    [asks(['removed'], ['stricter'], ['defaulted'], ['riskier'], ['same']), text('Done.')],
  );
  const [old, run] = await Promise.all([f.worker(), f.start()]);
  const approvals = await pending(run, 5);
  await old.kill('SIGTERM');
  f.deploy(`export default agent([
    tool('stricter', { input: z.object({ cents: z.int() }) }),
    tool('defaulted', { input: z.object({ cents: z.int().default(9) }) }),
    tool('riskier'), tool('same', { run: () => log('new code') })]);`);
  await f.worker();
  for (const { id } of approvals) await run.decide(id, { type: 'approve' });

  expect((await run.result()).output).toBe('Done.');
  expect((await eventsOf(run, 'tool')).map(({ kind, content }) => [kind, content])).toEqual([
    ['tool_changed', expect.stringContaining('no longer exists')],
    ['tool_changed', expect.stringContaining('cents')],
    ['tool_changed', expect.stringContaining('other arguments')],
    ['tool_changed', expect.stringContaining('from read to write')],
    [undefined, 'new code'],
  ]);
  expect(f.ledger()).toEqual(['new code']);
});
