// `run` and `resume` with the built-in agent.
import fs from 'node:fs';
import os from 'node:os';
import { findEmbeddedServer } from '../../src/embedded';
import { useCli } from '../support/cli';
import { until } from '../support/harness';
import { ask, startModelServer, text, toolResults } from '../support/model-server';

const folder = useCli();
let models;
beforeAll(async () => (models = await startModelServer()));
afterAll(() => models.close());

/** A folder with a server of its own. */
const alone = (model, files = {}) => folder(files, { OPENAI_BASE_URL: models.url, OPENAI_MODEL: model.name });
const shared = (model, files = {}) =>
  folder(files, {
    OPENAI_BASE_URL: models.url,
    OPENAI_MODEL: model.name,
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
  });
const never = () => () => {};
const chunk = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`;

test('a first run reads .env, streams inert text, prints only the answer on stdout and leaves no server', async () => {
  let finish;
  const model = models.add([
    ask('search_files', { pattern: 'DB' }),
    (response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' }).write(chunk({ content: 'It is \x1b[2Jin ' }));
      finish = () => response.end(`${chunk({ content: 'config.py.' }, 'stop')}data: [DONE]\n\n`);
    },
  ]);
  const env = `\uFEFFOPENAI_BASE_URL=${models.url}\r\n  # mine\r\nOPENAI_MODEL=${model.name}\r\nOPENAI_API_KEY=file\r\n`;
  const home = folder({ '.env': env, 'config.py': 'DB = 1\n' }, { OPENAI_API_KEY: 'real' });

  const run = home.start('run', 'Where is DB?');
  await run.shows(/It is \\u001b\[2Jin $/);
  const { pid } = JSON.parse(home.read('.holdfast/keeper.json'));
  finish();
  const { code, stdout, stderr } = await run.ended;

  expect({ code, stdout }).toEqual({ code: 0, stdout: 'It is \\u001b[2Jin config.py.\n' });
  expect(stderr).toMatch(/http:\/\/127\.0\.0\.1:\d+\/namespaces\/default\/workflows\/run-/);
  expect(stderr).toMatch(/step 1 .*\d m?s · 60 tokens/);
  expect(stderr.match(/It is .*/g)).toEqual(['It is \\u001b[2Jin config.py.']);
  expect(toolResults(model.requests[1])[0]).toContain('config.py');
  expect(model.requests[0].headers.authorization).toBe('Bearer real');
  expect(await findEmbeddedServer(home.dir)).toBeUndefined();
  await until(() => !fs.existsSync(`/proc/${pid}/cwd`));
});

test('after SIGKILL, resume finishes with no finished model or tool call repeated', async () => {
  const model = models.add([ask('run_shell', { command: 'echo once >> log' }), never(), text('done')]);
  const home = alone(model);
  const run = home.start('run', 'Go.', '--yes', '--id', 'killed');
  await until(() => model.requests.length === 2);
  await run.kill('SIGKILL');
  await until(async () => !(await findEmbeddedServer(home.dir)));

  const elsewhere = folder({}, { OPENAI_BASE_URL: models.url });
  fs.renameSync(`${home.dir}/.holdfast`, `${elsewhere.dir}/.holdfast`);
  expect(await elsewhere.run('resume', 'killed')).toMatchObject({ code: 0, stdout: 'done\n' });
  expect([home.read('log'), elsewhere.has('log')]).toEqual(['once\n', false]);
  expect(model.requests.map((request) => toolResults(request).length)).toEqual([0, 1, 1]);
});

test('Ctrl-C lets a write finish and prints a command that resumes the run, in its own folder only', async () => {
  const command = 'touch begun; until [ -e go ]; do sleep 0.05; done; sleep 1; echo once >> log';
  const model = models.add([ask('run_shell', { command }), text('done')]);
  const home = shared(model);
  const id = `-it's $(touch x) ${Date.now()}`;
  const run = home.start('run', 'Go.', '--yes', `--id=${id}`);
  await until(() => home.has('begun'));
  run.kill('SIGINT');
  await run.shows(/Any write in flight finishes first/);
  fs.writeFileSync(`${home.dir}/go`, '');
  const { code, stderr } = await run.ended;
  expect([code, home.read('log')]).toEqual([130, 'once\n']);

  const [, resume] = stderr.match(/Pick it up with: (.*)/);
  expect(await shared(model).shell(resume)).toMatchObject({ code: 2, stderr: expect.stringMatching('another folder') });
  const resumed = await home.shell(resume);
  expect(resumed).toMatchObject({ code: 0, stdout: 'done\n' });
  expect(resumed.stderr).not.toMatch('UNKNOWN');
  expect([home.read('log'), home.has('x')]).toEqual(['once\n', false]);
  expect(fs.readdirSync(`${home.dir}/.holdfast`)).toEqual(['.gitignore']);
});

