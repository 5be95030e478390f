// What earlier releases stored must open in this one. docs/upgrades.md says how to add a history.
import { defaultPayloadConverter, noopMetricMeter } from '@temporalio/common';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import * as holdfast from '../../dist';
import { createActivities } from '../../dist/activities';
import { Agents } from '../../dist/activities/agents';
import { workflowCode } from '../../dist/worker/bundle';
import { executionIdOf, executionsOf, names, resetOf } from '../support/histories';
import { startModelServer } from '../support/model-server';
import { agentOf, scenarios } from '../support/scenarios';

const first = ({ payloads }) => defaultPayloadConverter.fromPayload(payloads[0]);

/** The executions that do not replay. */
async function replay(executions) {
  const failed = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(workflowCode(), executions)) {
    if (error) failed.push({ workflowId, error: error.name, message: error.message });
  }
  return failed;
}

let models;
beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), telemetryOptions: { logging: { forward: {} } } });
  models = await startModelServer();
});
afterAll(() => models.close());

test('every scenario has a history, and every history a scenario', () => {
  expect(names.toSorted()).toEqual(Object.keys(scenarios).toSorted());
});

test('every recorded history replays', async () => {
  expect(await replay(names.flatMap(executionsOf))).toEqual([]);
});

test('a history that the workflow would no longer produce does not replay, whether its run is closed or open', async () => {
  const changed = (name) => JSON.parse(JSON.stringify(executionsOf(name)).replace('"holdfast.tool"', '"other"'));
  expect(await replay(['limit', 'open-write'].flatMap(changed))).toMatchObject([
    { workflowId: 'limit', error: 'DeterminismViolationError' },
    { workflowId: 'open-write', error: 'DeterminismViolationError' },
  ]);
});

/** The activities that ran users' code, over all executions, in the order in which they were scheduled. */
function callsOf(executions) {
  const calls = executions.flatMap(({ workflowId, history }) => {
    const { events } = historyFromJSON(history);
    const execution = executionIdOf(events);
    const own = events.slice(events.indexOf(resetOf(events)) + 1);
    return own.flatMap(({ eventId, eventTime, activityTaskScheduledEventAttributes: scheduled }) => {
      if (!scheduled || /(Thread|reportOutcome|askCallers|note)$/.test(scheduled.activityType.name)) return [];
      const its = (kind) =>
        events
          .map((each) => each[`activityTask${kind}EventAttributes`])
          .find((each) => each?.scheduledEventId.equals(eventId));
      const result = its('Completed')?.result;
      const threw = its('Failed')?.failure.applicationFailureInfo.type;
      return {
        at: eventTime.seconds * 1e3 + eventTime.nanos / 1e6,
        name: scheduled.activityType.name,
        input: first(scheduled.input),
        attempts: its('Started')?.attempt ?? 1,
        where: { runId: workflowId, execution },
        // A call that was lost, or is still in flight, has none.
        outcome: result ? first(result) : threw && { threw },
      };
    });
  });
  return calls.sort((a, b) => a.at - b.at);
}

const attemptAt = (where, number) => ({
  ...where,
  number,
  failures: number - 1,
  taskQueue: 'recorded',
  unwanted: new AbortController().signal,
  cancelled: new AbortController().signal,
  log: { info() {} },
  meter: noopMetricMeter,
  claim: async () => 60_000,
  // History does not hold what a worker read with a query, and scripted replies do not depend on it.
  readTranscript: async ({ from, to }) => Array(to - from).fill({ role: 'user', content: 'Earlier.' }),
  searchAttributes: async () => 'none',
});

/** Times, ids and wording may differ from one release to the next. */
const gist = (outcome) =>
  JSON.parse(JSON.stringify({ outcome }), (key, value) =>
    ['ms', 'ref', 'native', 'hint'].includes(key) || (key === 'message' && typeof value === 'string')
      ? undefined
      : value,
  );

test.each(names)("today's activities make the same of the inputs recorded in %s", async (name) => {
  const activities = createActivities(new Agents(agentOf(holdfast, name, models)));
  const executions = executionsOf(name);

  for (const { workflowId, history } of executions) {
    const { workflowType, input } = historyFromJSON(history).events[0].workflowExecutionStartedEventAttributes;
    if (workflowType.name !== 'agentRun') continue;
    expect((await activities['holdfast.open'](first(input), attemptAt({ runId: workflowId }, 1))).type).toBe('opened');
  }
  const calls = callsOf(executions);
  expect(calls).not.toEqual([]);
  /** Today's names for the messages that the recording worker kept. */
  const refs = new Map();
  for (const { name, input, attempts, where, outcome } of calls) {
    if (input.transcript) {
      const tail = input.transcript.tail.map((each) => refs.get(each) ?? each);
      // The stand-ins for a thread's messages would not fit their digest.
      input.transcript = { ...input.transcript, tail, earlier: undefined };
    }
    let today;
    for (let number = 1; number <= attempts; number++) {
      today = await activities[name](input, attemptAt(where, number)).catch(({ type }) => ({ threw: type }));
    }
    if (outcome?.ref) refs.set(outcome.ref, today.ref);
    if (outcome !== undefined) expect(gist(today)).toMatchObject(gist(outcome));
  }
});
