import { z } from 'zod';
import { agentTool, defineAgent, defineTool, openai } from '../../src';
import { holdfast } from '../../src/worker';

const model = openai('local', { baseURL: 'http://127.0.0.1:9/v1' });
const tool = (rest) => defineTool({ name: 'pay', description: '', input: z.object({}), run() {}, ...rest });
const agent = (rest) => defineAgent({ name: 'support', instructions: '', model, ...rest });

test.each([
  [() => tool({ name: 'pay now' }), /tool "pay now": name: expected 1 to 64/],
  [() => tool({ input: z.string() }), /input of tool "pay": its root must be/],
  [() => tool({ input: z.object({ at: z.date() }) }), /input of tool "pay": Date cannot be represented/],
  [() => tool({ needApproval: true }), /unknown option "needApproval" \(known: .*needsApproval/],
  [() => tool({ timeout: '30' }), /timeout: expected a duration/],
  [() => tool({ retry: { attempts: 3 } }), /a write is attempted once/],
  [() => tool({ local: true }), /local: .*needs effect "read"/],
  [() => agent({ tools: [tool(), tool()] }), /agent "support": two tools are named "pay"/],
  [() => agent({ tools: [[tool()]] }), /spread a list of tools/],
  [() => agent({ limits: { modelCalls: -1 } }), /limits\.modelCalls/],
  [() => agent({ limits: { steps: 1 } }), /unknown option "steps"/],
  [() => agent({ limits: { perTool: { pya: 1 } }, tools: [tool()] }), /no tool "pya" \(tools: pay\)/],
  [() => agent({ limits: { costUsd: 1 } }), /needs the price of model "local"/],
  [() => agent({ approvalTimeout: Number.MAX_SAFE_INTEGER }), /approvalTimeout: expected at most 365 days/],
  [() => agent({ model: 'gpt-4o' }), /expected a model, such as openai/],
  [() => openai('m', { params: { tools: [] } }), /params: Holdfast decides "tools"/],
  [() => holdfast([agent(), agent()]), /two are named "support"/],
  [() => holdfast(agent({ tools: [agentTool(agent(), { description: '' })] })), /two are named "support"/],
  [() => holdfast({ name: 'support' }), /expected an agent from defineAgent/],
])('a bad definition is refused by name: %s', (define, message) => expect(define).toThrow(message));
