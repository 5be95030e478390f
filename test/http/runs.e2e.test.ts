import { z } from 'zod';
import { askUser, ToolError, waitForEvent } from '../../src';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { allIn, eventsIn, refused, runPath, serve, tenant } from '../support/http';
import { ask, failure, text } from '../support/model-server';

const h = useHarness();
let as, team, lead;
beforeEach(() => {
  as = serve(h.client, { temporalUi: 'https://temporal.example.com/' });
  team = tenant();
  lead = as(team.lead);
});

const start = (agent) => h.start(agent, 'Go.', { labels: team.labels });
const twice = (send) => Promise.all([send(), send()]);
const OK = { status: 200 };

async function waitingToPay(rest) {
  const input = z.object({ cents: z.int().max(100) });
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true, input, ...rest });
  const run = await start(h.agent({ model: h.model([ask('pay', { cents: 90 }), text('Done.')]), tools: [pay] }));
  const [approval] = await pending(run);
  return { pay, run, path: `${runPath(run)}/approvals/${approval.id}` };
}

test("a start that is sent twice makes one run, with the user's labels and context", async () => {
  const model = h.model([text('Done.')]);
  const agent = h.agent({ model, instructions: ({ user }) => `Serve ${user}.` });
  const body = { agent: agent.name, input: 'Go.' };
  const [first, second] = await twice(() => lead.post('/runs', body, 'key-1'));
  expect(second).toEqual({ status: 201, body: first.body });
  await h.client.get(first.body.id).result();
  expect(await lead.post('/runs', body, 'key-1')).toEqual(first);
  expect(await lead.post('/runs', { ...body, input: 'Other.' }, 'key-1')).toMatchObject(refused(422, 'key_reused'));
  expect(model.seen.requests).toHaveLength(1);

  const path = runPath(first.body);
  expect((await lead.get(path)).body).toMatchObject({
    state: 'completed',
    labels: team.labels,
    temporalUrl: `https://temporal.example.com/namespaces/default/workflows/${first.body.id}`,
  });
  expect((await lead.get(`${path}/requests/1`)).body.instructions).toContain('Serve lead.');
  expect(await lead.get(`${path}/requests/2`)).toMatchObject(refused(404, 'not_found'));
  expect((await as(team.colleague).post('/runs', body, 'key-1')).body.id).not.toBe(first.body.id);
});

test.each([
  ['steer', 'send'],
  ['interrupt', 'cancel'],
])('a start with whenBusy %s needs `%s` on the open run', async (whenBusy, needed) => {
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  const agent = h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [pay] });
  const body = { agent: agent.name, input: 'Go.', thread: 'desk' };
  const open = h.client.get((await lead.post('/runs', body)).body.id);
  await pending(open);
  const post = (may) => {
    const authorize = (_, action, { run }) => action === 'start' || (action === needed && may(run));
    return serve(h.client, { authorize })(team.lead).post('/runs', { ...body, whenBusy });
  };
  for (const may of [() => false, (run) => run?.id !== open.id])
    expect(await post(may)).toMatchObject(refused(403, 'forbidden', { message: expect.stringContaining(needed) }));
  expect(await eventsOf(open, 'message', 'end')).toEqual([]);
  const { id } = (await post(() => true)).body;
  expect(await h.client.get(id).result()).toMatchObject({ output: 'Done.' });
});

test("the agent's authorize can keep a lead from approving their own run", async () => {
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  const authorize = ({ by }, _approval, { context }) => by !== undefined && by !== context.user;
  const agent = h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [pay], authorize });
  const run = h.client.get((await lead.post('/runs', { agent: agent.name, input: 'Go.' })).body.id);
  const path = `${runPath(run)}/approvals/${(await pending(run))[0].id}`;
  expect(await lead.post(path, { type: 'approve' })).toMatchObject(refused(403, 'forbidden'));
  expect(await as(team.colleague).post(path, { type: 'approve' })).toMatchObject(OK);
  await run.result();
});

