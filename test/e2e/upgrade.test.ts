// The first release leaves runs in a `.holdfast/`, and today's CLI finishes them. The folder is made on the spot, since
// in a stored one the approvals would expire and retention would remove the closed runs.
import path from 'node:path';
import { useCli } from '../support/cli';
import { ask, failure, startModelServer, text, toolResults } from '../support/model-server';
import { buildRelease } from '../support/release';
import { pending, until } from '../support/until';

const AGENTS = `
import { appendFileSync } from 'node:fs';
import { agentTool, defineAgent, defineTool, openai, ToolError } from 'holdfast';
import { z } from 'zod';

const log = (line) => (appendFileSync('effects', line + '\\n'), line);
const tool = (name, rest) =>
  defineTool({ name, description: '', input: z.object({ of: z.string() }), run: ({ of }) => log(of + ': ' + name), ...rest });
const tools = [
  tool('look', { effect: 'read', run: () => 'nothing' }),
  tool('book', { key: ({ of }) => of, undo: ({ of }) => log(of + ': unbook') }),
  tool('pay', { needsApproval: true }),
  tool('wire', { run({ of }) { log(of + ': wire'); throw new ToolError('timeout', 'No answer.'); } }),
];
const agent = (name, tools) => defineAgent({ name, instructions: 'Work.', model: openai('scripted'), tools });
export default agent('clerk', [...tools, agentTool(agent('helper', tools), { description: 'Helps.' })]);
`;

let upgraded = false;
const steps = (of, ...tools) => tools.map((tool) => ask(tool, { of }));
const done = text('Done.');
const never = () => {};

/** The model's replies by task. A run's task is also its id. */
const replies = {
  approval: [...steps('approval', 'book', 'pay'), done],
  cancelled: steps('cancelled', 'book', 'pay'),
  'talk-1': [...steps('talk', 'wire'), text('Not sure.')],
  'talk-2': [...steps('talk', 'pay'), text('Paid.')],
  'talk-3': [...steps('talk', 'wire'), done],
  thinking: [...steps('thinking', 'book'), done],
  parent: [ask('helper', { task: 'child' }), ...steps('child', 'book'), done],
  child: [...steps('child', 'book', 'pay'), text('Helped.')],
  long: [...steps('long', 'book', 'pay', 'pay', 'book'), done],
  failed: [...steps('failed', 'book', 'book'), done],
  stopped: [...steps('stopped', 'look'), text('So far.')],
  'quiet-1': [text('Hello.')],
  'quiet-2': [done],
};

const taskOf = ({ messages }) => messages.findLast(({ role, content }) => role === 'user' && content in replies);

function reply(request) {
  const task = taskOf(request);
  const step = request.messages.slice(request.messages.indexOf(task)).filter(({ tool_calls }) => tool_calls).length;
  if (task.content === 'failed' && step === 1 && !upgraded) return failure(401);
  return task.content === 'thinking' && step === 1 && !upgraded ? never : replies[task.content][step];
}

const folder = useCli();
let models, model, home, before;

const requestsOf = (task) => model.requests.filter((request) => taskOf(request).content === task);
const wordsOf = ({ messages }) =>
  messages.filter(({ role, content }) => ['user', 'assistant'].includes(role) && content).map(({ content }) => content);
const effectsOf = (of) =>
  home
    .read('effects')
    .split('\n')
    .flatMap((line) => (line.startsWith(`${of}: `) ? line.slice(of.length + 2) : []));
const asJson = (value) => JSON.parse(JSON.stringify(value));

async function all(iterable) {
  const values = [];
  for await (const value of iterable) values.push(value);
  return values;
}

/** Temporal suggests continue-as-new at 4 MB of history. Signals that nothing handles get there soonest. */
async function lengthen(client, run) {
  const handle = client.temporal.workflow.getHandle(run.id);
  for (let count = 0; count < 11; count++) await handle.signal('padding', 'x'.repeat(400_000));
}

