// What the loop does with each answer that a worker can give about pauses.
import { agentTool, defineAgent, ToolError } from '../../../src';
import { Turns } from '../../../src/http/chat/turns';
import { scriptedModel } from '../../../src/testing';
import { pauseCheckDelay } from '../../../src/workflows/policy/schedule';
import { asEnded } from '../../../src/workflows/run/ended';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const FREE = { type: 'free' };
const UNSURE = { type: 'cannot_tell', cause: 'Down.' };
const REJECTED = { type: 'rejected', by: 'ann', reason: 'Bad deploy.' };
const paused = (id = 'p1') => ({
  type: 'paused',
  pause: { id, tool: 'pay', by: 'ops', reason: 'Wrong amounts.' },
  heldAt: 7,
});
const DAY_MS = 86_400_000;
const PAY = { tool: 'pay', args: { cents: 5 } };

const agentOf = (tools, script, rest) =>
  defineAgent({ name: 'agent', instructions: 'Do it.', model: scriptedModel(script), tools, ...rest });

/** `answers` is a list that ends in `free`, or a function like `check` that also gets the scene. */
async function scene(agent, answers, options) {
  const asked = [];
  async function check(call, heldAt) {
    asked.push({ ...call, heldAt });
    return Array.isArray(answers) ? (answers.shift() ?? FREE) : answers(call, heldAt, { world, host });
  }
  const { world, host } = worldOf(agent, { pauses: { check }, ...options });
  const { ending, ledger } = await host.runToEnd();
  const noted = (type) => world.notes.filter((note) => note.type === type);
  return { ending, ledger, asked, noted, waits: world.waits };
}

test('an approved call waits, says why, and then runs once with no second approval', async () => {
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  const { ending, waits, noted, asked } = await scene(agentOf([pay], [PAY, 'Done.']), [paused(), paused()], {
    decisions: [{ type: 'approve' }],
    input: { labels: { tenant: 'a' } },
  });
  const cause = 'Paused by ops (tool pay): Wrong amounts.';
  expect(waits).toMatchObject([{ type: 'paused', callId: '1.1', tool: 'pay', pauseId: 'p1', cause }]);
  expect(asked[1]).toEqual({ tool: 'pay', agents: ['agent'], labels: { tenant: 'a' }, heldAt: 7 });
  expect([pay.calls.length, noted('approval').length, ending.usage.toolCalls]).toEqual([1, 1, 1]);
  expect(noted('tool')).toEqual([]);
});

test('a run with no revision, as release 0.2.0 began it, is held too', async () => {
  const pay = spyTool('pay', 'write');
  const after = (name, _, output) => name === 'holdfast.open' && delete output.policy.revision;
  const { waits } = await scene(agentOf([pay], [PAY, 'Done.']), [paused()], { after });
  expect([waits.length, pay.calls.length]).toEqual([1, 1]);
});

test('reads and undos do not ask', async () => {
  const undo = jest.fn();
  const tools = [spyTool('look', 'read'), spyTool('pay', 'write', undefined, { undo })];
  const agent = agentOf(tools, [{ tool: 'look' }, PAY, 'Done.'], {
    onFailure: 'undo',
    onLimit: 'fail',
    limits: { modelCalls: 2 },
  });
  const { asked } = await scene(agent, [FREE, FREE, paused()]);
  expect(asked.map(({ tool }) => tool)).toEqual(['pay', 'pay']);
  expect(undo).toHaveBeenCalledTimes(1);
});

test('a pause that comes while middleware is at work holds the call, whatever the middleware makes of that', async () => {
  const pay = spyTool('pay', 'write');
  const wrapToolCall = jest.fn((_, next) => next().catch(() => 'It failed.'));
  const agent = agentOf([pay], [PAY, 'Done.'], { middleware: [{ name: 'slow', wrapToolCall }] });
  const { waits } = await scene(agent, [FREE, paused(), FREE, paused()]);
  expect(waits).toHaveLength(2);
  expect(wrapToolCall).toHaveBeenCalledTimes(2);
  expect(pay.calls).toHaveLength(1);
});

test('a call waits if the check outlasts its timeout', async () => {
  const pay = spyTool('pay', 'write', undefined, { timeout: 20 });
  const { waits } = await scene(agentOf([pay], [PAY, 'Done.']), [FREE, new Promise(() => {})]);
  expect(waits).toHaveLength(1);
  expect(waits[0].cause).toContain('cannot tell');
  expect(pay.calls).toHaveLength(1);
});

test('a wait names the pause that holds the call now', async () => {
  const agent = agentOf([spyTool('pay', 'write')], [PAY, 'Done.']);
  const { waits } = await scene(agent, [UNSURE, UNSURE, paused('p1'), UNSURE, paused('p1'), paused('p2')]);
  expect(waits.map(({ pauseId }) => pauseId)).toEqual([undefined, 'p1', 'p2']);
});

test('a month of waiting in a sub-agent is no working time for it or its caller', async () => {
  const pay = spyTool('pay', 'write');
  const helper = agentOf([pay], [PAY, 'Paid.'], { name: 'helper' });
  const script = [{ tool: 'helper', args: { task: 'Pay.' } }, 'Done.'];
  const agent = agentOf([agentTool(helper, { description: 'Pays.' })], script, { limits: { duration: '1m' } });
  const { ending, asked, waits } = await scene(agent, (_, __, { world }) =>
    world.skippedMs < 30 * DAY_MS ? paused() : FREE,
  );
  expect(ending.status).toBe('completed');
  expect([pay.calls.length, waits.length]).toEqual([1, 1]);
  expect(asked[0].agents).toEqual(['agent', 'helper']);
  expect(asked.length).toBeLessThan(300);
});

