import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { agentTool, money, sleepTool, ToolError } from '../../src';
import { sumsByTool } from '../../src/amounts';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { useCli } from '../support/cli';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { ask, asks, failure, text } from '../support/model-server';

const h = useHarness();
const folder = useCli();
const endOf = (run) => run.result().catch((error) => error);
const lastRequest = (model) => JSON.stringify(model.seen.requests.at(-1).messages);
const centsOf = (rows) => rows.map(({ args }) => args.cents);
const toldOf = (cents) => new RegExp(`these actions were undone:[^"]*"cents.{1,4}${cents}`);

/** A tool that pays, with what it has taken back and its rows in the list. */
function payments({ undo = () => {}, ...options } = {}) {
  const undone = [];
  const tool = spyTool(`pay_${randomUUID().slice(0, 8)}`, 'write', () => 'receipt', {
    undo: async (args) => (await undo(args), void undone.push(args.cents)),
    ...options,
  });
  const rows = (length) =>
    until(async () => {
      const all = [];
      for await (const row of h.client.sideEffects({ tool: tool.name })) all.push(row);
      return all.length === length && all;
    });
  return { tool, undone, rows, call: (cents) => ask(tool.name, { cents }) };
}

async function started(script, tools, definition, options) {
  const model = h.model(script);
  return { model, run: await h.start(h.agent({ model, tools, ...definition }), 'Go.', options) };
}

async function ended(...args) {
  const { run, model } = await started(...args);
  await endOf(run);
  return { run, model };
}

function mails() {
  const sent = [];
  return { sent, mail: spyTool('mail', 'write', (args) => void sent.push(args), { needsApproval: true }) };
}

test('only the listed calls are undone, newest first over all runs, and the list says by whom', async () => {
  const [pay, other] = [payments(), payments()];
  const thread = randomUUID();
  await ended([pay.call(1), other.call(9), pay.call(2), text('Paid.')], [pay.tool, other.tool], {}, { thread });
  await ended([pay.call(3), pay.call(4), text('Paid.')], [pay.tool]);
  const chosen = (await pay.rows(4)).filter(({ args }) => args.cents !== 3).reverse();

  const report = await h.client.undoSideEffects([...chosen, ...chosen], { by: 'lead' });
  expect([centsOf(report.undone), report.standing, report.unknown]).toEqual([[4, 2, 1], [], []]);
  expect([pay.undone, other.undone]).toEqual([[4, 2, 1], []]);
  expect((await pay.rows(4)).map(({ undoneBy }) => undoneBy)).toEqual(['lead', undefined, 'lead', 'lead']);
  expect(lastRequest((await ended([text('I see.')], [], {}, { thread })).model)).toMatch(toldOf(2));
});

test('people who ask at once, for equal calls, for others or for the whole run, each get theirs undone once', async () => {
  const { tool, call, rows, undone } = payments();
  const { run } = await ended([call(1), call(2), call(3), text('Paid.')], [tool]);
  const [third, second] = await rows(3);
  const choices = [[third], [third], [third, second]];
  const [, ...reports] = await Promise.all([run.undo(), ...choices.map((each) => h.client.undoSideEffects(each))]);
  expect(reports.map((report) => centsOf(report.undone))).toEqual([[3], [3], [3, 2]]);
  expect(undone.toSorted()).toEqual([1, 2, 3]);
});

test('an old row does not undo the same work that a retry has done again', async () => {
  const { tool, call, rows, undone } = payments({ key: () => 'order' });
  const { run } = await ended([call(5), failure(400), call(5), text('Paid.')], [tool]);
  const listed = await rows(1);
  await h.client.undoSideEffects(listed);
  await run.retry();
  await run.result();
  expect((await h.client.undoSideEffects(listed)).undone).toMatchObject([{ cause: 'It was undone already.' }]);
  expect([undone, (await rows(2)).map(({ status }) => status)]).toEqual([[5], ['done', 'undone']]);
});

