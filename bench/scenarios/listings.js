// What listings ask of Temporal in a namespace that is full, counted by a proxy in front of it.
const { setTimeout: sleep } = require('node:timers/promises');
const { startWire } = require('../../test/support/wire');
const { newJob, startContender } = require('../contenders');
const { atMost, figure, median, sum, timed, under } = require('../measure');
const root = require('../root');
const { taskOf } = require('../work');

const limit = root('p-limit')(30);

const INBOXES = 100;
const TENANTS = 10;
/** As often as the console polls. */
const POLL_MS = 2_500;
const ROUNDS = 12;

const times = (length, work) => Promise.all(Array.from({ length }, (_, index) => limit(work, index)));

async function untilListed({ client }, query, count) {
  while ((await client.temporal.workflow.count(`WorkflowType = 'agentRun' AND ${query}`)).count < count)
    await sleep(500);
}

/** `work` gets `connect`, for a new client behind the proxy, and `costOf`, which counts what a function asks through it. */
async function withWire(stage, work) {
  const wire = await startWire(stage.rig.address);
  const clients = [];
  async function connect() {
    const { taskQueue } = stage.client;
    clients.push(await root('holdfast/client').AgentClient.connect({ address: wire.address, taskQueue }));
    return clients.at(-1);
  }
  async function costOf(action) {
    wire.reset();
    const seconds = (await timed(action)) / 1_000;
    const { ListWorkflowExecutions: pages = 0, CountWorkflowExecutions: counts = 0 } = wire.calls;
    return { seconds, requests: sum(Object.values(wire.calls)), listings: pages + counts, bytes: wire.bytesRead };
  }
  try {
    return await work({ connect, costOf });
  } finally {
    await Promise.all(clients.map((client) => client.close()));
    await wire.close();
  }
}

const HEAD = ['Requests', 'Of those, listings', 'KB read'];
const cells = ({ requests, listings, bytes }) => [figure(requests), figure(listings), figure(bytes / 1_000, 1)];

/** Half of the inboxes see every run, and the others one tenant's. */
async function inboxes(stage) {
  const { client } = stage;
  const each = stage.scaled(10_000 / TENANTS);
  const waiting = each * TENANTS;
  const labelsOf = (index) => ({ tenant: `tenant-${index % TENANTS}` });
  await startContender(stage, 'holdfast', { taskQueue: client.taskQueue, needsApproval: true });
  await times(waiting, (index) => {
    const job = newJob(1, 2_000);
    return client.start('reader', taskOf(job), { id: job.id, labels: labelsOf(index) });
  });
  await untilListed(stage, "HoldfastState = 'waiting'", waiting);

  return withWire(stage, async ({ connect, costOf }) => {
    const handler = root('holdfast/http').createHandler({
      client: await connect(),
      agents: [],
      authenticate: (request) => ({ id: 'bench', labels: JSON.parse(request.headers.get('x-labels')) }),
      authorize: () => true,
    });
    async function open(labels) {
      const headers = { 'x-labels': JSON.stringify(labels) };
      const { total } = await (await handler(new Request('http://localhost/api/inbox?limit=25', { headers }))).json();
      if (total !== (labels === 'all' ? waiting : each)) throw new Error(`An inbox had ${total} items.`);
    }
    const waits = [];
    async function watch(_, index) {
      const start = performance.now() + (index * POLL_MS) / INBOXES;
      for (let round = 0; round < ROUNDS; round++) {
        // Timed from when the poll was due, so that a busy event loop counts against the handler.
        const due = start + round * POLL_MS;
        await sleep(Math.max(0, due - performance.now()));
        await open(index < INBOXES / 2 ? 'all' : labelsOf(index));
        waits.push((performance.now() - due) / 1_000);
      }
    }
    const first = await costOf(() => open('all'));
    const all = await costOf(() => Promise.all(Array.from({ length: INBOXES }, watch)));
    const slowest = Math.max(...waits);
    return {
      title: `${INBOXES} open inboxes over ${figure(waiting)} approvals`,
      head: ['Polls', 'Median, s', 'Slowest, s', ...HEAD],
      rows: [
        ['The first of a new handler', figure(first.seconds, 2), '', ...cells(first)],
        [
          `${figure(waits.length)} in ${figure(all.seconds)} s`,
          figure(median(waits), 2),
          figure(slowest, 2),
          ...cells(all),
        ],
      ],
      targets: [
        under('Open inboxes: the slowest poll, s', slowest, 1),
        atMost('Open inboxes: listings a second', all.listings / all.seconds, 2),
      ],
    };
  });
}

