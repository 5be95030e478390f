// Where workflows run, and what the process that holds them notices of it.
import { AsyncLocalStorage } from 'node:async_hooks';
import { ThreadedVMWorkflowCreator } from '@temporalio/worker/lib/workflow/threaded-vm';
import { createWorker } from '../../src/worker';
import { useFleet } from '../support/fleet';
import { until } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const fleet = useFleet();
const settings = { agents: [], address: process.env.TEST_TEMPORAL_ADDRESS, taskQueue: 'sandbox', logLevel: 'ERROR' };
afterEach(() => jest.restoreAllMocks());

test("workflows need no thread of their own, and leave the process's globals and errors alone", async () => {
  const f = await fleet(
    `let threads = 0;
    process.on('worker', () => threads++);
    const { prepareStackTrace, stackTraceLimit } = Error;
    const look = () => ({
      threads,
      frozen: [URL, TextEncoder, TextDecoder, AbortController, Promise, Error].filter(Object.isFrozen).length,
      sameErrors: Error.prepareStackTrace === prepareStackTrace && Error.stackTraceLimit === stackTraceLimit,
      rejectionListeners: process.listenerCount('unhandledRejection'),
    });
    export default agent([tool('look', { run: look })]);`,
    [ask('look'), text('Done.')],
  );
  await f.worker();
  await (await f.start()).result();

  const seen = JSON.parse(toolResults(f.model.requests.at(-1))[0]);
  expect(seen).toEqual({ threads: 0, frozen: 0, sameErrors: true, rejectionListeners: 1 });
});

test('a stray rejection in a workflow fails its task, and the worker goes on', async () => {
  const faulty = `;{
    const workflows = __TEMPORAL__.importWorkflows;
    __TEMPORAL__.importWorkflows = () => ({ ...workflows(), faulty: async () => void Promise.reject('A fault.') });
  }`;
  // Holdfast has no such workflow, so the worker gets one with its bundle.
  const f = await fleet(
    `import vm from 'node:vm';
    vm.Script = class extends vm.Script {
      constructor(code, options) {
        super(options?.filename?.includes('workflow-bundle') ? code + ${JSON.stringify(`\n${faulty}`)} : code, options);
      }
    };
    export default agent([]);`,
    [text('Done.')],
  );
  await f.worker();
  const handle = await f.client.temporal.workflow.start('faulty', { workflowId: f.taskQueue, taskQueue: f.taskQueue });
  const failure = async () =>
    (await handle.fetchHistory()).events.find((event) => event.workflowTaskFailedEventAttributes);
  await until(failure);

  expect((await failure()).workflowTaskFailedEventAttributes.failure.message).toContain('A fault.');
  expect(await (await f.start()).result()).toMatchObject({ output: 'Done.' });
  await handle.terminate();
});

test('a worker that has stopped leaves no storage that every promise would pay for', async () => {
  const disable = jest.spyOn(AsyncLocalStorage.prototype, 'disable');
  const worker = await createWorker(settings);
  expect(disable).not.toHaveBeenCalled();
  await worker.runUntil(async () => {});
  expect(disable).toHaveBeenCalled();
});

test("a user's converter runs on the SDK's thread, which is told not to take a pause for a deadlock", async () => {
  const create = jest.spyOn(ThreadedVMWorkflowCreator, 'create');
  const dataConverter = { payloadConverterPath: require.resolve('./host-app/converter.js') };
  await (await createWorker({ ...settings, dataConverter })).runUntil(async () => {});
  expect(create.mock.calls[0][0]).toHaveProperty('isolateExecutionTimeoutMs', undefined);
});
