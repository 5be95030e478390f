// Each release leaves runs in a `.holdfast/`, and today's CLI finishes them. The folder is made on the spot, since
// in a stored one the approvals would expire and retention would remove the closed runs.
import path from 'node:path';
import { useCli } from '../support/cli';
import { ask, failure, startModelServer, text, toolResults } from '../support/model-server';
import { buildRelease } from '../support/release';
import { pending, until } from '../support/until';

const PRELUDE = `
import { appendFileSync } from 'node:fs';
import { agentTool, defineAgent, defineTool, openai, ToolError, workspaceTools } from 'holdfast';
import { z } from 'zod';

const log = (line) => (appendFileSync('effects', line + '\\n'), line);
const tool = (name, rest) =>
  defineTool({ name, description: '', input: z.object({ of: z.string() }), run: ({ of }) => log(of + ': ' + name), ...rest });
const agent = (name, tools) => defineAgent({ name, instructions: 'Work.', model: openai('scripted'), tools });
const unanswered = ({ of }) => { log(of + ': wire'); throw new ToolError('timeout', 'No answer.'); };
const tools = [
  tool('look', { effect: 'read', run: () => 'nothing' }),
  tool('book', { key: ({ of }) => of, undo: ({ of }) => log(of + ': unbook') }),
  tool('pay', { needsApproval: true }),
];
`;

const AGENTS = {
  '0.1.0': `${PRELUDE}
tools.push(tool('wire', { run: unanswered }));
export default agent('clerk', [...tools, agentTool(agent('helper', tools), { description: 'Helps.' })]);
`,
  '0.2.0': `${PRELUDE}
const globalKey = { key: ({ of }) => of, keyScope: 'global' };
export default agent('clerk', [
  ...tools,
  tool('refund', globalKey),
  tool('wire', { ...globalKey, run: unanswered, undo: ({ of }, { result }) => log(of + ': unwire ' + result.id) }),
  tool('credit', { quota: { by: () => 'all', max: 1, per: '1d' } }),
  ...workspaceTools({ root: 'site', needsApproval: false }).filter(({ name }) => name === 'write_file'),
]);
`,
};

let upgraded;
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
  doomed: [...steps('doomed', 'book', 'pay'), failure(400)],
  paused: [...steps('paused', 'book', 'pay'), done],
  'refund-1': [...steps('order-7', 'refund'), done],
  'refund-2': [...steps('order-7', 'refund'), done],
  'credit-1': [...steps('credit-1', 'credit'), done],
  'credit-2': [...steps('credit-2', 'credit'), done],
  'wire-1': [...steps('invoice-3', 'wire'), text('Not sure.')],
  'wire-2': [...steps('invoice-3', 'wire'), done],
  'photo-1': [text('A lamp.')],
  'photo-2': [...steps('photo', 'pay'), text('Bought.')],
  'photo-3': [done],
  editing: [ask('write_file', { path: 'index.html', content: 'New.' }), ...steps('editing', 'pay')],
};

/** A message with files has parts. */
const textOf = ({ content }) => (Array.isArray(content) ? content[0].text : content);
const taskOf = ({ messages }) => messages.findLast((message) => message.role === 'user' && textOf(message) in replies);

function reply(request) {
  const message = taskOf(request);
  const task = textOf(message);
  const step = request.messages.slice(request.messages.indexOf(message)).filter(({ tool_calls }) => tool_calls).length;
  if (task === 'failed' && step === 1 && !upgraded) return failure(401);
  return task === 'thinking' && step === 1 && !upgraded ? never : replies[task][step];
}

const folder = useCli();
let models, model, home, before;

const requestsOf = (task) => model.requests.filter((request) => textOf(taskOf(request)) === task);
const wordsOf = ({ messages }) =>
  messages.filter(({ role, content }) => ['user', 'assistant'].includes(role) && content).map(textOf);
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

const statesOf = (runs) => Object.fromEntries(runs.map(({ id, state }) => [id, state]));

/** What the release's own client says of the folder, once its runs have these states. */
async function survey(client, states) {
  // Listings lag a moment.
  const runs = await until(async () => {
    const listed = await all(client.list());
    return Object.entries(states).every(([id, state]) => statesOf(listed)[id] === state) && listed;
  });
  const events = {};
  for (const id of Object.keys(states)) events[id] = await all(client.get(id).events({ follow: false }));
  return asJson({ runs, events, approvals: await client.approvals() });
}

