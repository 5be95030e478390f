// What earlier releases stored must open in this one. docs/upgrades.md says how to add a history.
import fs from 'node:fs';
import path from 'node:path';
import { defaultPayloadConverter, noopMetricMeter } from '@temporalio/common';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { createActivities } from '../../dist/activities';
import { Agents } from '../../dist/activities/agents';
import { workflowCode } from '../../dist/worker/bundle';
import { restore, STATE_VERSION } from '../../dist/workflows/run/state';
import { startModelServer } from '../support/model-server';
import { agentOf, scenarios } from '../support/scenarios';

const names = Object.keys(scenarios);
const executionsOf = (name) =>
  JSON.parse(fs.readFileSync(path.join(__dirname, '../histories', `${name}.json`), 'utf8'));
const first = ({ payloads }) => defaultPayloadConverter.fromPayload(payloads[0]);

async function replay(executions) {
  const errors = [];
  for await (const { error } of Worker.runReplayHistories(workflowCode(), executions)) errors.push(error?.name);
  return errors;
}

let models;
beforeAll(async () => {
  Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), telemetryOptions: { logging: { forward: {} } } });
  models = await startModelServer();
});
afterAll(() => models.close());

test('every recorded history replays', async () => {
  const executions = names.flatMap(executionsOf);
  expect(await replay(executions)).toEqual(executions.map(() => undefined));
});

test('a history that the workflow would no longer produce does not replay', async () => {
  const changed = JSON.stringify(executionsOf('limit')).replace('"holdfast.tool"', '"holdfast.other"');
  expect(await replay(JSON.parse(changed))).toEqual(['DeterminismViolationError']);
});

test('state from a newer release is left for a newer worker', () => {
  expect(() => restore({ version: STATE_VERSION + 1 })).toThrow('Upgrade this worker');
});

/** The activities that ran users' code, over all executions, in the order in which they were scheduled. */
function callsOf(executions) {
  const calls = executions.flatMap(({ workflowId, history }) => {
    const { events } = historyFromJSON(history);
    const execution = events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId;
    return events.flatMap(({ eventId, eventTime, activityTaskScheduledEventAttributes: scheduled }) => {
      if (!scheduled || scheduled.activityType.name.endsWith('Thread')) return [];
      const its = (kind) =>
        events
          .map((each) => each[`activityTask${kind}EventAttributes`])
          .find((each) => each?.scheduledEventId.equals(eventId));
      const result = its('Completed')?.result;
      return {
        at: eventTime.seconds * 1e3 + eventTime.nanos / 1e6,
        name: scheduled.activityType.name,
        input: first(scheduled.input),
        attempts: its('Started').attempt,
        where: { runId: workflowId, execution },
        outcome: result ? first(result) : { threw: its('Failed').failure.applicationFailureInfo.type },
      };
    });
  });
  return calls.sort((a, b) => a.at - b.at);
}

const attemptAt = (where, number) => ({
  ...where,
  number,
  taskQueue: 'recorded',
  unwanted: new AbortController().signal,
  cancelled: new AbortController().signal,
  log: { info() {} },
  meter: noopMetricMeter,
  claim: async () => 60_000,
  hasSearchAttributes: async () => false,
});

/** Times, ids and wording may differ from one release to the next. */
const gist = (outcome) =>
  JSON.parse(JSON.stringify({ outcome }), (key, value) =>
    ['ms', 'ref', 'native', 'hint'].includes(key) || (key === 'message' && typeof value === 'string')
      ? undefined
      : value,
  );

test.each(names)("today's activities make the same of the inputs recorded in %s", async (name) => {
  const activities = createActivities(new Agents(agentOf(name, models)));
  const executions = executionsOf(name);

  for (const { workflowId, history } of executions) {
    const { workflowType, input } = historyFromJSON(history).events[0].workflowExecutionStartedEventAttributes;
    if (workflowType.name !== 'agentRun') continue;
    expect((await activities['holdfast.open'](first(input), attemptAt({ runId: workflowId }, 1))).type).toBe('opened');
  }
  const calls = callsOf(executions);
  expect(calls).not.toEqual([]);
  for (const { name, input, attempts, where, outcome } of calls) {
    let today;
    for (let number = 1; number <= attempts; number++) {
      today = await activities[name](input, attemptAt(where, number)).catch(({ type }) => ({ threw: type }));
    }
    expect(gist(today)).toMatchObject(gist(outcome));
  }
});