const terminated = (stage) =>
  withWire(stage, async ({ connect, costOf }) => {
    const { client } = stage;
    const rows = [];
    let ended = 0;
    async function costsAt(count) {
      await times(count - ended, async () => {
        const { id } = await client.start('reader', 'Go.');
        await client.temporal.workflow.getHandle(id).terminate();
      });
      await untilListed(stage, "ExecutionStatus = 'Terminated'", (ended = count));
      const [first, second] = [await connect(), await connect()];
      const once = await costOf(() => first.unknownOutcomes());
      const poll = await costOf(() => first.inbox());
      const call = await costOf(() => second.unknownOutcomes());
      rows.push(
        [figure(count), 'The first `unknownOutcomes()` in the namespace', ...cells(once)],
        [figure(count), 'A poll of the inbox', ...cells(poll)],
        [figure(count), '`unknownOutcomes()` of a new client', ...cells(call)],
      );
      return { poll, call };
    }
    const [few, many] = [await costsAt(50), await costsAt(Math.max(100, stage.scaled(2_000)))];
    return {
      title: 'Unknown outcomes among terminated runs',
      head: ['Terminated runs', 'What', ...HEAD],
      rows,
      targets: [
        atMost('Terminated runs: requests of a new client, × those at 50', many.call.requests / few.call.requests, 1),
        atMost('Terminated runs: bytes of a poll', many.poll.bytes, 2_000, 0),
      ],
    };
  });

/** Every other run is on a thread of its own. */
const ended = (stage) =>
  withWire(stage, async ({ connect, costOf }) => {
    const worker = await startContender(stage, 'holdfast');
    const runs = Math.max(60, stage.scaled(1_000));
    const runOn = (thread) => worker.run({ ...newJob(0, 2_000), thread });
    const client = await connect();
    async function deletionAfter(others) {
      await times(others, (index) => runOn(index % 2 ? `other-${index}` : undefined));
      const thread = `deleted-${others}`;
      await runOn(thread);
      await untilListed(stage, "ExecutionStatus = 'Completed'", others + 1);
      return costOf(() => client.deleteThread(thread, { runs: true }));
    }
    const [alone, among] = [await deletionAfter(0), await deletionAfter(runs)];
    await times(50, (index) => runOn(`later-${index}`));
    await untilListed(stage, "ExecutionStatus = 'Completed'", runs + 50);
    const page = await costOf(async () => {
      const found = [];
      for await (const run of client.list({ state: 'completed', limit: 50 })) found.push(run);
      if (found.length !== 50) throw new Error(`The page had ${found.length} runs.`);
    });
    return {
      title: `Listing and deleting among ${figure(runs)} completed runs`,
      head: ['What', ...HEAD],
      rows: [
        ['A page of 50 completed runs', ...cells(page)],
        ['Deleting a thread, in an empty namespace', ...cells(alone)],
        ['Deleting a thread, among those runs', ...cells(among)],
      ],
      targets: [
        atMost('A page of 50 completed runs: requests', page.requests, 5, 0),
        atMost('Deleting a thread: bytes, × those in an empty namespace', among.bytes / alone.bytes, 1.5),
      ],
    };
  });

/** Every tenth run has a side effect. */
const effects = (stage) =>
  withWire(stage, async ({ connect, costOf }) => {
    const worker = await startContender(stage, 'write');
    const acting = stage.scaled(1_000);
    const runs = acting * 10;
    await times(runs, (index) => worker.run(newJob(index % 10 === 0 ? 1 : 0, 2_000)));
    worker.kill('SIGKILL');
    await untilListed(stage, "ExecutionStatus = 'Completed'", runs);
    function expectRows(rows, count) {
      if (rows.length !== count) throw new Error(`The list had ${rows.length} side effects, and not ${count}.`);
    }
    const client = await connect();
    const costOfList = (limit) =>
      costOf(async () => {
        const rows = [];
        for await (const row of client.sideEffects({ limit })) rows.push(row);
        expectRows(rows, Math.min(acting, limit ?? acting));
      });
    const [whole, page] = [await costOfList(), await costOfList(50)];
    const commandMs = await timed(async () => expectRows(JSON.parse(await stage.cli('effects', '--json')), acting));
    return {
      title: `Listing the side effects of ${figure(acting)} runs among ${figure(runs)}`,
      head: ['What', 'Seconds', ...HEAD],
      rows: [
        ['`client.sideEffects()`', figure(whole.seconds, 2), ...cells(whole)],
        ['Its first 50 rows', figure(page.seconds, 2), ...cells(page)],
        ['`holdfast effects --json`', figure(commandMs / 1_000, 2), '', '', ''],
      ],
      targets: [
        under('`holdfast effects`, s', commandMs / 1_000, 10),
        atMost('Side effects: requests for each run that has one', (whole.requests - whole.listings) / acting, 1),
      ],
    };
  });

module.exports = { inboxes, terminated, ended, effects };