test('the report says what stands and why, and what is unknown, and the other calls are undone', async () => {
  const undo = ({ cents }) => {
    if (cents === 2) throw new ToolError('failed', 'It is paid out.');
    if (cents === 3) throw new Error('The line broke.');
  };
  const [pay, plain] = [payments({ undo }), payments()];
  const noUndo = spyTool(plain.tool.name, 'write', () => 'ok');
  const shared = payments({ key: () => 'order', keyScope: 'global' });
  await ended([pay.call(1), pay.call(2), pay.call(3), plain.call(4), text('Paid.')], [pay.tool, noUndo]);
  await ended([shared.call(5), text('Paid.')], [shared.tool]);
  const { run: relying } = await ended([shared.call(5), text('Paid.')], [shared.tool]);
  const rows = [...(await pay.rows(3)), ...(await plain.rows(1)), ...(await shared.rows(1))];
  const gone = { ...rows[0], rootRunId: 'gone', runId: 'gone', time: new Date().toISOString() };

  for (let times = 0; times < 2; times++) {
    expect(await h.client.undoSideEffects([...rows, gone])).toMatchObject({
      undone: [{ args: { cents: 1 }, status: 'undone' }],
      standing: [
        { args: { cents: 5 }, reliedOnBy: [relying.id] },
        { args: { cents: 4 }, cause: 'The tool has no undo.' },
        { args: { cents: 2 }, cause: expect.stringContaining('It is paid out.') },
      ],
      unknown: [
        { runId: 'gone', status: 'unknown', canUndo: false, cause: expect.stringContaining('history is gone') },
        { args: { cents: 3 }, status: 'unknown' },
      ],
    });
  }
  await h.client.undoSideEffects(await shared.rows(1), { evenIfReliedOn: true });
  expect([pay.undone, shared.undone]).toEqual([[1], [5]]);
  await expect(h.client.undoSideEffects([{ runId: 'a' }])).rejects.toThrow(/rootRunId/);
});

test.each([
  ['getWorkflowExecutionHistory', 'unknown', 'Its run could not be reached or read.'],
  ['queryWorkflow', 'standing', 'Its run could not be reached or read.'],
  ['startWorkflowExecution', 'unknown', 'The undo may have begun, but its report could not be read. Ask again.'],
])('if %s fails, the row is %s with a plain cause', async (method, list, cause) => {
  const { tool, call, rows } = payments();
  await ended([call(1), text('Paid.')], [tool]);
  const listed = await rows(1);
  const broken = jest.spyOn(h.client.temporal.workflowService, method);
  broken.mockRejectedValue(new Error('13 INTERNAL: the connection to temporal.internal:7233 broke'));
  const report = await h.client.undoSideEffects(listed).finally(() => broken.mockRestore());
  expect(report).toMatchObject({ undone: [], standing: [], unknown: [], [list]: [{ cause }] });
});

test('a run that waits for an approval undoes at once, and its model reads that before the call may run', async () => {
  const [{ tool, call, rows, undone }, { mail, sent }] = [payments(), mails()];
  const { run, model } = await started([call(1), call(2), ask('mail', {}), ask('mail', {}), text('Ok.')], [tool, mail]);
  const [before] = await pending(run);
  const [newest] = await rows(2);
  const reports = await Promise.all([1, 2].map(() => h.client.undoSideEffects([newest], { by: 'lead' })));
  expect([reports.map((report) => centsOf(report.undone)), undone]).toEqual([[[2], [2]], [2]]);

  await until(() => model.seen.requests.length >= 4);
  expect(lastRequest(model)).toMatch(toldOf(2));
  await expect(run.decide(before.id, { type: 'approve' })).rejects.toThrow();
  await run.cancel();
  await endOf(run);
  expect([sent, (await rows(2)).map(({ undoneBy }) => undoneBy)]).toEqual([[], ['lead', undefined]]);
});

test('a later run that is at work on the thread is told, and its planned call does not run', async () => {
  const [{ tool, call, rows }, { mail, sent }, thread] = [payments(), mails(), randomUUID()];
  await ended([call(1), text('Paid.')], [tool], {}, { thread });
  const { run, model } = await started([ask('mail', {}), text('No mail.')], [mail], {}, { thread });
  await pending(run);
  await h.client.undoSideEffects(await rows(1));
  expect([(await run.result()).output, sent]).toEqual(['No mail.', []]);
  expect(lastRequest(model)).toMatch(toldOf(1));
});

test('an undone call waits for a person if a later run on the thread makes it again', async () => {
  const [{ tool, call, rows }, { mail }, thread] = [payments(), mails(), randomUUID()];
  await ended([call(1), text('Paid.')], [tool], {}, { thread });
  const { run } = await started([ask('mail', {}), call(1), text('Ok.')], [mail, tool], {}, { thread });
  await pending(run);
  await h.client.undoSideEffects(await rows(1));
  const { id } = await until(async () => (await pending(run)).find(({ why }) => why === 'repeat'));
  await run.decide(id, { type: 'reject' });
  await run.result();
  expect(tool.calls).toHaveLength(1);
});