test('a run that was started without a client is within its labels before any worker has it', async () => {
  const args = [{ agent: 'any', input: 'Go.', labels: team.labels }];
  const id = `plain-${team.labels.tenant}`;
  const handle = await h.client.temporal.workflow.start('agentRun', { workflowId: id, taskQueue: id, args });
  expect([await lead.get(`/runs/${id}`), await as(tenant().lead).get(`/runs/${id}`)]).toMatchObject([
    OK,
    { status: 404 },
  ]);
  await handle.terminate();
});

test('runs are listed by filters and in pages', async () => {
  const [good, bad] = [h.agent({ model: h.model([text('Done.')]) }), h.agent({ model: h.model([failure(400)]) })];
  const ids = [];
  for (const [agent, desk] of [
    [good, 'a=1'],
    [good, 'b'],
    [bad, 'b'],
  ]) {
    const run = await h.start(agent, 'Go.', { labels: { ...team.labels, desk } });
    await run.result().catch(() => {});
    ids.unshift(run.id);
  }
  const listed = async (query) => (await lead.get(`/runs?${query}`)).body.items.map(({ id }) => id);
  await until(async () => (await listed('state=failed')).length === 1);
  expect(await listed(`agent=${good.name}&label=desk=b`)).toEqual([ids[1]]);
  expect(await listed('label=desk=a=1')).toEqual([ids[2]]);
  const { items, next } = (await lead.get('/runs?limit=2')).body;
  expect(items.map(({ id }) => id)).toEqual(ids.slice(0, 2));
  expect((await lead.get(`/runs?limit=2&after=${next}`)).body).toEqual({
    items: [expect.objectContaining({ id: ids[2] })],
  });
  for (const query of [
    'after=x',
    'limit=0',
    'state=lost',
    'label=desk',
    'label=a=1&label=a=2',
    'lable=a=1',
    'label=1=a',
  ])
    expect([query, await lead.get(`/runs?${query}`)]).toMatchObject([query, refused(400, 'invalid_request')]);
});

test('events go on from Last-Event-ID on another copy of the handler, and end with 204', async () => {
  const { run, path } = await waitingToPay();
  const url = `/api${runPath(run)}/events`;
  const seen = [];
  for await (const { id, data } of eventsIn(await lead.fetch(url))) {
    seen.push({ ...data, cursor: id });
    if (data.type === 'approval') break;
  }
  const copy = serve(h.client)(team.lead);
  const from = (cursor) => copy.fetch(url, { headers: { 'last-event-id': cursor } });
  const rest = await from(seen.at(-1).cursor);
  await lead.post(path, { type: 'approve' });
  seen.push(...(await allIn(rest)));
  expect(seen).toEqual(await eventsOf(run));
  expect((await from(seen.at(-1).cursor)).status).toBe(204);

  const other = await start(h.agent({ model: h.model([text('Done.')]) }));
  for (const cursor of ['junk', (await eventsOf(other))[0].cursor]) expect((await from(cursor)).status).toBe(400);
});

test('open streams are limited, and one that is closed or out of time frees its place', async () => {
  const { run } = await waitingToPay();
  const limited = serve(h.client, { limits: { streams: 2, streamsPerUser: 1 } });
  const open = (user, init) => limited(user).fetch(`/api${runPath(run)}/events`, init);
  await open(team.lead, { method: 'HEAD' });
  const left = new AbortController();
  const streams = [await open(team.lead), await open(team.lead), await open(team.colleague, { signal: left.signal })];
  expect([...streams, await open({ ...team.lead, id: 'third' })].map(({ status }) => status)).toEqual([
    200, 429, 200, 429,
  ]);
  await streams[0].body.cancel();
  left.abort();
  for (const user of [team.lead, team.colleague])
    await (await until(() => open(user).then((each) => each.ok && each))).body.cancel();

  const brief = serve(h.client, { limits: { streamsPerUser: 1, streamTime: 50 } })(team.lead);
  const unread = () => brief.fetch(`/api${runPath(run)}/events`);
  await unread();
  await allIn(await until(() => unread().then((each) => each.ok && each)));
  expect(await run.describe()).toMatchObject({ state: 'waiting' });
  await run.cancel();
});

