import { agentTool, defineAgent } from '../../../src';
import { parseHandBack } from '../../../src/protocol';
import { scriptedModel } from '../../../src/testing';
import { jsonBytes } from '../../../src/text';
import { unpack } from '../../../src/workflows/effects/packing';
import { toRecord } from '../../../src/workflows/effects/side-effect';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const asJson = (value) => JSON.parse(JSON.stringify(value));

async function runWithEveryKindOfEntry() {
  const [undo, key] = [() => {}, ({ n }) => `order ${n}`];
  const quota = { by: () => 'all', max: 100, per: '1d' };
  const options = {
    plain: {},
    undoable: { undo },
    keyed: { key },
    own: { key, keyScope: 'run', undo },
    shared: { key, quota, undo },
    lost: { undo },
  };
  const tools = Object.entries(options).map(([name, rest]) =>
    spyTool(name, 'write', ({ n }) => (n ? { n } : null), rest),
  );
  const calls = (from) =>
    [0, 1].flatMap((n) => tools.slice(0, -1).map(({ name }) => ({ tool: name, args: { n: from + n } })));
  const hire = { tool: 'clerk', args: { task: 'Pay.' } };
  const model = scriptedModel([calls(0), { tool: 'lost' }, hire, calls(2), 'Paid.', 'Done.']);
  const clerk = agentTool(defineAgent({ name: 'clerk', instructions: 'Pay.', model, tools }), { description: 'Pays.' });
  const agent = defineAgent({ name: 'main', instructions: 'Go.', model, tools: [...tools, clerk] });
  const { host } = worldOf(agent, { faults: [{ tool: 'lost', type: 'lost_worker' }] });
  return { back: await host.runToEnd(), records: asJson(host.run.ledger.effects.map(toRecord)) };
}

test('a packed ledger gives back every record as it was, in its order', async () => {
  const { back, records } = await runWithEveryKindOfEntry();
  expect(records).toHaveLength(21);
  expect(asJson(unpack(parseHandBack(back)))).toEqual(records);
  expect(back.ledger).toMatchObject([{ tool: 'lost' }]);
  expect(jsonBytes([back.ledger, back.packed])).toBeLessThan(jsonBytes(records));
});

test('a hand-back with a row that leads nowhere is malformed', async () => {
  const { back } = await runWithEveryKindOfEntry();
  for (const row of [null, { kind: 99, callId: '1.1' }, { kind: 0 }, 'row'])
    expect(parseHandBack({ ...back, packed: { ...back.packed, rows: [...back.packed.rows, row] } })).toBeUndefined();
});