test('a run that sleeps is woken, and the calls that it had planned do not run', async () => {
  const { tool, call, rows, undone } = payments();
  const planned = asks(['sleep', { duration: '1h' }], [tool.name, { cents: 2 }]);
  const { run, model } = await started([call(1), planned, text('Ok.')], [tool, sleepTool()]);
  await until(async () => (await run.waits()).length > 0);
  await h.client.undoSideEffects(await rows(1));
  await run.result();
  expect([undone, centsOf(await rows(1))]).toEqual([[1], [1]]);
  expect(lastRequest(model)).toMatch(toldOf(1));
});

test('a run that a pause holds undoes without waiting for its end', async () => {
  const [{ tool, call, rows, undone }, held] = [payments(), payments()];
  const scope = { tool: held.tool.name };
  await h.client.pause(scope, { reason: 'Wrong amounts.', by: 'lead' });
  const { run, model } = await started([call(1), held.call(2), text('Ok.')], [tool, held.tool]);
  await until(async () => (await run.waits()).length > 0);
  await h.client.undoSideEffects(await rows(1));
  await run.result();
  await h.client.unpause(scope, { by: 'lead' });
  expect([undone, (await run.sideEffects()).length]).toEqual([[1], 0]);
  expect(lastRequest(model)).toMatch(toldOf(1));
});

test.each([
  ['answers', 'completed'],
  ['fails', 'failed'],
  ['is terminated', 'failed'],
])('a request is not lost if the run %s just then', async (how, status) => {
  const { tool, call, rows, undone } = payments();
  const model = h.model([call(1), how === 'fails' ? failure(400) : text('Paid.'), text('It is undone.')]);
  let requests = 0;
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const slow = { name: 'slow', wrapModelCall: async (_, next) => (++requests === 2 && (await released), next()) };
  const run = await h.start(h.agent({ model, tools: [tool], middleware: [slow] }));
  await until(() => requests === 2);
  const undoing = h.client.undoSideEffects(await rows(1));
  const handle = h.client.temporal.workflow.getHandle(run.id);
  await until(async () =>
    (await handle.fetchHistory()).events.some((each) => each.workflowExecutionSignaledEventAttributes),
  );
  if (how === 'is terminated') await handle.terminate();
  release();
  expect([centsOf((await undoing).undone), undone]).toEqual([[1], [1]]);
  expect(await endOf(run)).toMatchObject(
    status === 'completed' ? { output: 'It is undone.' } : { code: expect.any(String) },
  );
});

test.each([
  ['its own call', [1]],
  ["the sub-agent's call", [2]],
  ['both calls', [2, 1]],
])('a run whose sub-agent waits undoes %s, and both models are told', async (_, cents) => {
  const [{ tool, call, rows, undone }, { mail, sent }] = [payments(), mails()];
  const inner = h.model([call(2), ask('mail', {}), ask('mail', { again: 1 }), ask('mail', { again: 2 })]);
  const helper = h.agent({ model: inner, tools: [tool, mail] });
  const delegate = agentTool(helper, { name: 'helper', description: 'Helps.' });
  const planned = asks(['helper', { task: 'Pay.' }], [tool.name, { cents: 3 }]);
  const { run, model } = await started([call(1), planned, text('Ok.')], [tool, delegate]);
  await pending(run);
  const report = await h.client.undoSideEffects((await rows(2)).filter(({ args }) => cents.includes(args.cents)));
  expect([centsOf(report.undone), undone]).toEqual([cents, cents]);
  await until(() => cents.every((each) => toldOf(each).test(lastRequest(inner))));

  await h.client.get(`${run.id}/2.1`).cancel();
  await run.result();
  for (const each of cents) expect(lastRequest(model)).toMatch(toldOf(each));
  expect([sent, centsOf(await rows(2))]).toEqual([[], [2, 1]]);
  await run.undo();
  expect(undone.toSorted()).toEqual([1, 2]);
  expect((await eventsOf(run, 'tool')).filter(({ tool }) => tool === 'helper')).toHaveLength(1);
});

