// What an operator sees of a folder's runs. The tests share its server.
import { AgentClient } from '../../src/client';
import { useCli } from '../support/cli';
import { until } from '../support/harness';
import { ask, failure, startModelServer, text, toolResults } from '../support/model-server';
import { startWire } from '../support/wire';

const AGENTS = `
import { agentTool, defineAgent, defineTool, openai, ToolError } from 'holdfast';
import { z } from 'zod';
const tool = (name, rest) => defineTool({ name, description: '', input: z.object({ note: z.string().optional() }), ...rest });
const agent = (name, tools) => defineAgent({ name, instructions: 'Work.', tools, model: openai('m') });
export default agent('clerk', [
  tool('pay', { needsApproval: true, run: () => 'paid' }),
  tool('wire', { run: () => Promise.reject(new ToolError('timeout', 'No answer.')) }),
  agentTool(agent('helper', []), { description: '' }),
]);`;

const NASTY = 'a\x1b[2J\x9b\x7f\u202e\rb\r\nc';
// eslint-disable-next-line no-control-regex
const RAW = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]/;

/** By task. */
const SCRIPTS = {
  pay: [ask('helper', { task: 'hello' }), ask('pay', { note: NASTY }), text('paid')],
  hello: [text('hello')],
  wire: [ask('wire', { note: NASTY }), text(NASTY)],
  fail: [failure(401, { message: 'The key was revoked.' })],
};

const folder = useCli();
let models, home, worker, client;

beforeAll(async () => {
  models = await startModelServer();
  models.add((request) => SCRIPTS[request.messages[1].content][toolResults(request).length], 'm');
  home = folder({ 'agents.mjs': AGENTS }, { OPENAI_BASE_URL: models.url, NO_COLOR: undefined });
  worker = home.start('worker', '--agents', 'agents.mjs', '--log-arguments');
  client = await AgentClient.connect({ address: (await worker.shows(/127\.0\.0\.1:\d+/))[0] });
});
afterAll(() => Promise.all([models.close(), client.close()]));

test('approvals shows the task and the labels, and the start of each id is enough to approve', async () => {
  const run = await client.start('clerk', 'pay', { id: 'ticket-alpha', labels: { tenant: 'acme' } });
  await until(async () => (await client.approvals()).length > 0);
  const [{ id }] = await run.approvals();

  expect((await home.run('approvals')).stdout).toMatch(/Labels: tenant=acme\n {2}Task:\n {2}│ pay\n/);
  expect(await home.run('approve', 'ticket-a', id.slice(0, 5))).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('"ticket-a" is run ticket-alpha.'),
  });
  expect(await run.result()).toMatchObject({ output: 'paid' });
});

test('approvals makes no request for each run', async () => {
  const runs = await Promise.all(['a', 'b'].map((tenant) => client.start('clerk', 'pay', { labels: { tenant } })));
  await until(async () => (await client.approvals()).length === 2);
  const wire = await startWire(client.temporal.connection.options.address);
  const listed = await folder({}, { TEMPORAL_ADDRESS: wire.address }).json('approvals');
  await wire.close();

  expect(listed.map(({ labels }) => labels.tenant).sort()).toEqual(['a', 'b']);
  expect(wire.calls.DescribeWorkflowExecution).toBeUndefined();
  for (const { runId, id } of listed) await client.get(runId).decide(id, { type: 'approve' });
  await Promise.all(runs.map((run) => run.result()));
});

test('list says why a run failed, and an ambiguous id is refused', async () => {
  const run = await client.start('clerk', 'fail', { id: 'ticket-beta' });
  const { code } = await run.result().catch((error) => error);
  await until(async () => !(await client.list({ state: 'failed' })[Symbol.asyncIterator]().next()).done);

  expect((await home.run('list')).stdout).toMatch(new RegExp(`FAILED WITH\nticket-beta .* ${code}: .*was revoked`));
  expect(await home.run('cancel', 'ticket-')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('more than one run: ticket-alpha, ticket-beta.'),
  });
});

test('neither a pipe nor the log gets a colour or a control character, and an outcome is settled by its start', async () => {
  await (await client.start('clerk', 'wire', { id: "it's wired" })).result();
  const { stdout, stderr } = await home.run('show', "it's");
  const [logged] = await worker.shows(/.*\\u202e.*/);
  expect(stdout).toContain('UNKNOWN');
  expect(stdout + stderr + logged).not.toMatch(RAW);

  await until(async () => (await client.unknownOutcomes()).length > 0);
  const [{ id }] = await client.unknownOutcomes();
  expect(await home.json('settle', id.slice(0, 20), '--not-happened')).toMatchObject({ id });
});

test('a new server keeps runs for 30 days, and report says when it is asked for more', async () => {
  expect((await home.run('report', '--since', '30d')).stderr).not.toContain('retention');
  expect((await home.run('report', '--since', '31d')).stderr).toContain('retention is 30 days');
});
