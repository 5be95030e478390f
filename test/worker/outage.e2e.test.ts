import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { eventsOf, spyTool, until, useHarness } from '../support/harness';
import { startLine } from '../support/line';
import { ask, failure, text, toolResults } from '../support/model-server';

const h = useHarness();
const closers: (() => Promise<unknown>)[] = [];
afterAll(() => Promise.all(closers.map((close) => close())));

/** Temporal gives such a call up after 4 s. */
const SHORT = { timeout: '2s' };
const RECEIPT = { receipt: 'R-1' };
const refuse = () => Promise.reject(new ToolError('failed', 'The card was declined.'));

/** A run whose worker loses Temporal when its tool calls `cut`. */
async function cutOff(
  toolWith: (cut: () => void) => unknown,
  { script = [ask('pay'), text('Done.')], ...more }: { script?: unknown[]; [option: string]: unknown } = {},
) {
  const taskQueue = `outage-${randomUUID()}`;
  const line = await startLine(h.address);
  const client = await AgentClient.connect({ address: h.address, taskQueue });
  let wasCut = false;
  const model = h.model(script);
  const agent = h.agent({ model, tools: [toolWith(() => (line.cut(), (wasCut = true)))], ...more });
  const stops: (() => Promise<void>)[] = [];
  async function addWorker(address: string) {
    const worker = await createWorker({ address, taskQueue, agents: [agent], logLevel: 'ERROR', drainTime: 100 });
    const running = worker.run();
    stops.push(() => (worker.shutdown(), running));
  }
  closers.push(async () => {
    line.mend();
    await Promise.all(stops.map((stop) => stop()));
    await Promise.all([line.close(), client.close()]);
  });
  await addWorker(line.address);
  const run = await client.start(agent.name, 'Go.');
  await until(() => wasCut);
  const outcomes = async () => (await client.unknownOutcomes()).filter(({ runId }) => runId === run.id);

  return {
    run,
    model: model.seen,
    outcomes,
    addOtherWorker: () => addWorker(h.address),
    mendAfter: (ms: number) => sleep(ms).then(line.mend),
    /** Another worker gives the call up. Resolves with what the first has settled, once it is back. */
    async settledAfterOthersWentOn() {
      await addWorker(h.address);
      const [{ id }] = await until(() => outcomes().then((open) => open.length > 0 && open), 30_000);
      line.mend();
      return until(async () => (await client.unknownOutcome(id))?.settlement, 30_000);
    },
  };
}

const paying = (answer: () => unknown, options?: object) => (cut) =>
  spyTool('pay', 'write', () => (cut(), answer()), options);
const undoing = (answer: () => unknown) => (cut) =>
  spyTool('pay', 'write', () => RECEIPT, { ...SHORT, undo: () => (cut(), answer()) });
const FAILING = { script: [ask('pay'), failure(401)], onFailure: 'undo' };

describe('a worker that has lost Temporal', () => {
  test.concurrent('delivers a result after the SDK would have given up', async () => {
    const { run, model, mendAfter } = await cutOff(paying(() => RECEIPT));
    await mendAfter(12_000);
    expect((await run.result()).unknownOutcomes).toEqual([]);
    expect(toolResults(model.requests.at(-1))).toEqual([JSON.stringify(RECEIPT)]);
  });

  test.concurrent.each([
    ['a result', () => RECEIPT, 'done', JSON.stringify(RECEIPT)],
    ['a refusal', refuse, 'failed', 'The card was declined.'],
  ])('gives the model %s that Temporal has stopped waiting for', async (_, answer, status, words) => {
    const { run, model, mendAfter, outcomes } = await cutOff(paying(answer, SHORT));
    await mendAfter(6_000);
    expect((await run.result()).unknownOutcomes).toEqual([]);
    expect(toolResults(model.requests.at(-1))).toEqual([expect.stringContaining(words)]);
    expect(await eventsOf(run, 'tool')).toMatchObject([{ status }]);
    expect(await outcomes()).toEqual([]);
  });

  test.concurrent('is believed over a `reconcile` that has not found the payment yet', async () => {
    let isAsked = false;
    async function reconcile() {
      isAsked = true;
      const handle = h.client.temporal.workflow.getHandle(run.id);
      const isSignal = (event) => event.workflowExecutionSignaledEventAttributes;
      await until(async () => (await handle.fetchHistory()).events.some(isSignal));
      return { happened: false };
    }
    const { run, model, mendAfter, addOtherWorker } = await cutOff(
      paying(() => RECEIPT, { timeout: '12s', reconcile }),
    );
    await addOtherWorker();
    await until(() => isAsked);
    await mendAfter(0);
    await run.result();
    expect(toolResults(model.requests.at(-1))).toEqual([JSON.stringify(RECEIPT)]);
    expect(await run.sideEffects()).toMatchObject([{ tool: 'pay', status: 'done' }]);
  });

  test.concurrent('reports an undo that Temporal has stopped waiting for', async () => {
    const { run, mendAfter } = await cutOff(
      undoing(() => {}),
      FAILING,
    );
    await mendAfter(6_000);
    await expect(run.result()).rejects.toMatchObject({ undo: { undone: [{ tool: 'pay' }], unknown: [] } });
  });

  test.concurrent('lists the action as done after a refusal of its undo that came late', async () => {
    const { run, mendAfter } = await cutOff(undoing(refuse), FAILING);
    await mendAfter(6_000);
    await expect(run.result()).rejects.toMatchObject({ undo: { notUndone: [{ tool: 'pay' }], unknown: [] } });
    expect(await run.sideEffects()).toMatchObject([{ tool: 'pay', status: 'done' }]);
  });

  test.concurrent.each([
    ['a result', paying(() => RECEIPT, { ...SHORT, undo() {} }), {}, { type: 'happened', result: RECEIPT }],
    ['a refusal', paying(refuse, SHORT), {}, { type: 'not_happened', reason: 'The card was declined.' }],
    ['an undo', undoing(() => {}), FAILING, { type: 'not_happened' }],
    ['a refused undo', undoing(refuse), FAILING, { type: 'happened', result: expect.stringContaining('undo failed') }],
  ])('settles the outcome with %s after the run has gone on, past `authorize`', async (_, tool, more, settlement) => {
    const { settledAfterOthersWentOn } = await cutOff(tool, { ...more, authorize: () => false });
    expect(await settledAfterOthersWentOn()).toEqual({ ...settlement, by: 'holdfast worker' });
  });

  test.concurrent('answers a repeat that waits for a person, with what middleware lets the model see', async () => {
    const redact = { name: 'redact', wrapToolCall: async (call, next) => ({ ...(await next(call)), card: 'hidden' }) };
    let payments = 0;
    const { run, model, settledAfterOthersWentOn } = await cutOff(
      paying(() => (payments++, { ...RECEIPT, card: '4242' }), { ...SHORT, undo() {} }),
      { script: [ask('pay'), ask('pay'), text('Done.')], middleware: [redact] },
    );
    await settledAfterOthersWentOn();
    expect((await run.result()).unknownOutcomes).toEqual([]);
    expect(payments).toBe(1);
    expect(toolResults(model.requests.at(-1))[0]).toContain('could not reach Temporal');
    const read = JSON.stringify(model.requests.at(-1));
    expect(read).toContain('R-1');
    expect(read).not.toMatch(/4242"|4242\\|A person/);
  });
});
