import { defineAgent } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

test("a cancel with undo that comes together with the model's answer undoes", async () => {
  const tools = [spyTool('pay', 'write', undefined, { undo() {} })];
  const model = scriptedModel([{ tool: 'pay' }, 'Paid.']);
  const { host, world } = worldOf(defineAgent({ name: 'agent', instructions: 'Pay.', model, tools }), {
    after(_, { step }) {
      if (step === 2) world.cancelled = host.run.undoOnCancel = true;
    },
  });
  expect((await host.runToEnd()).ending).toMatchObject({ status: 'cancelled', undo: { undone: [{ tool: 'pay' }] } });
});
