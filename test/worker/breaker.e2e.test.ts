import { randomUUID } from 'node:crypto';
import { defineTool } from '../../src';
import { z } from 'zod';
import { useFleet } from '../support/fleet';
import { spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';
import { freeAddress } from '../support/free-address';

const h = useHarness();
const fleet = useFleet();
const newName = () => `pay-${randomUUID().slice(0, 8)}`;
const pauseOf = async (tool) => (await h.client.pauses()).find((pause) => pause.tool === tool);

/** `fail` makes one unknown outcome in a run of its own, and resolves when the breaker has counted it. */
function failing(breaker, rest) {
  const tool = newName();
  const pay = spyTool(tool, 'write', () => Promise.reject(new Error('502')), { breaker, ...rest });
  async function fail() {
    const { runId } = await h.run(h.agent({ model: h.model([ask(tool), text('Done.')]), tools: [pay] }));
    const outcome = await until(async () => (await h.client.unknownOutcomes()).find((each) => each.runId === runId));
    await h.client.settle(outcome, { type: 'not_happened' });
    await h.client.temporal.workflow.getHandle(`holdfast-outcome/${outcome.id}`).result();
  }
  return { tool, fail };
}

test.concurrent('a breaker trips at its number, and counts afresh after an unpause', async () => {
  const { tool, fail } = failing({ unknownOutcomes: 2, per: '10m' }, { key: () => randomUUID() });
  for (let round = 0; round < 2; round++) {
    await fail();
    expect(await pauseOf(tool)).toBeUndefined();
    await fail();
    const reason = `2 unknown outcomes of ${tool} within 10 minutes.`;
    expect(await pauseOf(tool)).toEqual({
      id: expect.any(String),
      at: expect.any(String),
      tool,
      by: 'breaker',
      reason,
    });
    await h.client.unpause({ tool }, { by: 'ops' });
  }
});

test.concurrent('outcomes that were in flight when it tripped do not count after the unpause', async () => {
  let begun = 0;
  const run = async () => {
    begun++;
    await until(() => begun >= 5);
    throw new Error('502');
  };
  const { tool, fail } = failing({ unknownOutcomes: 2, per: '10m' }, { run });
  await Promise.all(Array.from({ length: 5 }, fail));
  await h.client.unpause({ tool }, { by: 'ops' });
  await fail();
  expect(await pauseOf(tool)).toBeUndefined();
});

test.concurrent('an outcome that has left the window does not count', async () => {
  const { tool, fail } = failing({ unknownOutcomes: 2, per: '1s' });
  await fail();
  await new Promise((resolve) => setTimeout(resolve, 1_000));
  await fail();
  expect(await pauseOf(tool)).toBeUndefined();
});

test.concurrent("a killed worker's call trips it, which the log and the metrics show", async () => {
  const tool = newName();
  const f = await fleet(
    `export default agent([tool('${tool}', {
      timeout: '3s', breaker: { unknownOutcomes: 1, per: '10m' }, run: () => (log('began'), held()) })]);`,
    [ask(tool), text('Done.')],
  );
  const [first] = await Promise.all([f.worker(), f.start()]);
  await f.logged('began');
  await first.kill('SIGKILL');
  const address = await freeAddress();
  const second = await f.worker('--metrics-address', address);
  const scrape = async (pattern) =>
    (await (await fetch(`http://${address}/metrics`)).text()).split('\n').filter((line) => pattern.test(line));
  await until(async () => (await scrape(/^holdfast_pauses.* [1-9]/)).length > 0 && pauseOf(tool));
  await until(async () => (await scrape(/^holdfast_breaker_trips.* 1$/)).length > 0);
  // The series that began at zero is the one that has grown.
  expect(await scrape(/^holdfast_breaker_trips/)).toEqual([expect.stringContaining(`tool="${tool}"`)]);
  expect((await second.kill('SIGTERM')).stderr).toMatch(/"breaker tripped".*"unknownOutcomes":1/);
  await h.client.unpause({ tool }, { by: 'ops' });
});

test.each([
  [{ effect: 'read' }, 'breaker: a read has no unknown outcome'],
  [{ breaker: { unknownOutcomes: 0, per: '1m' } }, 'breaker.unknownOutcomes'],
  [{ breaker: { unknownOutcomes: 1 } }, 'breaker.per'],
])('a tool with %j is refused', (given, message) => {
  const breaker = { unknownOutcomes: 3, per: '10m' };
  const definition = { name: 'pay', description: '', input: z.object({}), run() {}, breaker, ...given };
  expect(() => defineTool(definition)).toThrow(message);
});