test('effects --undo shows counts and sums, needs --yes with no terminal, and exits with 1 while anything stands', async () => {
  const { tool, call, rows, undone } = payments({
    input: z.object({ cents: z.number().meta(money({ currency: 'USD', unit: 'minor' })) }),
    quota: { by: () => 'shop', amount: ({ cents }) => cents, max: 1e6, per: '1h' },
    undo: ({ cents }) => {
      if (cents === 1) throw new ToolError('failed', 'It is paid out.');
    },
  });
  await ended([call(1), text('Paid.')], [tool]);
  await ended([call(150), call(120_000), text('Paid.')], [tool], {}, { labels: { tenant: 'one' } });
  await rows(3);
  const home = folder({}, { TEMPORAL_ADDRESS: h.address });
  const undo = (...flags) => home.run('effects', '--tool', tool.name, '--undo', ...flags);

  const unasked = await undo('--label', 'tenant=one');
  expect([unasked.code, undone]).toEqual([2, []]);
  expect(unasked.stderr).toMatch(/This undoes 2 calls of 1 run:\n.*: 2 calls, \$1,201\.50 in all\n.*--yes/);
  expect(await undo('--label', 'tenant=one', '--yes', '--by', 'lead')).toMatchObject({ code: 0 });
  expect(await undo('--yes')).toMatchObject({ code: 1, stdout: expect.stringMatching(/NOT undone: .*It is paid out/) });
  expect([undone, (await rows(3))[0].undoneBy]).toEqual([[120_000, 150], 'lead']);
  expect(await home.run('effects', '--yes')).toMatchObject({ code: 2, stderr: expect.stringContaining('--undo') });
});

test('effects --undo says beforehand that it leaves an unknown outcome', async () => {
  const { tool, call, rows } = payments({
    run({ cents }) {
      if (cents === 2) throw new Error('No answer.');
    },
  });
  await ended([call(1), call(2), text('Paid.')], [tool]);
  await rows(2);
  const { stderr } = await folder({}, { TEMPORAL_ADDRESS: h.address }).run('effects', '--tool', tool.name, '--undo');
  expect(stderr).toMatch(/This undoes 1 call .*\n.*\nUntil their unknown outcomes are settled, it leaves 1 call/);
});

test('a command that is killed during an undo reverses nothing twice when it is given again', async () => {
  let [begun, release] = [0];
  const released = new Promise((resolve) => (release = resolve));
  const { tool, call, rows, undone } = payments({ undo: () => (begun++, released) });
  for (const cents of [1, 2]) await ended([call(cents), text('Paid.')], [tool]);
  await rows(2);
  const home = folder({}, { TEMPORAL_ADDRESS: h.address });
  const args = ['effects', '--tool', tool.name, '--undo', '--yes'];
  const first = home.start(...args);
  await until(() => begun > 0);
  await first.kill('SIGKILL');
  const second = home.start(...args);
  await second.shows(/This undoes 2 calls/);
  release();
  await second.shows(/Undone: 2 calls/);
  expect([begun, undone]).toEqual([2, [2, 1]]);
});

test('a run with no worker stands, and does not keep the others from being undone', async () => {
  const { tool, call, rows, undone } = payments();
  await ended([call(1), text('Paid.')], [tool]);
  const where = { address: h.address, taskQueue: randomUUID() };
  const agent = h.agent({ model: h.model([call(2), text('Paid.')]), tools: [tool] });
  const worker = await createWorker({ ...where, agents: [agent], logLevel: 'ERROR', drainTime: 100 });
  const running = worker.run();
  await (await new AgentClient(h.client.temporal, { taskQueue: where.taskQueue }).start(agent.name, 'Go.')).result();
  worker.shutdown();
  await running;
  const report = await h.client.undoSideEffects(await rows(2));
  expect(report.standing).toMatchObject([
    { args: { cents: 2 }, canUndo: true, cause: expect.stringMatching(/No worker/) },
  ]);
  expect([centsOf(report.undone), undone]).toEqual([[1], [1]]);
});

test('sums are exact, apart for each tool, and money only where all amounts are the same money', () => {
  const usd = { currency: 'USD', unit: 'major', decimals: 2 };
  const rows = [0.1, 0.2].map((amount) => ({ tool: 'a', amount, money: usd }));
  const mixed = [usd, { ...usd, currency: 'EUR' }].map((each) => ({ tool: 'c', amount: 1, money: each }));
  expect(sumsByTool([...rows, { tool: 'b' }, ...mixed])).toEqual([
    { tool: 'a', count: 2, amount: 0.3, money: usd },
    { tool: 'b', count: 1 },
    { tool: 'c', count: 2, amount: 2 },
  ]);
});
