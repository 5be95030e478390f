import fc from 'fast-check';
import { agentTool, defineAgent, ToolError } from '../../../src';
import { scriptedModel, sharedState } from '../../../src/testing';
import { fromKey1 } from '../../../src/workflows/released';
import { Key } from '../../../src/workflows/shared/key';
import { play, spyTool } from '../../support/play';

const PAY = { tool: 'pay', args: { order: '7', cents: 5 } };
const lost = () => Promise.reject(new ToolError('timeout', 'No answer.'));
const refused = () => Promise.reject(new ToolError('failed', 'No funds.'));

/** A tool with a global key, and a way to run one more ticket with it. `acts` are its first calls. */
function bank({ acts = [], ...options } = {}) {
  const keys = [];
  const act = (_, { idempotencyKey }, number) =>
    keys.push(idempotencyKey) && (acts[number - 1]?.() ?? `receipt ${number}`);
  const pay = spyTool('pay', 'write', act, { key: ({ order }) => order, keyScope: 'global', ...options });
  const shared = sharedState();
  const ticket = (given, script = [PAY, 'Done.']) =>
    play({ tools: [pay], onFailure: 'undo' }, script, { shared, ...given });
  return { pay, keys, shared, ticket };
}

test('of runs that race, one pays and all get its receipt', async () => {
  const { pay, ticket } = bank();
  const runs = await Promise.all([ticket(), ticket(), ticket()]);
  expect(pay.calls).toHaveLength(1);
  expect(runs.map(({ results }) => results[0])).toEqual(runs.map(() => expect.stringContaining('receipt 1')));
});

describe('a repeat in another run', () => {
  const of = (tenant, more) => ({ labels: { tenant }, ...more });
  const approve = { decisions: [{ type: 'approve' }] };
  const shown = ({ approvals, requests }) => JSON.stringify([approvals, requests.at(-1).messages.slice(2)]);

  test('of a key with no scope waits even under autoApprove, and each approval is an action of its own', async () => {
    const { keys, ticket } = bank({ keyScope: undefined });
    await ticket();
    const unanswered = await ticket({ autoApprove: true });
    expect(unanswered.approvals).toMatchObject([{ why: 'repeat', explanation: expect.stringContaining('test-run') }]);
    expect(shown(unanswered)).not.toContain('receipt');
    for (const number of [2, 3]) expect((await ticket(approve)).results).toEqual([`receipt ${number}`]);
    expect(new Set(keys).size).toBe(3);
  });

  test('of a key whose scope is the run just runs', async () => {
    const { ticket } = bank({ keyScope: 'run' });
    await ticket();
    expect(await ticket()).toMatchObject({ approvals: [], results: ['receipt 2'] });
  });

  test('with other labels is shown nothing, and is then remembered for its own labels', async () => {
    const { keys, ticket } = bank();
    await ticket(of('a'), [{ ...PAY, args: { order: '7', cents: 8181 } }, 'Done.']);
    const first = await ticket(of('b', approve));
    expect(first).toMatchObject({ approvals: [{ why: 'repeat' }], results: ['receipt 2'] });
    expect(shown(first)).not.toMatch(/8181|receipt 1|"test-run"|Run test-run/);
    expect(await ticket(of('b'))).toMatchObject({ approvals: [], results: [expect.stringContaining('receipt 2')] });
    expect((await ticket({ labels: { tenant: 'b', ticket: '2' } })).approvals).toMatchObject([{ why: 'repeat' }]);
    expect(new Set(keys).size).toBe(2);
  });

  test("cannot settle another's unknown outcome, nor share its idempotency key", async () => {
    const { keys, ticket } = bank({ acts: [lost] });
    await ticket(of('a'));
    const theirs = await ticket(of('b', { decisions: [{ type: 'happened', result: 'paid' }, { type: 'approve' }] }));
    expect(theirs).toMatchObject({ approvals: [{ why: 'repeat' }], results: ['receipt 2'] });
    expect(shown(theirs)).not.toContain('No answer');
    expect((await ticket(of('a', approve))).approvals).toMatchObject([{ why: 'unknown_outcome' }]);
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 1, 0]);
  });

  test('that was approved and undone leaves the first action remembered', async () => {
    const { pay, ticket } = bank({ keyScope: undefined, undo() {} });
    await ticket();
    expect((await ticket(approve, [PAY])).undo.undone).toHaveLength(1);
    expect((await ticket()).approvals).toMatchObject([{ why: 'repeat' }]);
    expect(pay.calls).toHaveLength(2);
  });

  test('that is edited to another used key is asked about again', async () => {
    const { pay, ticket } = bank();
    for (const order of ['7', '8']) await ticket(of('a'), [{ ...PAY, args: { order } }, 'Done.']);
    const { approvals } = await ticket(of('b', { decisions: [{ type: 'edit', args: { order: '8' } }] }));
    expect([approvals.map(({ why }) => why), pay.calls.length]).toEqual([['repeat', 'repeat'], 2]);
  });

  test('never runs unasked or sees other labels, under any mix of tenants, endings and decisions', async () => {
    const ticketOf = fc.record({
      tenant: fc.constantFrom('a', 'b', 'c'),
      end: fc.constantFrom('well', 'well', 'refused', 'silent'),
      decisions: fc.array(
        fc.constantFrom(...['approve', 'approve', 'reject', 'not_happened'].map((type) => ({ type }))),
        { maxLength: 3 },
      ),
    });
    const holds = async (keyScope, tickets) => {
      const [acts, acted] = [[], []];
      const { keys, ticket } = bank({ keyScope, acts });
      for (const { tenant, end, decisions } of tickets) {
        const before = keys.length;
        acts[before] = { well: () => `secret-${tenant}`, refused, silent: lost }[end];
        const run = await ticket(of(tenant, { decisions }), [
          { ...PAY, args: { order: '7', of: `secret-${tenant}` } },
          'Done.',
        ]);
        expect(shown(run).replaceAll(`secret-${tenant}`, '')).not.toContain('secret');
        if (keys.length === before) continue;
        const key = keys.at(-1);
        if (acted.some((each) => each.end === 'well')) expect(run.approvals).not.toEqual([]);
        expect(acted.filter((each) => each.key === key && (each.tenant !== tenant || each.end === 'well'))).toEqual([]);
        acted.push({ tenant, end, key });
      }
    };
    const scenes = [fc.constantFrom('global', undefined), fc.array(ticketOf, { minLength: 2, maxLength: 6 })];
    await fc.assert(fc.asyncProperty(...scenes, holds), { seed: 2424, numRuns: 100 });
  });
});