async function leaveRuns(client) {
  const start = (id, options) => client.start('clerk', id, { id, ...options });
  const finish = async (id, options) => (await start(id, options)).result().catch(() => {});
  await finish('failed');
  await finish('stopped', { limits: { modelCalls: 2 }, thread: 'stopped' });
  await finish('quiet-1', { thread: 'quiet' });
  await finish('talk-1', { thread: 'talk' });
  await pending(await start('talk-2', { thread: 'talk' }));
  await start('talk-3', { thread: 'talk' });
  for (const id of ['approval', 'cancelled', 'parent']) await pending(await start(id));

  const long = await start('long');
  const [first] = await pending(long);
  const { executionId } = await long.describe();
  await lengthen(client, long);
  await long.decide(first.id, { type: 'approve' });
  await until(async () => (await long.approvals()).some(({ id }) => id !== first.id));
  expect((await long.describe()).executionId).not.toBe(executionId);

  await start('thinking');
  await until(() => requestsOf('thinking').length === 2);
}

const STATES = {
  approval: 'waiting',
  cancelled: 'waiting',
  'talk-1': 'completed',
  'talk-2': 'waiting',
  'talk-3': 'queued',
  thinking: 'running',
  parent: 'running',
  'parent/1.1': 'waiting',
  long: 'waiting',
  failed: 'failed',
  stopped: 'stopped',
  'quiet-1': 'completed',
};
const statesOf = (runs) => Object.fromEntries(runs.map(({ id, state }) => [id, state]));

/** What the release's own client says of the folder. */
async function survey(client) {
  // Listings lag a moment.
  const runs = await until(async () => {
    const listed = await all(client.list());
    return Object.entries(STATES).every(([id, state]) => statesOf(listed)[id] === state) && listed;
  });
  const eventsOf = (id) => all(client.get(id).events({ follow: false }));
  const events = { failed: await eventsOf('failed'), stopped: await eventsOf('stopped'), long: await eventsOf('long') };
  return asJson({ runs, events, approvals: await client.approvals() });
}

beforeAll(async () => {
  const release = folder().dir;
  buildRelease('0.1.0', release);
  models = await startModelServer();
  model = models.add(reply, 'scripted');
  home = folder({ 'agents.ts': AGENTS }, { OPENAI_BASE_URL: models.url });

  const worker = home.startWith(path.join(release, 'dist/cli/main.js'), 'worker');
  const [, address] = await worker.shows(/Serving .* at (\S+)\.\n/);
  const { AgentClient } = await import(path.join(release, 'dist/client.js'));
  const client = await AgentClient.connect({ address });
  try {
    await leaveRuns(client);
    before = await survey(client);
  } finally {
    await client.close();
  }
  await worker.kill('SIGKILL');
  await until(() => !home.has('.holdfast/keeper.json'));

  upgraded = true;
  // This only spares each command a start of the server.
  await home.start('server').shows(/Ctrl-C stops it/);
}, 300_000);
afterAll(() => models?.close());

describe('with no worker', () => {
  test('the runs and their approvals are listed as they were', async () => {
    expect(await home.json('list')).toMatchObject(before.runs);
    expect(await home.json('approvals')).toMatchObject(before.approvals);
    expect(before.approvals).toHaveLength(5);
  });

  test.each(['failed', 'stopped', 'long'])('the run "%s" is shown as it was', async (id) => {
    expect(await home.json('show', id)).toMatchObject({ state: STATES[id], events: before.events[id] });
  });

  test('the eight open runs and the three threads replay', async () => {
    expect(await home.json('replay')).toMatchObject({ replayed: 11, failures: [] });
  });
});

function approve(runId) {
  const { id } = before.approvals.find((approval) => approval.runId === runId);
  return home.json('approve', runId, id);
}

