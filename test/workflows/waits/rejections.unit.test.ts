import { agentTool, askUser, defineAgent } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { Rejections } from '../../../src/workflows/waits/rejections';
import { play, spyTool } from '../../support/play';

const REJECT = { type: 'reject', reason: 'Too much.' };
const APPROVE = { type: 'approve' };
const pay = (cents = 5) => ({ tool: 'pay', args: { cents } });
const CLERK = { tool: 'clerk', args: { task: 'Pay.' } };
const QUESTION = { tool: 'ask_user', args: { question: 'May I try again?' } };

/** The agent and its sub-agent take their replies from the one script. */
async function scene(script, decisions) {
  const tool = spyTool('pay', 'write', undefined, { needsApproval: true });
  const own = [tool, askUser()];
  const clerk = defineAgent({ name: 'clerk', instructions: 'Help.', model: scriptedModel([]), tools: own });
  const tools = [...own, agentTool(clerk, { description: 'Helps.' })];
  const { approvals, results } = await play({ tools }, [...script, 'Done.'], { decisions, answers: ['Yes.'] });
  return { asked: approvals.length, paid: tool.calls.length, results };
}

test('a rejected call gets the same rejection again, with its reason', async () => {
  const { results, ...counts } = await scene([pay(), pay()], [REJECT, APPROVE]);
  expect(counts).toEqual({ asked: 1, paid: 0 });
  expect(results).toEqual([expect.stringContaining('Too much.'), results[0]]);
});

test.each([
  ['by a sub-agent', [pay(), CLERK, pay(), 'No.']],
  ["by a sub-agent's caller", [CLERK, pay(), 'No.', pay()]],
  ['by the next sub-agent', [CLERK, pay(), 'No.', CLERK, pay(), 'No.']],
  ['after a message that came before the rejection', [CLERK, QUESTION, pay(), 'No.', pay()]],
])('a rejected call is not put to a person again %s', async (_, script) => {
  expect(await scene(script, [REJECT, APPROVE])).toMatchObject({ asked: 1, paid: 0 });
});

test.each([
  ['with other arguments', [pay(), pay(4)]],
  ['once a person has spoken', [pay(), QUESTION, pay()]],
  ['by a sub-agent to which a person has spoken', [pay(), CLERK, QUESTION, pay(), 'Paid.']],
  ['by the caller of a sub-agent to which a person has spoken', [CLERK, pay(), QUESTION, 'Go on.', pay()]],
  ['if it was asked about together with its twin', [[pay(), pay()]]],
])('a rejected call is put to a person again %s', async (_, script) => {
  expect(await scene(script, [REJECT, APPROVE])).toMatchObject({ asked: 2, paid: 1 });
});

describe('the record of rejections', () => {
  const run = { switches: { remembersRejections: true } };

  test('leaves out what a message has overtaken, in the run or in a sub-agent that had ended', () => {
    const rejections = new Rejections(run);
    rejections.recordMessage();
    rejections.record({ call: 'own' }, 0);
    rejections.takeBack({ messages: 0, calls: [{ call: 'of sub-agent' }] }, 0);
    expect(rejections.save().calls).toEqual([]);
  });

  test('fits into a checkpoint', () => {
    const rejections = new Rejections(run);
    for (let index = 0; index < 600; index++) rejections.record({ call: `${index}`, reason: 'x'.repeat(5_000) }, 0);
    const saved = JSON.stringify(rejections.save());
    expect(saved.length).toBeLessThan(20_000);
    expect(new Rejections(run, JSON.parse(saved)).of('100')).toEqual({ call: '100' });
  });
});
