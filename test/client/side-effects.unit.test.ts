import { AgentClient } from '../../src/client';
import { executionsOf, serve } from '../support/histories';

const sideEffectsOf = async (name) =>
  (await new AgentClient(serve(executionsOf(name))).get(name).sideEffects()).map(({ runId, callId, tool, status }) =>
    `${runId.slice(name.length)} ${callId} ${tool} ${status}`.trim(),
  );

test.each([
  ['local-read', []],
  ['failed-with-undo', ['1.2 mail done', '1.3 hold done', '1.4 wire unknown']],
  ['lost-write', ['1.1 pay unknown']],
  ['lost-write-happened', ['1.1 pay done']],
  ['lost-write-not-happened', ['2.1 pay done']],
  ['continue-as-new', ['1.1 book done']],
  ['sub-agent', ['/1.1 1.1 book done']],
  ['sub-agent-terminated', []],
  ['reset-while-waiting', ['1.1 book done']],
  ['outage-and-retry', ['1.1 pay done']],
])('what stands of the recorded run %s', async (name, expected) => {
  expect(await sideEffectsOf(name)).toEqual(expected);
});