test('an edit is checked by the schema that the approval comes with, and a stale card says what happened', async () => {
  const { pay, run, path } = await waitingToPay();
  expect((await lead.get(path)).body.tool.schema.properties.cents).toMatchObject({ type: 'integer', maximum: 100 });
  expect(await lead.post(path, { type: 'edit', args: { cents: 101 } }, 'key')).toMatchObject(
    refused(422, 'invalid_edit', { message: expect.stringContaining('cents') }),
  );
  expect(await lead.post(path, { type: 'edit', args: { cents: 2 ** 60 } })).toMatchObject(
    refused(400, 'invalid_request'),
  );
  const edit = { type: 'edit', args: { cents: 50 } };
  expect(await twice(() => lead.post(path, edit, 'key'))).toMatchObject([OK, OK]);
  await run.result();
  expect(await lead.post(path, edit, 'key')).toMatchObject(OK);
  const closed = { ...edit, by: 'lead' };
  expect(await as(team.colleague).post(path, { type: 'reject' })).toMatchObject(
    refused(409, 'not_pending', { closed }),
  );
  expect((await lead.get(path)).body).toMatchObject({ closed, approval: { args: { cents: 90 } } });
  expect(pay.calls).toEqual([{ cents: 50 }]);
});

test('one person cannot be both of two approvers', async () => {
  const { pay, run, path } = await waitingToPay({ needsApproval: { approvers: 2 } });
  const approve = (user, key) => as(user).post(path, { type: 'approve' }, key);
  expect([await approve(team.lead, 'a'), await approve(team.lead, 'a'), await approve(team.lead, 'b')]).toMatchObject([
    OK,
    OK,
    refused(409, 'already_approved'),
  ]);
  expect(pay.calls).toEqual([]);
  await approve(team.colleague);
  await run.result();
  expect(pay.calls).toHaveLength(1);
});

test('the inbox has approvals, questions and unknown outcomes, oldest first, until each is answered', async () => {
  const lose = spyTool('lose', 'write', () => Promise.reject(new ToolError('timeout', 'No answer.')));
  await (await start(h.agent({ model: h.model([ask('lose'), text('Unsure.')]), tools: [lose] }))).result();
  const paying = await waitingToPay();
  const model = h.model([ask('ask_user', { question: 'Which?' }), text('Done.')]);
  const asking = await start(h.agent({ model, tools: [askUser()] }));
  await until(async () => (await lead.get('/inbox')).body.total === 3);
  const first = (await lead.get('/inbox?limit=2')).body;
  expect([...first.items, ...(await lead.get(`/inbox?after=${first.next}`)).body.items]).toMatchObject([
    { type: 'outcome', labels: team.labels, outcome: { tool: 'lose' } },
    { type: 'approval', labels: team.labels, runId: paying.run.id, task: 'Go.' },
    { type: 'question', labels: team.labels, question: { question: 'Which?' } },
  ]);

  const outcome = `/outcomes/${first.items[0].id}`;
  const settlement = { type: 'happened', result: 'paid' };
  expect(await twice(() => lead.post(outcome, settlement, 'key'))).toMatchObject([OK, OK]);
  const stands = { settlement: { ...settlement, by: 'lead' } };
  expect(await lead.post(outcome, { type: 'not_happened' })).toMatchObject(refused(409, 'already_settled', stands));
  await until(async () => (await lead.get(outcome)).body.settlement);
  await lead.post(paying.path, { type: 'reject', reason: 'No.' });
  expect(await twice(() => lead.post(`${runPath(asking)}/messages`, { text: 'This.' }, 'key'))).toMatchObject([OK, OK]);
  await asking.result();
  expect(await eventsOf(asking, 'message')).toHaveLength(1);
  expect(await lead.post(`${runPath(asking)}/messages`, { text: 'More.' })).toMatchObject(refused(409, 'ended'));
  await until(async () => (await lead.get('/inbox')).body.total === 0);
});