test('the terminal prompt shows all of a call, takes each kind of answer, and gives way to a second terminal', async () => {
  const hidden = `${'x'.repeat(5_000)}\u202e\x1b[8m end`;
  const write = (path, content = 'text\n') => ask('write_file', { path, content });
  const model = models.add([write('a', hidden), write('b'), write('c'), write('d'), text('all done')]);
  const home = shared(model);
  const run = home.terminal('run', 'Go.');
  const prompted = (path) => run.shows(new RegExp(`Approval (\\w+)[^?]*"path": "${path}"[^?]*Run write_file\\? `));

  run.type('y\n');
  await prompted('a');
  run.type('maybe\nn\n');
  await run.shows(/Reason/);
  run.type('too long\n');
  await prompted('b');
  run.type('y\n');
  await prompted('c');
  run.type('e\n');
  await run.shows(/as JSON/);
  run.type('{"path": "c"}\n');
  await run.shows(/content: [^]*Run write_file\? /);
  run.type('e\n{"path": "edited", "content": "mine"}\n');
  const [, approval] = await prompted('d');
  const [, id] = await run.shows(/Run (run-\w+)/);
  expect(await home.run('approve', id, approval, '--by', 'ops')).toMatchObject({ code: 0, stdout: 'Approved.\n' });

  const { code, stdout } = await run.ended;
  expect(code).toBe(0);
  expect(stdout).toContain(`│ +${'x'.repeat(5_000)}\\u202e\\u001b[8m end`);
  expect(stdout).not.toContain('"content": "x');
  expect(stdout).toContain('│ +text');
  expect(stdout).not.toContain('\x1b');
  expect(stdout).toContain(`rejected · by ${os.userInfo().username}`);
  expect(stdout).toContain('approved · by ops');
  expect(stdout.match(/all done/g)).toHaveLength(1);
  expect(fs.readdirSync(home.dir).sort()).toEqual(['.holdfast', 'b', 'd', 'edited']);
  expect(toolResults(model.requests[1])[0]).toContain('too long');
});

test('where an editor is set, the terminal prompt edits a call in it, and asks again if nothing was changed', async () => {
  const model = models.add([ask('run_shell', { command: 'touch theirs' }), text('done')]);
  const editor = 'if [ -e opened ]; then echo "touch mine" > "$1"; else touch opened; fi';
  const env = {
    OPENAI_BASE_URL: models.url,
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
    EDITOR: 'sh editor.sh',
  };
  const home = folder({ 'editor.sh': editor }, env);
  const run = home.terminal('run', 'Go.', '--model', model.name);
  await run.shows(/Run run_shell\? /);
  run.type('e\n');
  await run.shows(/Nothing was changed\.\s+Run run_shell\? /);
  run.type('e\n');
  expect((await run.ended).code).toBe(0);
  expect([home.has('mine'), home.has('theirs')]).toEqual([true, false]);
});

test('a server that counts fewer tokens than it was sent words is warned of once', async () => {
  const counted = (reply) => ({ body: { ...reply.body, usage: { prompt_tokens: 1_024, completion_tokens: 1 } } });
  const model = models.add([ask('list_files'), text('done')].map(counted));
  const { stdout, stderr } = await shared(model).run('run', 'Read this. '.repeat(1_500), '--json');
  expect(stderr.match(/seems to cut the prompt: it counted 1024 tokens/g)).toHaveLength(1);
  expect(JSON.parse(stdout)).toMatchObject({ output: 'done', usage: { inputTokens: 2_048 } });
  expect(stdout).not.toContain('promptCut');
});

test('two terminals in one folder use different models, and a limit ends one with code 3', async () => {
  const slow = models.add([ask('write_file', { path: 'a', content: 'A' }), text('first')]);
  const busy = models.add((_, index) => ask('list_files', { pattern: `*${index}` }));
  const home = shared(slow);
  const first = home.start('run', 'Go.');
  const [, reject] = await first.shows(/(holdfast reject .*)/);

  const limits = ['--max-model-calls', '2', '--on-limit', 'stop', '--allow-tools', 'list_files,read_file'];
  const second = await home.run('run', 'Go.', '--model', busy.name, '--json', ...limits);
  expect(second.code).toBe(3);
  expect(JSON.parse(second.stdout)).toMatchObject({ status: 'stopped', reason: 'model_calls' });
  expect(second.stderr).not.toContain('go on too');
  expect(busy.requests.map(({ tools }) => tools.length)).toEqual([2, 2]);

  expect((await home.shell(reject)).code).toBe(0);
  expect(await first.ended).toMatchObject({ code: 0, stdout: 'first\n' });
  expect(home.has('a')).toBe(false);
});