test('a key that 0.2.0 carried over holds, and shows its action to nobody', () => {
  const done = { token: 't', digest: 'd', brief: 'theirs', result: 'receipt' };
  const saved = fromKey1({ action: 'a', ttlMs: 9, expiresAt: 9, done, doubts: [], waiting: [], watching: [] });
  const key = new Key({ now: () => 0, uuid: () => 'b' }, saved);
  expect(key.ask({ runId: 'run', execution: 'e', despite: [], labels: [] })).toEqual({ type: 'repeat', id: 'others' });
});

test('other arguments under a used key are a conflict', async () => {
  const { pay, ticket } = bank();
  await ticket();
  const { results } = await ticket({}, [{ tool: 'pay', args: { order: '7', cents: 6 } }, 'Done.']);
  expect(results[0]).toContain('conflicts with a finished one');
  expect(pay.calls).toHaveLength(1);
});

test('nobody is asked to approve what is done, and a rejection does not use the key up', async () => {
  const { pay, ticket } = bank({ needsApproval: true });
  await ticket({ decisions: [{ type: 'reject' }] });
  await ticket({ decisions: [{ type: 'approve' }] });
  expect(await ticket()).toMatchObject({ approvals: [], results: [expect.stringContaining('receipt 1')] });
  expect(pay.calls).toHaveLength(1);
});

test('an edit is checked against the key of its new arguments', async () => {
  const { pay, ticket } = bank({ needsApproval: true });
  await ticket({ decisions: [{ type: 'approve' }] });
  const decisions = [{ type: 'edit', args: PAY.args }];
  const { results } = await ticket({ decisions }, [{ tool: 'pay', args: { order: '8', cents: 5 } }, 'Done.']);
  expect(results[0]).toContain('receipt 1');
  expect(pay.calls).toHaveLength(1);
});

test('a plain failure frees the key, and the next attempt has the same idempotency key', async () => {
  const { keys, ticket } = bank({ acts: [refused] });
  await ticket();
  expect((await ticket()).results).toEqual(['receipt 2']);
  expect(keys).toEqual([keys[0], keys[0]]);
});

