// Workers, and what two of their processes share.
import { useFleet } from '../support/fleet';
import { until } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const fleet = useFleet();

test.concurrent("a model's request rate holds across workers", async () => {
  const middleware = `[{ name: 'who', wrapModelCall: (request, next) => (log(process.pid), next(request)) }]`;
  const rate = 4;
  const f = await fleet(
    `export default agent([], { model: { requestsPerSecond: ${rate} }, middleware: ${middleware} });`,
    [text('Done.')],
  );
  await Promise.all([f.worker(), f.worker()]);
  const runs = (length) => Promise.all(Array.from({ length }, async () => (await f.start()).result()));
  // A worker's first request is late while it loads its client, which would shorten the time measured below.
  await until(async () => (await runs(2), new Set(f.ledger()).size === 2));
  const warm = f.model.requests.length;
  await runs(28);

  // Temporal allows a first burst of one second's worth. At this rate for each worker, it would take half as long.
  const seconds = (f.model.requests.at(-1).at - f.model.requests[warm].at) / 1_000;
  expect(seconds).toBeGreaterThan((28 - 2 * rate) / rate);
  expect(new Set(f.ledger().slice(warm)).size).toBe(2);
});

test.concurrent('a tool with a task queue runs on the worker of that queue, and fails plainly with none', async () => {
  const f = await fleet(
    `const queue = process.env.HOLDFAST_TASK_QUEUE;
    const where = () => process.argv.at(-1);
    export default agent([
      tool('there', { taskQueue: queue + '-files', run: where }),
      tool('here', { run: where }),
      tool('nowhere', { taskQueue: queue + '-empty', timeout: '1s' }),
    ]);`,
    [ask('there'), ask('here'), ask('nowhere'), text('Done.')],
  );
  await Promise.all([f.worker(), f.worker('--task-queue', `${f.taskQueue}-files`)]);

  expect((await (await f.start()).result()).unknownOutcomes).toEqual([]);
  expect(toolResults(f.model.requests.at(-1))).toEqual([
    `${f.taskQueue}-files`,
    'worker',
    expect.stringMatching(/^Error \(not_started\): No worker took the call/),
  ]);
});