const BAD = `import { defineAgent, openai } from 'holdfast';\n\nexport default defineAgent({ name: 'a', instructions: '', model: openai('m'), limit: 1 });`;

test.each([
  ['no model is set up', {}, ['run', 'Go.'], /OPENAI_API_KEY[^]*holdfast demo/],
  ['a flag has a wrong value', {}, ['run', 'Go.', '--max-tokens', '1e3'], /--max-tokens.*whole number/],
  ['the agents file is missing', {}, ['worker', '--agents', 'none.ts'], /No agents file .*none\.ts/],
  ['it has no default export', { 'agents.ts': 'export const a = 1;' }, ['run', 'Go.'], /default export of agents\.ts/],
  ['a definition is wrong', { 'agents.ts': BAD }, ['run', 'Go.'], /agents\.ts:3: .*unknown option "limit"/],
  ['.env is UTF-16', { '.env': Buffer.from('\uFEFFA=1', 'utf16le') }, ['list'], /\.env is not UTF-8/],
  ['init would overwrite a file', { 'agents.ts': 'mine' }, ['init'], /exists already/],
])('when %s, the command says so, exits with 2 and changes nothing', async (_, files, args, message) => {
  const home = folder(files);
  expect(await home.run(...args)).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  expect(fs.readdirSync(home.dir).map((name) => [name, home.read(name)])).toEqual(
    Object.entries(files).map(([name, content]) => [name, String(content)]),
  );
});

test('looking at a folder with no runs gives it no server, also when .env is a folder', async () => {
  const home = folder({ '.env/pyvenv.cfg': '' });
  expect(await home.json('list')).toEqual([]);
  expect(await home.run('show', 'x')).toMatchObject({ code: 1, stderr: expect.stringMatching('has no runs') });
  expect(home.has('.holdfast')).toBe(false);
});

test('an unreachable server is named', async () => {
  const gone = await startModelServer();
  await gone.close();
  const { host } = new URL(gone.url);
  const { code, stderr } = await folder({}, { TEMPORAL_ADDRESS: host }).run('list');
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(host) });
});

test('the agent that init writes runs as it is, and a thread carries its conversation until it is deleted', async () => {
  const model = models.add([text('one'), text('two'), text('three')]);
  const home = shared(model);
  const thread = `thread-${Date.now()}`;
  await home.run('init');
  const flags = ['--thread', thread, '--context', '{"tenant":"acme"}'];
  for (const task of ['First.', 'Second.']) expect((await home.run('run', task, ...flags)).code).toBe(0);
  await home.run('delete-thread', thread);
  await home.run('run', 'Third.', ...flags);
  const heard = model.requests.map(({ messages }) => messages.slice(1).map(({ content }) => content));
  expect(heard).toEqual([['First.'], ['First.', 'one', 'Second.'], ['Third.']]);
});

test('a wrong tool name or address is wrong usage, and starts nothing', async () => {
  const home = alone(models.add([]));
  expect(await home.run('run', 'Go.', '--allow-tools', 'raed_file')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/no agents\.ts here[^]*no tool "raed_file"/),
  });
  expect(await folder({}, { OPENAI_BASE_URL: 'localhost:11434' }).run('run', 'Go.')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Invalid OPENAI_BASE_URL'),
  });
  expect(fs.readdirSync(home.dir)).toEqual([]);
});

test('a bug in a tool is shown with its line, which the model is not told', async () => {
  const model = models.add([ask('stock'), text('Sorry.')]);
  const source = `import { defineAgent, defineTool, openai } from 'holdfast';
    import { z } from 'zod';
    const run = (args: any) => args.item.count;
    const tools = [defineTool({ name: 'stock', description: '', input: z.object({}), run })];
    export default defineAgent({ name: 'shop', instructions: 'Help.', model: openai('${model.name}'), tools });`;
  const { stderr } = await shared(model, { 'agents.ts': source }).run('run', 'Go.');
  expect(stderr).toContain('thrown at agents.ts:3');
  expect(toolResults(model.requests[1])[0]).not.toContain('agents.ts');
});