test('an undo frees the key under a new idempotency key, and only the run that paid undoes', async () => {
  const undo = jest.fn();
  const { keys, ticket } = bank({ undo });
  await ticket({}, [PAY]);
  expect((await ticket()).results).toEqual(['receipt 2']);
  await ticket({}, [PAY]);
  expect(undo).toHaveBeenCalledTimes(1);
  expect(new Set(keys).size).toBe(2);
});

test.each([
  ['fails leaves the action done', refused, []],
  ['is unknown holds other runs back', lost, [{ why: 'unknown_outcome' }]],
])('an undo that %s', async (_, undo, approvals) => {
  const { pay, ticket } = bank({ undo });
  await ticket({}, [PAY]);
  expect(await ticket()).toMatchObject({ approvals });
  expect(pay.calls).toHaveLength(1);
});

test.each([[{ type: 'not_happened' }], [{ type: 'approve' }]])(
  'an action whose undo is unknown has a new idempotency key after %j',
  async (decision) => {
    const { keys, shared, ticket } = bank({ undo: lost });
    await ticket({}, [PAY]);
    // On a server the call can reach the key before the settlement does.
    shared.outcomes.clear();
    await ticket({ decisions: [decision] });
    expect(new Set(keys).size).toBe(2);
  },
);

test('an action that a run has seen as done is not undone while an earlier call of its reply runs', async () => {
  const { pay, shared } = bank({ undo() {}, needsApproval: true });
  const options = { shared, decisions: [{ type: 'approve' }] };
  let fail, paid;
  const [mayFail, hasPaid] = [new Promise((resolve) => (fail = resolve)), new Promise((resolve) => (paid = resolve))];
  const hold = spyTool('hold', 'read', () => (paid(), mayFail));
  const first = play({ tools: [pay, hold], onFailure: 'undo' }, [PAY, { tool: 'hold' }], options);
  await hasPaid;
  const slow = spyTool('slow', 'read', () => (fail(), first.then(() => 'ok')));
  const { results } = await play({ tools: [pay, slow] }, [[{ tool: 'slow' }, PAY], 'Done.'], options);
  expect(results[1]).toMatch(/already done.*receipt 1/s);
  expect((await first).undo).toMatchObject({ undone: [], notUndone: [{ reliedOnBy: ['test-run-2'] }] });
});

test('an edit on whose arguments the key fails is refused', async () => {
  const { pay, ticket } = bank({ needsApproval: true, key: ({ order }) => order.trim() });
  await ticket({ decisions: [{ type: 'edit', args: { order: 7 } }] });
  expect(pay.calls).toEqual([]);
});

test('a run does not wait for a hold of its own whose grant it never heard of', () => {
  const key = new Key({ now: () => 0, uuid: () => 'action' });
  const question = { runId: 'run', execution: 'first', ttlMs: 1_000, despite: [] };
  key.ask({ ...question, hold: { runId: 'run', execution: 'first', report: { outcome: {} } } });
  expect(key.ask({ ...question, execution: 'other' }).type).toBe('busy');
  expect(key.ask(question).type).toBe('free');
});

test('a key lasts for keyTtl from its action, and is then a new action', async () => {
  const { keys, shared, ticket } = bank({ keyTtl: '10d' });
  const counts = [];
  for (let run = 0; run < 3; run++, shared.advance('6d')) counts.push((await ticket(), new Set(keys).size));
  expect(counts).toEqual([1, 1, 2]);
});

describe('an unknown outcome', () => {
  test('holds back every run, whatever time has passed and even with autoApprove', async () => {
    const { pay, shared, ticket } = bank({ acts: [lost] });
    await ticket();
    shared.advance('400d');
    expect(await ticket({ autoApprove: true })).toMatchObject({ approvals: [{ why: 'unknown_outcome' }] });
    expect(pay.calls).toHaveLength(1);
  });

  test.each([
    [{ type: 'happened', result: 'receipt 0' }, 'receipt 0', 1],
    [{ type: 'not_happened' }, 'receipt 2', 2],
    [{ type: 'approve' }, 'receipt 2', 2],
  ])('answered with %j in one run is answered for the next', async (decision, receipt, calls) => {
    const { keys, ticket } = bank({ acts: [lost] });
    await ticket();
    await ticket({ decisions: [decision] });
    expect(await ticket()).toMatchObject({ approvals: [], results: [expect.stringContaining(receipt)] });
    expect(keys).toEqual(Array(calls).fill(keys[0]));
  });

  test('still holds after a call that was let past it has failed', async () => {
    const { ticket } = bank({ acts: [lost, refused] });
    await ticket();
    await ticket({ decisions: [{ type: 'approve' }] });
    expect(await ticket()).toMatchObject({ approvals: [{ why: 'unknown_outcome' }] });
  });
});

