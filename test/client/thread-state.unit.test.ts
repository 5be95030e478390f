import { joinedNewestFirst, maxBytesOf, queueOf } from '../../src/client/threads/recent';
import { currentMessages, visitorsOf } from '../../src/client/threads/state';
import { NO_USAGE, SIGNALS, SNAPSHOT_KEY } from '../../src/protocol';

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
  const numbered = all.map((event, index) => ({ ...event, eventId: index + 1 }));
  const service = {
    getWorkflowExecutionHistory: async () => ({ history: { events: numbered } }),
    getWorkflowExecutionHistoryReverse: async () => ({ history: { events: numbered.toReversed() } }),
  };
  return { callOn: (_, send) => send(service), decode: async (payload) => payload };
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

const snapshot = (value) => ({
  workflowPropertiesModifiedEventAttributes: { upsertedMemo: { fields: { [SNAPSHOT_KEY]: value } } },
});

async function joined(server) {
  const ids = [];
  for await (const id of joinedNewestFirst(server, 'desk')) ids.push(id);
  return ids;
}

test('a thread of an earlier release has no snapshot, and is read back to its start', async () => {
  const server = serverWith(signal('join', 'a'), signal('join', 'b'), leave('a', 0, 'Go.'), signal('join', 'c'));
  expect(await queueOf(server, 'desk')).toEqual({ queue: ['b', 'c'], lastToLeave: 'a' });
  expect(await maxBytesOf(server, 'desk')).toBe(JSON.stringify([said('Go.')]).length);
  expect(await joined(server)).toEqual(['c', 'b', 'a']);
});

test('signals that no worker has taken yet count on top of the snapshot', async () => {
  const server = serverWith(
    snapshot({ queue: ['a', 'b'], maxBytes: 1_000 }),
    leave('a', 7, 'Go.'),
    signal('append', { messages: [said('Later.')] }),
    signal('join', 'c'),
  );
  expect(await queueOf(server, 'desk')).toEqual({ queue: ['b', 'c'], lastToLeave: 'a' });
  expect(await maxBytesOf(server, 'desk')).toBe(1_000 + JSON.stringify([said('Go.'), said('Later.')]).length);
});

test('a refused run is not listed, though snapshots part its join, its refusal and its leave', async () => {
  const refusal = { signalName: SIGNALS.turnRefused, workflowExecution: { workflowId: 'other' } };
  const between = snapshot({ queue: ['a'], maxBytes: 2 });
  const server = serverWith(
    signal('join', 'a'),
    signal('join', 'other'),
    between,
    { signalExternalWorkflowExecutionInitiatedEventAttributes: refusal },
    between,
    leave('other', 0, 'Go.'),
  );
  expect(await joined(server)).toEqual(['a']);
});