test.each([false, true])('a year adds under 600 checks, and the first comes soon (cannot tell: %s)', (cannotTell) => {
  let checks = 0;
  for (let ms = 0; ms < 365 * DAY_MS; checks++) ms += pauseCheckDelay(ms, cannotTell);
  expect(checks).toBeLessThan(600);
  expect(pauseCheckDelay(0, cannotTell)).toBeLessThanOrEqual(cannotTell ? 1_000 : 5_000);
});

test('a rejection is noted, is remembered, and reaches the calls that stood behind the held one', async () => {
  const [pay, mail] = [spyTool('pay', 'write'), spyTool('mail', 'write')];
  const agent = agentOf([pay, mail], [[PAY, { tool: 'mail' }, { tool: 'pay', args: { cents: 6 } }], PAY, 'Done.']);
  const first = [paused()];
  const { noted, ending } = await scene(
    agent,
    ({ tool }, heldAt) => first.shift() ?? (tool === 'pay' && heldAt ? REJECTED : FREE),
  );
  const decision = { type: 'reject', by: 'ann', reason: 'Bad deploy.' };
  expect(noted('decision')).toMatchObject(['1.1', '1.3'].map((callId) => ({ callId, decision, paused: true })));
  const content = 'A person rejected this call, so it did not run. Reason: Bad deploy.';
  expect(noted('tool')).toMatchObject(['1.1', '1.3', '2.1'].map((callId) => ({ callId, kind: 'rejected', content })));
  expect([pay.calls.length, mail.calls.length, ending.usage.toolCalls]).toEqual([0, 1, 1]);
});

test('a call that no worker could tell about asks for the rejections since then, and so do those behind it', async () => {
  const pay = spyTool('pay', 'write');
  const first = [{ type: 'cannot_tell', cause: 'No answer.', heldAt: 7 }];
  const agent = agentOf([pay], [[PAY, { tool: 'pay', args: { cents: 6 } }], 'Done.']);
  const { noted } = await scene(agent, (_, heldAt) => first.shift() ?? (heldAt === 7 ? REJECTED : FREE));
  expect([noted('tool').map(({ kind }) => kind), pay.calls]).toEqual([['rejected', 'rejected'], []]);
});

test('a run that is terminated while a call is held has no unknown outcome', async () => {
  const endings = [];
  await scene(agentOf([spyTool('pay', 'write')], [PAY, 'Done.']), (_, __, { host }) => {
    if (!host.run.waits.isEmpty) endings.push(asEnded(host.run)[1]);
    return endings.length === 0 ? paused() : FREE;
  });
  expect(endings).toMatchObject([{ code: 'terminated', unknownOutcomes: [], usage: { toolCalls: 0 } }]);
});

describe('an idempotent call', () => {
  function failingOnce(error) {
    const keys = [];
    const pay = spyTool('pay', 'idempotent', (_, { idempotencyKey }) => {
      if (keys.push(idempotencyKey) === 1) throw error;
      return 'paid';
    });
    return { pay, keys };
  }
  const hungUp = () => Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });

  test('that was only refused is held, and keeps its idempotency key', async () => {
    const { pay, keys } = failingOnce(new ToolError('rate_limited', 'Later.'));
    const { waits, ending } = await scene(agentOf([pay], [PAY, 'Done.']), [FREE, FREE, paused()]);
    expect([waits.length, ending.unknownOutcomes]).toEqual([1, []]);
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test('that may have acted has an unknown outcome, and a repeat has its idempotency key', async () => {
    const { pay, keys } = failingOnce(hungUp());
    const { waits, noted } = await scene(agentOf([pay], [PAY, PAY, 'Done.']), [FREE, FREE, paused()], {
      decisions: [{ type: 'approve' }],
    });
    expect(waits).toEqual([]);
    expect(noted('tool')).toMatchObject([{ status: 'unknown', content: expect.stringContaining('was paused') }]);
    expect(noted('approval')).toMatchObject([{ approval: { why: 'unknown_outcome' } }]);
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test('that may have acted is tried again once a worker can tell', async () => {
    const { pay, keys } = failingOnce(hungUp());
    const { ending } = await scene(agentOf([pay], [PAY, 'Done.']), [FREE, FREE, UNSURE]);
    expect(ending.unknownOutcomes).toEqual([]);
    expect(keys).toEqual([keys[0], keys[0]]);
  });
});

test("a chat's user learns that a call waits, and none of the operator's reasons", async () => {
  const { noted } = await scene(agentOf([spyTool('pay', 'write')], [PAY, 'Done.']), [paused(), REJECTED]);
  const turns = new Turns('run', async () => true);
  await turns.read({ type: 'model', runId: 'run', text: '', calls: [{ id: '1.1', ...PAY }] });
  const updates = [];
  for (const event of ['wait', 'wait_ended', 'decision', 'tool'].flatMap(noted))
    updates.push(...(await turns.read(event)));
  expect(updates[0]).toEqual({ type: 'waiting', for: 'paused' });
  expect(updates.at(-1).part.errorText).toBe('This was not done.');
  expect(JSON.stringify(updates)).not.toMatch(/Wrong amounts|Bad deploy|ops|ann/);
});
