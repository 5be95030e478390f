// A history reads as it did for the release that recorded it. An event may gain fields, but a history gains no events.
import fs from 'node:fs';
import { AgentClient } from '../../src/client';
import { eventsFile, executionsOf, names, readRun, runIdsOf, serve } from '../support/histories';

describe.each(names)('the history %s', (name) => {
  const executions = executionsOf(name);
  const expected = JSON.parse(fs.readFileSync(eventsFile(name), 'utf8'));
  const client = new AgentClient(serve(executions));

  test('gives the events and the endings that it gave when it was recorded', async () => {
    expect(await Promise.all(runIdsOf(executions).map((id) => readRun(client, id)))).toMatchObject(expected);
  });

  test('goes on from a cursor that was given then', async () => {
    for (const { id, events } of expected) {
      // A late cursor skips the steps before it.
      for (const index of [0.5, 0.75, 0.9].map((share) => Math.floor(events.length * share))) {
        const rest = [];
        for await (const event of client.get(id).events({ follow: false, after: events[index].cursor }))
          rest.push(event);
        expect(rest).toMatchObject(events.slice(index + 1));
      }
    }
  });
});

test('a run of release 0.1 says that it stored too little to show a request', async () => {
  const run = new AgentClient(serve(executionsOf('continue-as-new'))).get('continue-as-new');
  await expect(run.request(1)).rejects.toMatchObject({ code: 'not_stored', message: expect.stringContaining('0.1') });
  await expect(run.request(1_000)).rejects.toMatchObject({ code: 'no_such_step' });
});

test('a step in an execution that retention has removed says so', async () => {
  const isContinued = ({ history }) =>
    history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  const run = new AgentClient(serve(executionsOf('continue-as-new').filter(isContinued))).get('continue-as-new');
  await expect(run.request(1)).rejects.toMatchObject({ code: 'expired' });
});