/** Has a release leave runs in a new `home`, kills its worker, and starts today's server there. */
async function upgradeFrom(version, leaveRuns, states, files = {}) {
  upgraded = false;
  const release = folder().dir;
  buildRelease(version, release);
  home = folder({ 'agents.ts': AGENTS[version], ...files }, { OPENAI_BASE_URL: models.url });

  const command = (...args) => home.startWith(path.join(release, 'dist/cli/main.js'), ...args);
  const worker = command('worker');
  const [, address] = await worker.shows(/Serving .* at (\S+)\.\n/);
  const { AgentClient } = await import(path.join(release, 'dist/client.js'));
  const client = await AgentClient.connect({ address });
  const start = (id, options) => client.start('clerk', id, { id, ...options });
  const finish = async (id, options) => (await start(id, options)).result().catch(() => {});
  try {
    await leaveRuns({ client, command, start, finish });
    before = await survey(client, states);
  } finally {
    await client.close();
  }
  await worker.kill('SIGKILL');
  await until(() => !home.has('.holdfast/keeper.json'));

  upgraded = true;
  // This only spares each command a start of the server.
  await home.start('server').shows(/Ctrl-C stops it/);
}

function approve(runId) {
  const { id } = before.approvals.find((approval) => approval.runId === runId);
  return home.json('approve', runId, id);
}

const endOf = (id) => home.json('resume', id, '--no-worker');

beforeAll(async () => {
  models = await startModelServer();
  model = models.add(reply, 'scripted');
});
afterAll(() => models?.close());

