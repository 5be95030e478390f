// The histories of all releases give recordings.
import { AgentClient, type Recording } from '../../src/client';
import { checkRecording } from '../../src/rehearsal/check-recording';
import { executionsOf, names, readRun, runIdsOf, serve } from '../support/histories';

const recordingOf = (name: string, id = name, executions = executionsOf(name)) =>
  new AgentClient(serve(executions)).get(id).recording();
const callsOf = ({ steps }: Recording) => steps.flatMap(({ calls }) => calls);

test.each(names)('the recordings of %s are valid, and agree with its events', async (name) => {
  const executions = executionsOf(name);
  for (const id of runIdsOf(executions)) {
    const recording = checkRecording(id, await recordingOf(name, id, executions));
    if (recording.incomplete?.includes('reset')) continue;
    const { events } = await readRun(new AgentClient(serve(executions)), id);
    const own = (type: string) => events.filter((event) => event.runId === id && event.type === type && !event.undo);
    const byId = (results: string[][]) => Object.fromEntries(results);
    const ended = callsOf(recording).filter(({ outcome }) => outcome !== 'open');
    expect(byId(ended.map(({ id, result }) => [id, result!]))).toEqual(
      byId(own('tool').map(({ callId, content }) => [callId, content])),
    );
    expect(recording.steps.map(({ reply }) => reply.text)).toEqual(own('model').map(({ text }) => text));
    const said = [...(recording.before ?? []), ...recording.steps.flatMap(({ then = [] }) => then)];
    expect(said).toHaveLength(own('message').length + own('emitted').length);
    const decided = callsOf(recording).flatMap(({ approvals = [] }) => approvals.filter(({ decision }) => decision));
    expect(decided).toHaveLength(own('decision').length);
    if (!recording.incomplete) expect(recording.ending!.status).toBe(own('end').at(-1).ending.status);
  }
});

test('a run whose first execution has expired is incomplete', async () => {
  const isContinued = ({ history }) =>
    history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  const name = 'continue-as-new';
  expect((await recordingOf(name)).incomplete).toBeUndefined();
  expect((await recordingOf(name, name, executionsOf(name).filter(isContinued))).incomplete).toMatch(/retention/);
});

test('a run whose sub-agent has expired is incomplete', async () => {
  const executions = executionsOf('sub-agent').filter(({ workflowId }) => !workflowId.includes('/'));
  expect((await recordingOf('sub-agent', 'sub-agent', executions)).incomplete).toMatch(/retention/);
});

test.each([
  ['open-approval', /still open/],
  ['open-sub-agent-approval', /^The run is still open\.$/],
  ['sub-agent-terminated', /sub-agent .* terminated/],
  ['reset-after-end', /was reset/],
])('the run %s is incomplete', async (name, why) => {
  expect((await recordingOf(name)).incomplete).toMatch(why);
});

test('a call that took the result of an earlier one is told from a call that was reconciled', async () => {
  const vias = async (name: string) => callsOf(await recordingOf(name)).map(({ outcome, via }) => [outcome, via]);
  expect(await vias('lost-write-happened')).toEqual([['done', 'reconcile']]);
  expect(await vias('lost-write-settled-by-worker')).toEqual([
    ['unknown', undefined],
    ['done', 'person'],
  ]);
});

test('an approval that a message has set aside belongs to the call that was made again', async () => {
  const [first, second] = (await recordingOf('message-keeps-approval')).steps;
  expect(first!.then).toMatchObject([{ type: 'message', during: 0 }]);
  expect(first!.calls[0]!.approvals).toBeUndefined();
  expect(second!.calls).toMatchObject([{ outcome: 'not_run', approvals: [{ decision: 'reject' }] }]);
});

test('a retried run is one recording with its last ending', async () => {
  const recording = await recordingOf('outage-and-retry');
  expect(recording).toMatchObject({ retries: 1, ending: { status: 'completed' } });
  expect(callsOf(recording)).toMatchObject([{ tool: 'pay', outcome: 'done' }]);
});

test.each([
  ['thread', 'thread-2', 2],
  ['renew-thread', 'renewed-2', 2],
  ['thread-late-turn', 'late-3', 6],
])('a run of %s has the messages that came before it', async (name, id, length) => {
  expect((await recordingOf(name, id)).earlier).toHaveLength(length);
});

test.each([
  ['quota-approved', 'quota-approved'],
  ['key-and-counter-continue-as-new', 'carried-2'],
])('an approval in %s says how much of the quota all runs had used', async (name, id) => {
  const approvals = callsOf(await recordingOf(name, id)).flatMap(({ approvals = [] }) => approvals);
  expect(approvals).toMatchObject([{ why: 'quota', quotaUsed: 4 }]);
});
