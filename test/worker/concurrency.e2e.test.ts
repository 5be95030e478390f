// How much a worker takes on at once, and which worker takes it.
import { createWorker } from '../../src/worker';
import { useFleet } from '../support/fleet';
import { eventsOf, until } from '../support/harness';
import { ask, text } from '../support/model-server';

const fleet = useFleet();
const times = (length, make) => Promise.all(Array.from({ length }, make));

/** Tools that hold until the test releases them. Each logs its run, and how many were running with it. */
const slowTools = (definition) => `
  let running = 0;
  const run = async (_, { runId }) => { log(runId + ' ' + ++running); await held(); running--; return 'ok'; };
  export default agent([tool('slow', { run, ...${definition} })]);`;
const script = ({ messages }) => (messages.at(-1).content === 'Go.' ? ask('slow') : text('Done.'));

async function waitingOn({ client }, queue, runs) {
  const queues = async (run) =>
    (await client.temporal.workflow.getHandle(run.id).fetchHistory()).events.map(
      (event) => event.activityTaskScheduledEventAttributes?.taskQueue.name,
    );
  return (await Promise.all(runs.map(queues))).filter((names) => names.includes(queue)).length;
}

test.concurrent('slow writes leave room for other runs, keep to their limit, and each runs once', async () => {
  const f = await fleet(slowTools(`{ effect: 'write' }`), script);
  await f.worker('--concurrency', '4', '--tool-concurrency', '3');
  const runs = await times(10, () => f.start());
  await until(async () => f.ledger().length === 3 && (await waitingOn(f, `${f.taskQueue}.tools`, runs)) >= 7);

  const other = await f.client.start('clerk', 'Hello.', { thread: f.taskQueue });
  expect(await other.result()).toMatchObject({ output: 'Done.' });
  const cancelled = runs.find(({ id }) => !f.ledger().join().includes(id));
  await cancelled.cancel();
  await expect(cancelled.result()).rejects.toMatchObject({ code: 'cancelled', unknownOutcomes: [] });

  f.release();
  const rest = runs.filter((run) => run !== cancelled);
  for (const run of rest) {
    expect(await run.result()).toMatchObject({ output: 'Done.', usage: { toolCalls: 1 }, unknownOutcomes: [] });
    const events = await eventsOf(run, 'tool_start', 'tool');
    expect(events).toMatchObject([{ type: 'tool_start' }, { type: 'tool', status: 'done', attempts: 1 }]);
  }
  const lines = f.ledger().map((line) => line.split(' '));
  expect(lines.map(([id]) => id).sort()).toEqual(rest.map(({ id }) => id).sort());
  expect(Math.max(...lines.map(([, running]) => Number(running)))).toBe(3);
});

test.concurrent('slow local reads of more runs than a worker has workflow tasks leave room too', async () => {
  const f = await fleet(slowTools(`{ effect: 'read', local: true }`), script);
  await f.worker();
  const runs = await times(42, () => f.start());
  await until(() => f.ledger().length >= 42);

  expect(await (await f.client.start('clerk', 'Hello.')).result()).toMatchObject({ output: 'Done.' });
  expect(await waitingOn(f, `${f.taskQueue}.tools`, runs)).toBeGreaterThanOrEqual(12);
  f.release();
  for (const run of runs) expect(await run.result()).toMatchObject({ output: 'Done.', usage: { toolCalls: 1 } });
});

test.concurrent('a worker that drains begins none of the calls that wait, and the next worker does', async () => {
  const f = await fleet(slowTools(`{ effect: 'write' }`), script);
  const worker = await f.worker('--tool-concurrency', '2');
  const runs = await times(4, () => f.start());
  await until(async () => f.ledger().length === 2 && (await waitingOn(f, `${f.taskQueue}.tools`, runs)) >= 2);

  const ended = worker.kill('SIGTERM');
  await worker.shows(/\.tools.*STOPPING|STOPPING.*\.tools/);
  f.release();
  await ended;
  expect(f.ledger()).toHaveLength(2);
  await f.worker();
  for (const run of runs) expect(await run.result()).toMatchObject({ output: 'Done.', unknownOutcomes: [] });
  expect(f.ledger()).toHaveLength(4);
});