describe('from 0.1.0', () => {
  /** Temporal suggests continue-as-new at 4 MB of history. Signals that nothing handles get there soonest. */
  async function lengthen(client, run) {
    const handle = client.temporal.workflow.getHandle(run.id);
    for (let count = 0; count < 11; count++) await handle.signal('padding', 'x'.repeat(400_000));
  }

  async function leaveRuns({ client, start, finish }) {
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

  beforeAll(() => upgradeFrom('0.1.0', leaveRuns, STATES), 300_000);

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

  test('`resume` finishes a run that was approved after the upgrade', async () => {
    expect(await approve('approval')).toMatchObject({ outcome: 'queued' });
    expect(await home.json('resume', 'approval')).toMatchObject({ status: 'completed', usage: { modelCalls: 3 } });
    expect(effectsOf('approval')).toEqual(['book', 'pay']);
  });

  describe("with today's worker", () => {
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
});

describe('from 0.2.0', () => {
  /** Too large for history, so it is in the blob store. */
  const photo = Buffer.concat([Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'), Buffer.alloc(300_000, 'lamp')]);
  const ON_WORKER = ['--agent', 'clerk', '--no-worker'];
  let outcomes;

  async function leaveRuns({ client, command, start, finish }) {
    const withPhoto = ['--id', 'photo-1', '--thread', 'photo', '--file', 'lamp.png', ...ON_WORKER];
    expect(await command('run', 'photo-1', ...withPhoto).ended).toMatchObject({ code: 0 });
    await Promise.all(['refund-1', 'credit-1', 'wire-1'].map((id) => finish(id)));
    await pending(await start('photo-2', { thread: 'photo' }));
    await start('photo-3', { thread: 'photo' });
    await Promise.all(['doomed', 'editing', 'paused', 'wire-2'].map(async (id) => pending(await start(id))));
    outcomes = asJson(await client.unknownOutcomes());
  }

  const STATES = {
    'refund-1': 'completed',
    'credit-1': 'completed',
    'wire-1': 'completed',
    'wire-2': 'waiting',
    'photo-1': 'completed',
    'photo-2': 'waiting',
    'photo-3': 'queued',
    doomed: 'waiting',
    editing: 'waiting',
    paused: 'waiting',
  };

  beforeAll(() => upgradeFrom('0.2.0', leaveRuns, STATES, { 'lamp.png': photo, 'site/.keep': '' }), 300_000);

  describe('with no worker', () => {
    test('the runs, their approvals and the unknown outcome are listed as they were', async () => {
      expect(await home.json('list')).toMatchObject(before.runs);
      // 0.2.0 took `not_happened` without listing it.
      const listed = (decisions) => (decisions.includes('happened') ? [...decisions, 'not_happened'] : decisions);
      const approvals = before.approvals.map((old) => ({ ...old, decisions: listed(old.decisions) }));
      expect(await home.json('approvals')).toMatchObject(approvals);
      expect(await home.json('outcomes')).toMatchObject(outcomes);
      expect([before.approvals.length, outcomes.length]).toEqual([5, 1]);
    });

    test.each(['wire-1', 'photo-1'])('the run "%s" is shown as it was', async (id) => {
      expect(await home.json('show', id)).toMatchObject({ state: STATES[id], events: before.events[id] });
    });

    test('the six open runs, the thread, the two keys, the counter and the outcome replay', async () => {
      expect(await home.json('replay')).toMatchObject({ replayed: 11, failures: [] });
    });
  });

  describe("with today's worker", () => {
    beforeAll(() => home.start('worker').shows(/Serving/));

    test('a run that fails after its approval undoes, which was the default when it began', async () => {
      await approve('doomed');
      expect(await endOf('doomed')).toMatchObject({ status: 'failed', undo: { undone: [{ tool: 'book' }] } });
      expect(effectsOf('doomed')).toEqual(['book', 'pay', 'unbook']);
    });

    test('a stored key prevents a second payment', async () => {
      expect(await home.json('run', 'refund-2', ...ON_WORKER)).toMatchObject({ status: 'completed' });
      expect(effectsOf('order-7')).toEqual(['refund']);
      expect(toolResults(requestsOf('refund-2').at(-1))).toEqual([expect.stringContaining('order-7: refund')]);
    });

    test('a quota that was used up holds back the next call', async () => {
      expect(await home.json('quota', 'credit', 'all')).toMatchObject({ used: 1, left: 0 });
      await home.run('run', 'credit-2', '--id', 'credit-2', ...ON_WORKER, '--detach');
      const { why } = await until(async () => (await home.json('approvals', 'credit-2'))[0]);
      expect(why).toBe('quota');
      expect([effectsOf('credit-1'), effectsOf('credit-2')]).toEqual([['credit'], []]);
    });

    test('settling the unknown outcome answers the run that it held back', async () => {
      const result = '{"id": "receipt 7"}';
      expect(await home.run('settle', outcomes[0].id, '--happened', result)).toMatchObject({ code: 0 });
      expect(await endOf('wire-2')).toMatchObject({ status: 'completed', unknownOutcomes: [] });
      expect(toolResults(requestsOf('wire-2').at(-1))).toEqual([expect.stringContaining('receipt 7')]);
      expect(effectsOf('invoice-3')).toEqual(['wire']);
    });

    test('the run that had ended is undone with the result that was entered', async () => {
      expect(await home.run('undo', 'wire-1', '--yes', '--even-if-relied-on')).toMatchObject({ code: 0 });
      expect(effectsOf('invoice-3')).toEqual(['wire', 'unwire receipt 7']);
    });

    test('a pause holds the approved call of an open run', async () => {
      await home.run('pause', '--tool', 'pay');
      await approve('paused');
      await until(async () => /paused +clerk +waiting.*paused: /.test((await home.run('list')).stdout));
      expect(effectsOf('paused')).toEqual(['book']);

      await home.run('unpause', '--tool', 'pay');
      expect(await endOf('paused')).toMatchObject({ status: 'completed' });
      expect(effectsOf('paused')).toEqual(['book', 'pay']);
    });

    test('runs from before the upgrade are rehearsed, and their side effects are listed', async () => {
      const { cases } = await home.json('rehearse', 'paused', 'refund-1');
      expect(cases.map(({ verdict }) => verdict)).toEqual(['same', 'same']);
      expect(effectsOf('paused')).toEqual(['book', 'pay']);
      expect(await home.json('effects', '--tool', 'refund')).toMatchObject([
        { runId: 'refund-1', args: { of: 'order-7' }, status: 'done' },
      ]);
    });

    test("a queued run gets its turn, the thread's messages and its file", async () => {
      await approve('photo-2');
      expect(await endOf('photo-3')).toMatchObject({ status: 'completed' });
      const [request] = requestsOf('photo-3');
      expect(wordsOf(request)).toEqual(['photo-1', 'A lamp.', 'photo-2', 'Bought.', 'photo-3']);
      expect(JSON.stringify(request.messages).includes(photo.toString('base64'))).toBe(true);
      expect(effectsOf('photo')).toEqual(['pay']);
    });

    test('a cancel with undo removes a file that was written before the upgrade', async () => {
      expect(home.read('site/index.html')).toBe('New.');
      await home.run('cancel', 'editing', '--undo');
      expect(await endOf('editing')).toMatchObject({ status: 'cancelled', undo: { undone: [{ tool: 'write_file' }] } });
      expect(home.has('site/index.html')).toBe(false);
    });
  });
});
