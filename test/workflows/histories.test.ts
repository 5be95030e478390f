// What earlier releases stored must open in this one. docs/architecture.md says how to add a history.
import fs from 'node:fs';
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

/** The patches that an execution took: those of its markers, and those that `holdfast.open` named in its policy. */
function patchesOf({ history }) {
  return historyFromJSON(history).events.flatMap(({ markerRecordedEventAttributes: marker }) => {
    if (marker?.markerName === 'core_patch') return first(marker.details['patch-data']).id;
    return (marker?.details.result && first(marker.details.result)?.policy?.changes) ?? [];
  });
}

test('the new side of every patch is in a history', () => {
  const source = fs.readFileSync(require.resolve('../../src/workflows/versions.ts'), 'utf8');
  const declared = [...source.matchAll(/^ +\| '(.+)'/gm)].map(([, change]) => change);
  const recorded = new Set(names.flatMap(executionsOf).flatMap(patchesOf));
  expect([...recorded].toSorted()).toEqual(declared.toSorted());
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
      if (
        !scheduled ||
        /(Thread|reportOutcome|countOutcome|askCallers|note|queryEnded|retryOnEnd|forward)$/.test(
          scheduled.activityType.name,
        )
      )
        return [];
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
  earlier: number === 1 ? 'refused' : undefined,
  taskQueue: 'recorded',
  unwanted: new AbortController().signal,
  cancelled: new AbortController().signal,
  log: { info() {} },
  meter: noopMetricMeter,
  claim: async () => 60_000,
  // History does not hold what a worker read with a query, and scripted replies do not depend on it.
  // A page of one message leaves the rest to the input, which has the newest messages.
  readTranscript: async () => [{ role: 'user', content: 'Earlier.' }],
  searchAttributes: async () => 'none',
});

/** Times, ids, folders and wording may differ from one release to the next. */
function lastingPart(key, value) {
  if (key === 'kept') return { path: value.path, change: value.change };
  const isWording = key === 'hint' || (key === 'message' && typeof value === 'string');
  return isWording || ['ms', 'ref', 'native', 'origins'].includes(key) ? undefined : value;
}
const gist = (outcome) => JSON.parse(JSON.stringify({ outcome }), lastingPart);

test.each(names)("today's activities make the same of the inputs recorded in %s", async (name) => {
  /** What the recording worker knew of the pauses. */
  let pauseAnswer;
  const pauses = { check: async () => pauseAnswer ?? { type: 'free' } };
  const activities = createActivities(new Agents(agentOf(holdfast, name, models)), {}, pauses);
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
  /** Today's copies of the files that the recording worker replaced. */
  const copies = new Map();
  for (const { name, input, attempts, where, outcome } of calls) {
    // The stand-ins for a thread's messages have none of its failed calls.
    if (input.transcript?.earlier && outcome?.prompt?.usualFailures) {
      delete outcome.prompt.usualFailures;
      delete outcome.prompt.digests.failureCount;
      delete outcome.prompt.digests.failures;
    }
    // Nor have stand-ins any outside text.
    if (input.transcript?.earlier || input.transcript?.epoch > 0)
      for (const call of outcome?.verdict?.calls ?? []) for (const key of ['checked', 'untrusted']) delete call[key];
    if (input.transcript) {
      const tail = input.transcript.tail.map((each) => refs.get(each) ?? each);
      // The stand-ins for a thread's messages would not fit their digest.
      input.transcript = { ...input.transcript, tail, earlier: undefined };
    }
    pauseAnswer = name === 'holdfast.checkPause' ? outcome : outcome?.type === 'held' ? outcome.answer : undefined;
    let today;
    const asked = name === 'holdfast.restoreFile' ? copies.get(input.id) : input;
    for (let number = 1; number <= attempts; number++) {
      today = await activities[name](asked, attemptAt(where, number)).catch((error) => ({
        threw: error.type ?? error.name,
      }));
    }
    if (outcome?.ref) refs.set(outcome.ref, today.ref);
    if (outcome?.kept) copies.set(outcome.kept.id, today.kept);
    if (outcome !== undefined) expect(gist(today)).toMatchObject(gist(outcome));
  }
});
