import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mcpTools } from '../../src';
import { createWorker } from '../../src/worker';
import { until, useHarness } from '../support/harness';
import { listen } from '../support/mcp-server';
import { ask, text, toolResults } from '../support/model-server';

const h = useHarness();
const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-mcp-runs-')));
const cleanups = [];
afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
  fs.rmSync(scratch, { recursive: true });
});

async function agentWith(options, script) {
  const tools = await mcpTools(options);
  cleanups.push(tools[0].close);
  const model = h.model([...script, text('done')]);
  const offered = (step) => model.seen.requests[step].tools.map((tool) => tool.function.name);
  return { agent: h.agent({ model, tools }), offered, told: () => toolResults(model.seen.requests.at(-1)) };
}

function stdio(options) {
  const cwd = fs.mkdtempSync(join(scratch, 'server-'));
  return { command: process.execPath, args: [require.resolve('../support/mcp-server')], cwd, ...options };
}
const callsTo = ({ cwd }) => fs.readFileSync(join(cwd, 'calls'), 'utf8').trim().split('\n');

test('the published filesystem server writes only after approval, and its errors reach the model', async () => {
  const path = join(scratch, 'note.txt');
  const args = [require.resolve('@modelcontextprotocol/server-filesystem/dist/index.js'), scratch];
  const { agent, told } = await agentWith({ command: process.execPath, args, prefix: 'fs_', trustAnnotations: true }, [
    ask('fs_read_text_file', { path }),
    ask('fs_write_file', { path }),
    ask('fs_write_file', { path, content: '名前' }),
    ask('fs_read_text_file', { path }),
  ]);
  const run = await h.start(agent);
  const [approval] = await h.pending(run);
  expect([approval.tool, approval.args, fs.existsSync(path)]).toEqual([
    'fs_write_file',
    { path, content: '名前' },
    false,
  ]);
  await run.decide(approval.id, { type: 'approve' });

  expect(await run.result()).toMatchObject({ status: 'completed', unknownOutcomes: [] });
  expect(told()).toEqual([
    expect.stringContaining('ENOENT'),
    expect.stringMatching(/invalid_arguments[^]*content/),
    expect.stringContaining('wrote'),
    '名前',
  ]);
});

test("the filesystem server's deferred tools are offered once found, and keep their approval", async () => {
  const path = join(scratch, 'found.txt');
  const args = [require.resolve('@modelcontextprotocol/server-filesystem/dist/index.js'), scratch];
  const tools = { list_allowed_directories: { deferred: false } };
  const { agent, offered } = await agentWith(
    { command: process.execPath, args, prefix: 'fs_', deferred: true, tools },
    [ask('find_tools', { query: 'write a file' }), ask('fs_write_file', { path, content: 'found' })],
  );
  const run = await h.start(agent);
  const [approval] = await h.pending(run);
  expect([approval.tool, fs.existsSync(path)]).toEqual(['fs_write_file', false]);
  await run.decide(approval.id, { type: 'approve' });

  expect([(await run.result()).status, fs.readFileSync(path, 'utf8')]).toEqual(['completed', 'found']);
  expect(offered(0)).toEqual(['fs_list_allowed_directories', 'find_tools']);
  expect(offered(1)).toContain('fs_write_file');
});

test('a write in flight when its server dies is unknown, a repeat waits for a person, and reads reconnect', async () => {
  const server = stdio({ env: { TOKEN: 'sesame-123' }, needsApproval: false, tools: { echo: { effect: 'read' } } });
  const { agent, told } = await agentWith(server, [ask('die'), ask('echo', { word: 'back' }), ask('die')]);
  const run = await h.start(agent);
  const [approval] = await h.pending(run);
  expect(approval).toMatchObject({ tool: 'die', why: 'unknown_outcome' });
  await run.decide(approval.id, { type: 'reject' });

  const result = await run.result();
  expect(result.unknownOutcomes).toMatchObject([{ tool: 'die', cause: expect.stringContaining('crashed with') }]);
  expect(told().slice(0, 2)).toEqual([expect.stringMatching(/unknown/i), '{"word":"back"}']);
  expect(callsTo(server)).toEqual(['die', 'echo']);
  expect(JSON.stringify([result, told()])).not.toContain('sesame');
});

test('a write whose tool reports an error has an unknown outcome, since the tool may have acted first', async () => {
  const server = await listen();
  cleanups.push(server.stop);
  const reported = { isError: true, content: [{ type: 'text', text: 'The bank answered 502.' }] };
  const { agent, told } = await agentWith({ ...server.options, needsApproval: false }, [ask('give', reported)]);
  expect((await h.run(agent)).unknownOutcomes).toMatchObject([{ tool: 'give' }]);
  expect(told()).toEqual([expect.stringMatching(/unknown.*The bank answered 502/)]);
});

test('a read whose connection drops is retried in a new session, and the model never hears of it', async () => {
  const server = await listen();
  cleanups.push(server.stop);
  const { agent, told } = await agentWith({ ...server.options, tools: { a_b: { effect: 'read' } } }, [ask('a_b')]);
  const [first] = server.sessions.keys();
  server.intercept = (response) => response.destroy();
  expect(await h.run(agent)).toMatchObject({ status: 'completed', unknownOutcomes: [] });
  expect([told(), server.intercept, server.sessions.has(first)]).toEqual([['a_b'], undefined, false]);
});

test('a write whose session expired while its approval waited runs once, with no second approval', async () => {
  const server = await listen();
  cleanups.push(server.stop);
  const { agent, told } = await agentWith(server.options, [ask('a_b')]);
  const run = await h.start(agent);
  const [approval] = await h.pending(run);
  server.sessions.clear();
  await run.decide(approval.id, { type: 'approve' });

  expect(await run.result()).toMatchObject({ status: 'completed', unknownOutcomes: [] });
  expect({ told: told(), calls: server.calls }).toEqual({ told: ['a_b'], calls: ['a_b'] });
});

test('a write to a server that is down is a plain failure, not an unknown outcome', async () => {
  const server = await listen();
  const { agent, told } = await agentWith({ ...server.options, needsApproval: false }, [ask('a_b')]);
  await server.stop();
  expect(await h.run(agent)).toMatchObject({ status: 'completed', unknownOutcomes: [] });
  expect(told()).toEqual([expect.stringMatching(/transient[^]*ECONNREFUSED/)]);
});

test('a worker that stops ends the servers of its agents', async () => {
  const server = await listen();
  cleanups.push(server.stop);
  const { agent } = await agentWith(server.options, []);
  const worker = await createWorker({ agents: agent, address: h.address, taskQueue: `${h.taskQueue}-own` });
  await worker.runUntil(() => until(() => server.sessions.size === 1));
  expect(server.sessions.size).toBe(0);
});
