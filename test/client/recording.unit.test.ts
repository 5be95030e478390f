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