test("a thread's key holds for its runs and their sub-agents, and for no others", async () => {
  const { pay, shared, ticket } = bank({ keyScope: 'thread' });
  const clerk = defineAgent({ name: 'clerk', instructions: 'Help.', model: scriptedModel([]), tools: [pay] });
  const delegating = [{ tool: 'clerk', args: { task: 'Pay.' } }, PAY, 'Paid.', 'Done.'];
  await play({ tools: [agentTool(clerk, { description: 'Helps.' })] }, delegating, { shared, thread: 'a' });
  const counts = [];
  for (const thread of ['a', 'b', undefined, undefined]) counts.push((await ticket({ thread }), pay.calls.length));
  expect(counts).toEqual([1, 2, 3, 4]);
});

test.each([
  [{ keyScope: 'global', key: undefined }, 'keyScope: it needs a key'],
  [{ keyScope: 'run', keyTtl: '1d' }, 'keyTtl: it needs a key that outlasts the run'],
])('%j is refused', (options, message) => {
  expect(() => bank(options)).toThrow(message);
});

describe("a question from the holder's own execution", () => {
  const holdOf = (token) => ({ runId: 'run', execution: 'e', token, brief: '', report: { outcome: { id: token } } });
  const asking = { runId: 'run', execution: 'e', ttlMs: 60_000, despite: [] };
  function held() {
    const key = new Key({ now: () => 0, uuid: () => 'action', has: () => true });
    key.ask({ ...asking, deadline: 20, hold: holdOf('2.1') });
    return key;
  }
  const answerToOthers = (key) => key.ask({ ...asking, runId: 'other', execution: 'other', deadline: 99 }).type;

  test.each([
    ['a look', { deadline: 10 }],
    ['a look of the same workflow task', { deadline: 20 }],
    ['a reservation of an earlier call', { deadline: 10, hold: holdOf('1.1') }],
    ['the same reservation', { deadline: 20, hold: holdOf('2.1') }],
  ])('that comes late, as %s, leaves the key held and its result is kept', (_, late) => {
    const key = held();
    key.ask({ ...asking, ...late });
    expect(answerToOthers(key)).toBe('busy');
    key.hear({ type: 'done', id: '2.1', result: 'receipt' });
    expect(answerToOthers(key)).toBe('done');
  });

  test('that is newer shows that the grant was lost, and frees the key', () => {
    const key = held();
    key.ask({ ...asking, deadline: 30 });
    expect(answerToOthers(key)).toBe('free');
  });
});

test('under any race, failure, lost worker and undo, one payment stands at most', async () => {
  const ticketOf = fc.record({ fails: fc.boolean(), losesWorker: fc.boolean(), after: fc.nat(40) });
  const outcomes = fc.array(fc.constantFrom('well', 'well', 'refused', 'silent'), { minLength: 12, maxLength: 12 });
  let most = 0;
  const holds = async (tickets, ends) => {
    let standing = 0;
    const change = (by) => async () => {
      const end = ends.pop();
      if (end !== 'refused') standing += by;
      most = Math.max(most, standing);
      await new Promise(setImmediate);
      return { well: () => 'ok', refused, silent: lost }[end]();
    };
    const { ticket } = bank({ acts: Array(12).fill(change(1)), undo: change(-1) });
    await Promise.all(
      tickets.map(async ({ fails, losesWorker, after }) => {
        for (let tick = 0; tick < after; tick++) await Promise.resolve();
        const faults = losesWorker ? [{ type: 'lost_worker', tool: 'pay', ran: true }] : [];
        await ticket({ faults }, fails ? [PAY, PAY] : [PAY, 'Done.']);
      }),
    );
    expect(most).toBeLessThanOrEqual(1);
  };
  await fc.assert(fc.asyncProperty(fc.array(ticketOf, { minLength: 2, maxLength: 4 }), outcomes, holds), {
    seed: 1414,
    numRuns: 100,
  });
  expect(most).toBe(1);
});