test('`resume` finishes a run that was approved after the upgrade', async () => {
  expect(await approve('approval')).toMatchObject({ outcome: 'queued' });
  expect(await home.json('resume', 'approval')).toMatchObject({ status: 'completed', usage: { modelCalls: 3 } });
  expect(effectsOf('approval')).toEqual(['book', 'pay']);
});

describe("with today's worker", () => {
  const endOf = (id) => home.json('resume', id, '--no-worker');
  beforeAll(() => home.start('worker').shows(/Serving/));

  test('a model call that was cut off is made again, with the conversation so far', async () => {
    expect(await endOf('thinking')).toMatchObject({ status: 'completed', output: 'Done.' });
    expect(toolResults(requestsOf('thinking').at(-1))).toEqual(['thinking: book']);
    expect(effectsOf('thinking')).toEqual(['book']);
  });

  test("a queued run gets its turn, the thread's messages and its unknown outcome", async () => {
    await approve('talk-2');
    const { id, why } = await until(async () => (await home.json('approvals', 'talk-3'))[0]);
    expect(why).toBe('unknown_outcome');
    await home.json('approve', 'talk-3', id, '--happened', 'receipt 7');

    expect(await endOf('talk-3')).toMatchObject({ status: 'completed', unknownOutcomes: [] });
    expect(wordsOf(requestsOf('talk-3')[0])).toEqual(['talk-1', 'Not sure.', 'talk-2', 'Paid.', 'talk-3']);
    expect(effectsOf('talk')).toEqual(['wire', 'pay']);
  });

  test('a sub-agent hands back what it spent and what it did', async () => {
    await approve('parent/1.1');
    expect(await endOf('parent')).toMatchObject({ status: 'completed', usage: { modelCalls: 6 } });
    expect(toolResults(requestsOf('parent').at(-1))).toEqual([
      expect.stringMatching(/^Helped\.\nIts side effects that stand/),
      expect.stringContaining('child: book'),
    ]);
    expect(effectsOf('child')).toEqual(['book', 'pay']);
  });

  test('a run that had continued as new still knows its earlier side effects', async () => {
    await approve('long');
    expect(await endOf('long')).toMatchObject({ status: 'completed', usage: { modelCalls: 5 } });
    expect(effectsOf('long')).toEqual(['book', 'pay', 'pay']);
  });

  test('a cancel undoes what was done before the upgrade', async () => {
    await home.run('cancel', 'cancelled', '--undo');
    expect(await endOf('cancelled')).toMatchObject({ status: 'cancelled', undo: { undone: [{ tool: 'book' }] } });
    expect(effectsOf('cancelled')).toEqual(['book', 'unbook']);
  });

  test('a quiet thread goes on with its conversation', async () => {
    expect(await home.json('run', 'quiet-2', '--thread', 'quiet')).toMatchObject({ status: 'completed' });
    expect(wordsOf(requestsOf('quiet-2')[0])).toEqual(['quiet-1', 'Hello.', 'quiet-2']);
  });

  test('runs that had ended keep their endings, and do nothing again', async () => {
    for (const id of ['failed', 'stopped']) expect(await endOf(id)).toMatchObject(before.events[id].at(-1).ending);
    expect(effectsOf('failed')).toEqual(['book', 'unbook']);
  });

  test('a run that had failed is retried, and its model is told what was undone', async () => {
    expect(await home.json('retry', 'failed', '--no-worker')).toMatchObject({ status: 'completed' });
    expect(JSON.stringify(requestsOf('failed')[2].messages)).toMatch(/were undone.*book/);
    expect(effectsOf('failed')).toEqual(['book', 'unbook', 'book']);
  });

  test('a run that had stopped goes on with a higher limit', async () => {
    const ending = await home.json('retry', 'stopped', '--no-worker', '--max-model-calls', '5');
    expect(ending).toMatchObject({ status: 'completed', usage: { modelCalls: 3, toolCalls: 1 } });
  });
});
