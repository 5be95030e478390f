// What a client asks of Temporal early and late in one long chat, counted by a proxy in front of it.
const { randomBytes } = require('node:crypto');
const { until } = require('../../test/support/until');
const { startWire } = require('../../test/support/wire');
const { checkAnswer, newJob, startContender } = require('../contenders');
const { atMost, figure, median, sum } = require('../measure');
const root = require('../root');
const { answerOf, taskOf } = require('../work');

const EARLY_TURN = 10;
/** What a call reads depends a little on how far the worker has got, so each figure is a median. */
const SAMPLES = 5;
const USER = { id: 'customer', labels: { tenant: 'bench' } };
const API = 'http://localhost/api/agents/reader/chat';

const noise = () => randomBytes(300).toString('hex');

/** One user's chat, and what can be done to it. Each of `ways` gives its own cost. */
function chatOf({ model, client: { temporal } }, client, cost) {
  const { chatThread, createHandler } = root('holdfast/http');
  const handler = createHandler({ client, agents: ['reader'], authenticate: () => USER });
  const thread = chatThread(USER, 'reader', 'long');
  const options = { thread, labels: USER.labels };
  let turns = 0;

  /** The model answers once `held` has resolved. */
  function nextJob(held) {
    turns++;
    const job = { ...newJob(0, 0), remark: noise() };
    model.behave(job.id, async () => (await held, { words: noise() }));
    return job;
  }

  async function say() {
    const job = nextJob();
    const message = { id: job.id, role: 'user', parts: [{ type: 'text', text: taskOf(job) }] };
    const body = JSON.stringify({ id: 'long', messages: [message] });
    const headers = { 'content-type': 'application/json' };
    const reply = await (await handler(new Request(API, { method: 'POST', headers, body }))).text();
    if (!reply.includes(answerOf(job))) throw new Error(`Turn ${turns} got no answer: ${reply}`);
  }

  async function duringRun(measure) {
    let release;
    const job = nextJob(new Promise((resolve) => (release = resolve)));
    const asked = new Promise((resolve) => model.watch(job.id, resolve));
    const ofStart = await cost(() => client.start('reader', taskOf(job), { ...options, id: job.id }));
    await asked;
    const measured = await measure(ofStart, job);
    release();
    checkAnswer(job, (await client.get(job.id).result()).output);
    return measured;
  }

  /** Waits until the thread has taken all its signals. A call that comes sooner reads its history's end again. */
  const rest = () =>
    until(
      async () => !(await temporal.workflow.getHandle(`holdfast-thread/${thread}`).describe()).raw.pendingWorkflowTask,
    );

  const steer = (job) => client.start('reader', 'Go on.', { ...options, id: `${job.id}-more`, whenBusy: 'steer' });
  const load = async (query = '') => (await handler(new Request(`${API}/long${query}`))).json();
  return {
    say,
    load,
    rest,
    turns: () => turns,
    ways: {
      'A chat message': () => cost(say),
      '`start`': () => duringRun((ofStart) => ofStart),
      'A steer': () => duringRun((_, job) => cost(() => steer(job))),
      '`append`': () =>
        cost(() => client.thread(thread).append([{ role: 'assistant', content: noise() }], { labels: USER.labels })),
      'Loading the newest page': () => cost(load),
    },
  };
}

async function costsOf({ ways, rest }) {
  const costs = {};
  for (const [name, measure] of Object.entries(ways)) {
    const samples = [];
    while (samples.length < SAMPLES) samples.push(await rest().then(measure));
    costs[name] = medianCost(samples);
  }
  return costs;
}

const medianCost = (samples) => ({
  requests: median(samples.map(({ requests }) => requests)),
  bytes: median(samples.map(({ bytes }) => bytes)),
});

/** The cost of each page. Together they must show each run once. */
async function pageBack(chat, cost) {
  const costs = [];
  const shown = [];
  let page;
  do {
    costs.push(await cost(async () => (page = await chat.load(page ? `?after=${page.next}` : ''))));
    shown.push(...new Set(page.messages.flatMap(({ metadata }) => metadata?.runId ?? [])));
  } while (page.next);
  if (shown.length !== chat.turns() || new Set(shown).size !== shown.length)
    throw new Error(`The pages show ${shown.length} of ${chat.turns()} turns.`);
  return costs;
}

module.exports = async function longChat(stage) {
  const { taskQueue } = stage.client;
  await startContender(stage, 'holdfast', { taskQueue, contextWindow: 1_000_000 });
  const wire = await startWire(stage.rig.address);
  const client = await root('holdfast/client').AgentClient.connect({ address: wire.address, taskQueue });
  async function cost(work) {
    wire.reset();
    await work();
    return { requests: sum(Object.values(wire.calls)), bytes: wire.bytesRead };
  }
  try {
    const chat = chatOf(stage, client, cost);
    const lateTurn = stage.scaled(1_000);
    while (chat.turns() < EARLY_TURN) await chat.say();
    const early = await costsOf(chat);
    const between = [];
    do between.push(await cost(chat.say));
    while (chat.turns() < lateTurn);
    const late = await costsOf(chat);
    const pages = await pageBack(chat, cost);

    const cells = ({ requests, bytes }) => [figure(requests), figure(bytes / 1e3, 1)];
    const lateOnly = (name, costs) => [name, '', '', ...cells(costs)];
    const dearest = (costs) => costs.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    return {
      title: 'What a client reads from Temporal in a chat with turns of 1.2 KB',
      head: ['Call', `Requests at turn ${EARLY_TURN}`, 'KB', `Requests at turn ${figure(lateTurn)}`, 'KB'],
      rows: [
        ...Object.keys(early).map((name) => [name, ...cells(early[name]), ...cells(late[name])]),
        lateOnly('The dearest message on the way', dearest(between)),
        lateOnly(`The dearest of ${pages.length} pages`, dearest(pages)),
      ],
      targets: Object.keys(early).map((name) =>
        atMost(
          `${name} at turn ${figure(lateTurn)}, × the bytes at turn ${EARLY_TURN}`,
          late[name].bytes / early[name].bytes,
          1.5,
        ),
      ),
    };
  } finally {
    await client.close();
    await wire.close();
  }
};