test.concurrent('runs and their thread go to the current version of a deployment', async () => {
  const f = await fleet(`export default agent([tool('slow', { run: () => log(process.argv.at(-1)) })]);`, script);
  const deploymentName = f.taskQueue;
  const { workflowService } = f.client.temporal;
  for (const buildId of ['one', 'two']) {
    // With one slot, every call goes by the overflow queue.
    const worker = await f.worker('--tool-concurrency', '1', '--deployment', deploymentName, '--build-id', buildId);
    const request = { namespace: 'default', deploymentName, buildId };
    await until(async () => {
      const deploymentVersion = { deploymentName, buildId };
      const described = workflowService.describeWorkerDeploymentVersion({ namespace: 'default', deploymentVersion });
      const queues = (await described.catch(() => undefined))?.versionTaskQueues ?? [];
      return new Set(queues.map(({ name }) => name)).size === 2 && queues.length === 3;
    });
    await workflowService.setWorkerDeploymentCurrentVersion(request);
    expect(await (await f.start({ thread: f.taskQueue })).result()).toMatchObject({ output: 'Done.' });
    await worker.kill('SIGTERM');
  }
  expect(f.ledger()).toEqual(['one', 'two']);
  expect(f.model.requests.at(-1).messages.filter(({ role }) => role === 'user')).toHaveLength(2);
});

test.concurrent('a run whose workers are not of the current version says so, and goes on once they are', async () => {
  const f = await fleet('export default agent([]);', [text('Done.')]);
  // The longest names that are allowed.
  const [deploymentName, buildId] = [f.taskQueue.padEnd(108, 'a'), '1'.repeat(108)];
  const worker = await f.worker('--deployment', deploymentName, '--build-id', buildId);
  const { workflowService } = f.client.temporal;
  const queue = { namespace: 'default', taskQueue: { name: f.taskQueue }, taskQueueType: 1 };
  await until(async () => (await workflowService.describeTaskQueue(queue)).pollers.length > 0);

  const follower = f.home.start('run', 'Go.', '--agent', 'clerk', '--no-worker', '--thread', f.taskQueue);
  await follower.shows(/to workers of no deployment, and has workers of build "1+" of deployment.*set-current-version/);
  await workflowService.setWorkerDeploymentCurrentVersion({ namespace: 'default', deploymentName, buildId });
  expect(await follower.ended).toMatchObject({ code: 0, stderr: expect.not.stringMatching(/earlier run/) });
  expect((await worker.kill('SIGTERM')).code).toBe(0);
});

test.each([
  [{ concurrency: 0 }, /concurrency: Too small[^;]*$/],
  [{ concurrency: 99_999_999_999 }, 'concurrency: Too big'],
  [{ concurrency: 10, toolConcurrency: 10 }, 'toolConcurrency: expected less than concurrency'],
  [{ heartbeatInterval: '30s' }, 'heartbeatInterval: expected from "100ms" to "5s"'],
  [{ heartbeatInterval: '2' }, 'heartbeatInterval: expected from "100ms" to "5s"'],
  [{ deployment: { name: 'shop' } }, 'deployment.buildId'],
  [{ deployment: { name: 'shop.eu', buildId: '1' } }, 'deployment.name: expected a name with no dot'],
  [{ deployment: { name: 'shop:eu', buildId: '1' } }, 'deployment.name: expected a name with no dot or colon'],
  [{ deployment: { name: '__shop', buildId: '1' } }, 'deployment.name: expected no "__"'],
  [{ deployment: { name: 'shop', buildId: '__1' } }, 'deployment.buildId: expected no "__"'],
  [{ deployment: { name: 'shop', buildId: '1'.repeat(109) } }, 'deployment.buildId: 109 bytes'],
  [{ taskQueue: '/_sys/agents' }, 'task queue: expected no "/_sys/"'],
])('%j is refused', async (options, message) => {
  const address = process.env.TEST_TEMPORAL_ADDRESS;
  await expect(createWorker({ agents: [], address, ...options })).rejects.toThrow(message);
});
