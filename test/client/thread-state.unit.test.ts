import { currentMessages, visitorsOf } from '../../src/client/threads/state';
import { NO_USAGE } from '../../src/protocol';

const input = (value) => ({ payloads: [value] });
const said = (content) => ({ role: 'user', content });
const signal = (signalName, value, workflowId) => ({
  workflowExecutionSignaledEventAttributes: {
    signalName,
    input: input(value),
    externalWorkflowExecution: { workflowId },
  },
});
const leave = (runId, keep, content) =>
  signal('leave', { runId, memory: { keep, messages: [said(content)], usage: NO_USAGE, doubts: [] } }, runId);

function serverWith(...events) {
  const all = [{ workflowExecutionStartedEventAttributes: { originalExecutionRunId: 'first' } }, ...events];
  const history = { events: all.map((event, index) => ({ ...event, eventId: index + 1 })) };
  return { callOn: async () => ({ history }), decode: async (payload) => payload };
}

test('a run that leaves before the thread has signalled its turn has added its messages', async () => {
  const server = serverWith(
    signal('join', 'a'),
    signal('append', { messages: [said('Later.')] }),
    leave('a', 0, 'Go.'),
  );
  expect(await visitorsOf(server, 'desk')).toMatchObject({ queue: [], left: ['a'] });
  expect(await currentMessages(server, 'desk')).toEqual([said('Go.'), said('Later.')]);
});

test('a run that leaves while another has the turn adds no messages', async () => {
  const server = serverWith(signal('join', 'a'), signal('join', 'b'), leave('b', 0, 'Go.'));
  expect(await visitorsOf(server, 'desk')).toMatchObject({ queue: ['a'], left: ['b'] });
  expect(await currentMessages(server, 'desk')).toEqual([]);
});