test('of two answers to a question one counts, and a late one does not steer the run', async () => {
  const model = h.model([ask('ask_user', { question: 'Which?' }), ask('pay')]);
  const run = await start(
    h.agent({ model, tools: [askUser(), spyTool('pay', 'write', undefined, { needsApproval: true })] }),
  );
  const { id } = await until(async () => (await run.waits())[0]);
  const answer = (text) => lead.post(`${runPath(run)}/messages`, { text, question: id });
  expect((await Promise.all([answer('A'), answer('B')])).map(({ status }) => status).sort()).toEqual([200, 409]);
  await pending(run);
  expect(await answer('C')).toMatchObject(refused(409, 'not_pending'));
  expect(await eventsOf(run, 'message', 'decision')).toHaveLength(1);
  await run.cancel();
});

test('an event reaches the tool that waits for it, once', async () => {
  const tool = waitForEvent({ name: 'payment', description: 'Waits.', input: z.object({}), event: () => 'paid' });
  const run = await start(h.agent({ model: h.model([ask('payment'), text('Done.')]), tools: [tool] }));
  await twice(() => lead.post(`${runPath(run)}/events`, { event: 'paid', payload: { cents: 9 } }, 'key'));
  await run.result();
  expect(await eventsOf(run, 'emitted', 'tool')).toMatchObject([
    { event: 'paid' },
    { content: expect.stringContaining('{"cents":9}') },
  ]);
});

test('a retry or a cancel that comes again after the run has gone on does nothing', async () => {
  const model = h.model([failure(400), failure(400), ask('ask_user', { question: 'Which?' })]);
  const run = await start(h.agent({ model, tools: [askUser()] }));
  const act = async (action, key) => expect(await lead.post(`${runPath(run)}/${action}`, {}, key)).toMatchObject(OK);
  const endsWith = (code) => expect(run.result()).rejects.toMatchObject({ code });
  await endsWith('model_failed');
  for (const key of ['a', 'a']) {
    await act('retry', key);
    await endsWith('model_failed');
  }
  expect(model.seen.requests).toHaveLength(2);

  await act('retry', 'b');
  await act('cancel', 'c');
  await endsWith('cancelled');
  await act('retry', 'd');
  await act('cancel', 'c');
  expect(await run.send('Still there?')).toMatch(/accepted|queued/);
  await until(async () => (await eventsOf(run)).at(-1).type === 'wait');
  await act('cancel', 'e');
  await endsWith('cancelled');
});

test('an uploaded page comes back as a download that cannot run', async () => {
  const model = h.model([text('Done.')]);
  const page = '<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>';
  const upload = (file) =>
    lead.post('/runs', { agent: h.agent({ model }).name, input: 'Read.', files: [{ name: 'a "é".svg', ...file }] });
  const { body } = await upload({ mediaType: 'image/svg+xml', data: btoa(page) });
  const [{ files }] = await allIn(await lead.fetch(`/api${runPath(body)}/events`));
  expect(JSON.stringify(model.seen.requests)).toContain('alert(1)');

  const response = await lead.fetch(`/api${runPath(body)}/files/${files[0].id}`);
  expect(await response.text()).toBe(page);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'content-type': 'text/plain;charset=utf-8',
    'content-disposition': "attachment; filename*=UTF-8''a%20%22%C3%A9%22.svg",
    'content-security-policy': expect.stringContaining('sandbox'),
    'x-content-type-options': 'nosniff',
  });
  expect(await upload({ data: 'not base64' })).toMatchObject(refused(400, 'invalid_request'));
  expect(await upload({ data: 'AAAA'.repeat(7_000_000) })).toMatchObject(refused(413, 'too_large'));
});
