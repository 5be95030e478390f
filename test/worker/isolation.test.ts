// One run's trouble is its own: it neither ends nor fills the worker that other runs share.
import { setTimeout as sleep } from 'node:timers/promises';
import { useFleet } from '../support/fleet';
import { until } from '../support/harness';
import { ask, asks, text, toolResults } from '../support/model-server';

const fleet = useFleet();
const NOTIFY = 'holdfast.notify';

test.concurrent("a tool's stray rejection is logged with its tool and run, and the worker goes on", async () => {
  const harm = `tool('harm', { run: () => (void sleep(10).then(() => { throw new Error('No audit log.'); }), sleep(200)) })`;
  const outside = `process.on('SIGUSR2', () => Promise.reject(new Error('Not of any run.')));`;
  const f = await fleet(`${outside} export default agent([${harm}]);`, [ask('harm'), text('Done.')]);
  const [worker, run] = await Promise.all([f.worker(), f.start()]);

  const [line] = await worker.shows(/.*stray rejection.*/);
  expect(JSON.parse(line)).toMatchObject({ level: 'ERROR', runId: run.id, tool: 'harm', cause: 'No audit log.' });
  expect(await run.result()).toMatchObject({ output: 'Done.', unknownOutcomes: [] });
  // The rest of the program keeps Node's default.
  expect(await worker.kill('SIGUSR2')).toMatchObject({ code: 1, stderr: expect.stringContaining('Not of any run.') });
});

test.concurrent('slow hooks hold no slot, and each is still reported as done or tried again', async () => {
  const onApproval = `async ({ callId }) => {
    const isFirstTry = !existsSync('released');
    log(callId);
    await held();
    if (callId === '1.1' && isFirstTry) throw new Error('The chat is down.');
  }`;
  const calls = Array.from({ length: 100 }, (_, index) => ['pay', { index }]);
  const source = `export default agent([tool('pay', { needsApproval: true })], { onApproval: ${onApproval} });`;
  const f = await fleet(source, [asks(...calls), text('Hello.')]);
  const [, run] = await Promise.all([f.worker(), f.start()]);
  await until(() => f.ledger().length === 100);

  expect(await (await f.start()).result()).toMatchObject({ output: 'Hello.' });
  f.release();
  const handle = f.client.temporal.workflow.getHandle(run.id);
  const hooks = async () =>
    (await handle.describe()).raw.pendingActivities.filter((each) => each.activityType.name === NOTIFY);
  await until(async () => (await sleep(200, await hooks())).length === 0);
  expect(f.ledger().slice(100)).toEqual(['1.1']);
});

test.concurrent('a local read that keeps killing its worker is given up after its attempts', async () => {
  const run = `() => (log('crash'), process.kill(process.pid, 'SIGKILL'))`;
  const crash = `tool('crash', { effect: 'read', local: true, retry: { attempts: 1 }, run: ${run} })`;
  const look = `tool('look', { effect: 'read', local: true })`;
  const f = await fleet(`export default agent([${crash}, ${look}]);`, [ask('crash'), ask('look'), text('Done.')]);
  await f.client.temporal.workflow.start('agentRun', {
    workflowId: f.taskQueue,
    taskQueue: f.taskQueue,
    args: [{ agent: 'clerk', input: 'Go.' }],
    workflowTaskTimeout: '4s',
  });
  // Temporal does not count the first loss, of the worker that had the run cached.
  for (let crash = 1; crash <= 2; crash++) await f.home.start('worker').ended;
  await f.worker();

  expect(await f.client.get(f.taskQueue).result()).toMatchObject({ output: 'Done.' });
  expect(f.ledger()).toEqual(['crash', 'crash', 'look']);
  expect(toolResults(f.model.requests.at(-1))).toEqual([expect.stringMatching(/timeout.*worker was lost/), 'look']);
});
