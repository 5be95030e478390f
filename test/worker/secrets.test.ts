// Secrets in the errors of users' code, on a real worker.
import { inspect } from 'node:util';
import { ToolError } from '../../src';
import { until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';
import { spyTool } from '../support/play';

const h = useHarness();
beforeAll(() => (process.env.SHOP_API_TOKEN = 'madeUpWord-0123'));
afterAll(() => delete process.env.SHOP_API_TOKEN);

const LEAK = 'https://shop:madeUpWord1@bank refused madeUpWord-0123';
const SCRUBBED = 'https://[hidden]@bank refused [hidden]';
const leak = () => Promise.reject(new Error(LEAK, { cause: new Error('Authorization: Bearer madeUpWord2') }));

/** With payloads as text. */
const textOf = (value) =>
  typeof value !== 'object' || !value
    ? String(value)
    : value instanceof Uint8Array
      ? Buffer.from(value).toString()
      : Object.values(value).map(textOf).join(' ');

test('the errors of tools and predicates reach the model and history without their secrets', async () => {
  const tools = [
    spyTool('plain', 'write', leak),
    spyTool('refusing', 'read', () => Promise.reject(new ToolError('not_found', LEAK, { hint: `Not ${LEAK}` }))),
    spyTool('asking', 'write', undefined, { needsApproval: leak }),
  ];
  const model = h.model([...tools.map(({ name }) => ask(name)), text('Done.')]);
  const run = await h.start(h.agent({ model, tools, onEnd: leak }));
  await run.result();
  const told = inspect(model.seen.requests.at(-1), { depth: null });
  const history = textOf(await h.client.temporal.workflow.getHandle(run.id).fetchHistory());
  expect(told.split(SCRUBBED)).toHaveLength(5);
  expect(history).toContain(SCRUBBED);
  expect(told + history).not.toContain('madeUpWord');
});

test("a hook's failure, which Temporal keeps with its stack, and a refusal of authorize hold no secret", async () => {
  const tools = [spyTool('pay', 'write', undefined, { needsApproval: true })];
  const model = h.model([ask('pay'), text('Done.')]);
  const run = await h.start(h.agent({ model, tools, onApproval: leak, authorize: leak }));
  const [approval] = await h.pending(run);
  const handle = h.client.temporal.workflow.getHandle(run.id);
  const failure = await until(async () => (await handle.describe()).raw.pendingActivities[0]?.lastFailure);
  expect(failure).toMatchObject({
    message: expect.stringContaining(SCRUBBED),
    stackTrace: expect.stringContaining('secrets.test'),
  });
  await expect(run.decide(approval.id, { type: 'approve' })).rejects.toThrow(SCRUBBED);
  expect(textOf([failure, await handle.fetchHistory()])).not.toContain('madeUpWord');
  await run.cancel();
  await expect(run.result()).rejects.toThrow('cancelled');
});
