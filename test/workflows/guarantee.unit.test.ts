// The product's guarantee, under any mix of replies, faults, decisions and cancels.
import fc from 'fast-check';
import { agentTool, defineAgent, ToolError } from '../../src';
import { scriptedModel } from '../../src/testing';
import { spyTool } from '../support/play';
import { worldOf } from '../support/world';

const call = fc.record({
  tool: fc.constantFrom('pay', 'pay', 'refund', 'refund', 'look', 'clerk', 'missing'),
  order: fc.constantFrom('a', 'b'),
  large: fc.boolean(),
  /** What the service does. */
  ends: fc.constantFrom('well', 'well', 'well', 'refused', 'silent'),
});
const reply = fc.oneof({ weight: 8, arbitrary: fc.array(call, { minLength: 1, maxLength: 3 }) }, fc.constant('Done.'));
const scene = fc.record({
  // The script ends in a failure of the model, so that runs undo too.
  replies: fc.array(reply, { minLength: 1, maxLength: 8, size: 'max' }),
  faults: fc.array(
    fc.record({
      type: fc.constantFrom('timeout', 'rate_limit', 'lost_worker'),
      tool: fc.constantFrom('pay', 'refund', 'look', undefined),
      ran: fc.boolean(),
    }),
    { maxLength: 3 },
  ),
  decisions: fc.array(
    fc.constantFrom(
      { type: 'approve' },
      { type: 'approve' },
      { type: 'reject' },
      { type: 'not_happened' },
      { type: 'happened', result: 'It did.' },
      { type: 'edit', args: { order: 'b', large: true, ends: 'well' } },
    ),
    { maxLength: 8, size: 'max' },
  ),
  cancelAfter: fc.option(fc.nat(25), { freq: 2 }),
});

const seen = { begun: 0, approved: 0, unknown: 0, undone: 0, cancelled: 0, inSubAgent: 0 };

async function holds({ replies, faults, decisions, cancelAfter }) {
  /** Every write that the outside world saw begin. */
  const begun = [];
  let current;
  const act = (tool) => (args) => {
    const before = (type) => world.notes.filter((note) => note.type === type);
    const approved = before('decision').some(
      (note) => nameOf(note) === current && ['approve', 'edit'].includes(note.decision.type),
    );
    const doubted = before('tool').some(
      (note) =>
        note.status === 'unknown' &&
        note.tool === tool &&
        (tool === 'pay' || orders.get(nameOf(note)) === args.order) &&
        !before('decision').some(({ decision }) => decision.type.endsWith('happened')),
    );
    begun.push({ name: current, tool, ...args, approved, doubted });
    if (args.ends === 'refused') throw new ToolError('failed', 'No funds.');
    if (args.ends === 'silent') throw new ToolError('timeout', 'No answer.');
    return 'paid';
  };
  const nameOf = ({ runId, callId }) => `${runId} ${callId}`;
  const orders = new Map();
  const undone = [];
  const optionsOf = (tool) => ({
    needsApproval: ({ large }) => large,
    undo: ({ order }) => void undone.push({ tool, order }),
  });
  const tools = [
    spyTool('pay', 'write', act('pay'), optionsOf('pay')),
    spyTool('refund', 'write', act('refund'), { ...optionsOf('refund'), key: ({ order }) => order }),
    spyTool('look', 'read'),
  ];
  const model = scriptedModel(
    replies.map((each) =>
      Array.isArray(each) ? each.map(({ tool, ...args }) => ({ tool, args: { ...args, task: 'Help.' } })) : each,
    ),
  );
  const clerk = defineAgent({ name: 'clerk', instructions: 'Help.', model, tools });
  const agent = defineAgent({
    name: 'main',
    instructions: 'Do it.',
    onFailure: 'undo',
    model,
    tools: [...tools, agentTool(clerk, { description: 'Helps.' })],
  });

  const returned = new Map();
  let activities = 0;
  const { world, host } = worldOf(agent, {
    faults,
    decisions,
    after(name, { callId, undo }, output, { runId }) {
      if (name === 'holdfast.tool' && !undo) returned.set(nameOf({ runId, callId }), output.type);
      if (activities++ === cancelAfter) world.cancelled = true;
    },
  });
  const callTool = world.activities['holdfast.tool'];
  world.activities['holdfast.tool'] = (input, attempt) => {
    current = nameOf({ runId: attempt.runId, callId: input.callId });
    if (!input.undo) orders.set(current, input.args.order);
    return callTool(input, attempt);
  };
  const { ending } = await host.runToEnd();

  expect(new Set(begun.map(({ name }) => name)).size).toBe(begun.length);
  for (const write of begun) {
    const status = world.notes.findLast((note) => note.type === 'tool' && nameOf(note) === write.name)?.status;
    const reported = status ?? returned.get(write.name);
    const truthful = { well: ['done', 'unknown'], refused: ['failed', 'unknown'], silent: ['unknown'] };
    expect(truthful[write.ends]).toContain(reported);
    if (write.large || write.doubted) expect(write).toMatchObject({ approved: true });
    write.reported = reported;
  }
  for (const order of ['a', 'b']) {
    const done = begun.filter((each) => each.tool === 'refund' && each.order === order && each.reported === 'done');
    const reversed = undone.filter((each) => each.tool === 'refund' && each.order === order);
    expect(done.length).toBeLessThanOrEqual(1 + reversed.length);
  }
  const unknown = begun.filter(({ reported }) => reported === 'unknown').map(({ name }) => name);
  if (!world.notes.some(({ decision }) => decision?.type.endsWith('happened')))
    expect(ending.unknownOutcomes.map(nameOf)).toEqual(expect.arrayContaining(unknown));

  seen.begun += begun.length;
  seen.approved += begun.filter(({ approved }) => approved).length;
  seen.inSubAgent += begun.filter(({ name }) => name.includes('/')).length;
  seen.unknown += unknown.length;
  seen.undone += undone.length;
  seen.cancelled += Number(ending.status === 'cancelled');
}

test('a write begins at most once, never without its approval, and is reported as what it was or as unknown', async () => {
  await fc.assert(fc.asyncProperty(scene, holds), { seed: 20_262, numRuns: 200 });
  // The scenes have to reach each case, or the property says nothing about it.
  expect(Object.entries(seen).filter(([, count]) => count < 10)).toEqual([]);
});
