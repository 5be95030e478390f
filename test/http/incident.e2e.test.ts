import { randomUUID } from 'node:crypto';
import { agentTool } from '../../src';
import { routes } from '../../src/http/routes';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { refused, serve, tenant } from '../support/http';
import { ask, text } from '../support/model-server';

// The namespace is shared with other test files, so each pause names a tool or a tenant of its own.
const h = useHarness();
const ACTIONS = ['pause', 'unpause', 'list_effects', 'undo_effects'];
const granted = (user, ...more) => ({ ...user, incidentActions: [...ACTIONS, ...more] });
const operator = { id: 'operator', isLead: true, labels: 'all' };
const reason = 'Wrong amounts.';

/** An agent that pays whom its task names, and two tenants. */
function shop(options = {}, run = () => 'Paid.') {
  const undone = [];
  const pay = spyTool(`pay-${randomUUID()}`, 'write', run, { undo: ({ to }) => undone.push(to), ...options });
  const model = h.model(({ messages }) =>
    messages.at(-1).role === 'tool' ? text('Done.') : ask(pay.name, { to: messages.at(-1).content }),
  );
  const agent = h.agent({ model, tools: [pay] });
  const [ours, theirs] = [tenant(), tenant()];
  const as = serve(h.client);
  const start = (to, { labels } = ours) => h.start(agent, to, { labels });
  return {
    pay,
    tool: pay.name,
    undone,
    agent,
    ours,
    theirs,
    as,
    start,
    lead: as(granted(ours.lead)),
    stranger: as(granted(theirs.lead)),
  };
}

const pausesOf = async (user, tool) => (await user.get('/pauses')).body.items.filter((each) => each.tool === tool);
const holding = (user, tool, held) =>
  until(async () => (await pausesOf(user, tool)).find((each) => each.held === held));
const rowsOf = (user, tool, count) =>
  until(async () => {
    const { items } = (await user.get(`/effects?tool=${tool}`)).body;
    return items.length === count && items;
  });
const whom = (rows) => rows.map(({ args }) => args.to);

function expectFits(method, path, { status, body }) {
  const { response } = routes.find((route) => route.method === method && route.path === path);
  expect([status, response.safeParse(body).error]).toEqual([200, undefined]);
}

test('an authorize that allows everything gives no new action, and a grant gives none to a customer', async () => {
  const { ours, as, tool } = shop();
  const users = [
    as(ours.lead),
    as(operator),
    as(granted(ours.customer)),
    serve(h.client, { authorize: (_, action) => action !== 'read' })(granted(ours.customer)),
    serve(h.client, { authorize: () => true })(granted({ id: 'no labels' })),
    serve(h.client, { authorize: (_, action) => action === 'read' })(granted(ours.lead)),
  ];
  for (const user of users) {
    expect((await user.get('/me')).body.actions.filter((action) => ACTIONS.includes(action))).toEqual([]);
    const answers = await Promise.all([
      user.post('/pauses', { tool, reason }),
      user.post('/pauses/any/unpause', { held: 'run' }),
      user.post('/effects/undo', { ids: [] }),
      ...['/effects', '/effects.csv', '/decisions.csv'].map(user.get),
    ]);
    for (const answer of answers) expect(answer).toMatchObject(refused(403, 'forbidden'));
  }
  expect((await as(ours.lead).get('/effects')).body.error.message).toContain('incidentActions');
  expect(await as(ours.customer).get('/pauses')).toMatchObject(refused(403, 'forbidden'));
});

test.concurrent("a tenant's pause holds only their calls, and no other tenant sees it or lifts it", async () => {
  let finish;
  const slow = new Promise((resolve) => (finish = resolve));
  const { pay, tool, ours, theirs, as, lead, stranger, start } = shop({}, ({ to }) => (to === 'slow' ? slow : 'Paid.'));
  const begun = [await start('slow'), await start('slow', theirs)];
  await until(() => pay.calls.length === 2);
  expect(await lead.post('/pauses', { tool, labels: theirs.labels, reason })).toMatchObject(refused(403, 'forbidden'));
  expect(await lead.post('/pauses', { tool, reason, by: 'other' })).toMatchObject(refused(400, 'invalid_request'));

  const paused = await lead.post('/pauses', { tool, reason });
  expectFits('post', '/pauses', paused);
  expect(paused.body).toMatchObject({
    pause: { tool, labels: ours.labels, reason, by: 'lead' },
    inFlight: [{ runId: begun[0].id }],
  });
  finish('Paid.');
  const held = await start('ann');
  await (await start('bob', theirs)).result();
  expect(await holding(lead, tool, 1)).toMatchObject({ canUnpause: true });
  expect(await pausesOf(as(ours.colleague), tool)).toMatchObject([{ reason, canUnpause: false }]);
  expect(await pausesOf(stranger, tool)).toEqual([]);
  const path = `/pauses/${paused.body.pause.id}/unpause`;
  expect(await stranger.post(path, { held: 'run' })).toEqual(
    await stranger.post('/pauses/absent/unpause', { held: 'run' }),
  );
  expect(await lead.post(path, {})).toMatchObject(refused(400, 'invalid_request'));
  expect(pay.calls).toHaveLength(3);

  expectFits('post', '/pauses/:pause/unpause', await lead.post(path, { held: 'run' }));
  await held.result();
  expect(pay.calls.slice(2)).toEqual([{ to: 'bob' }, { to: 'ann' }]);
  expect(await lead.post(path, { held: 'reject' })).toMatchObject(refused(404, 'not_found'));
});

test.concurrent('a tenant sees a wider pause and cannot lift it, and a chat never shows its reason', async () => {
  const { pay, tool, agent, ours, theirs, as, lead, start } = shop();
  const boss = as(granted(operator));
  const { pause } = (await boss.post('/pauses', { tool, reason })).body;
  const seesTools = serve(h.client, { authorize: (_, action) => ['chat', 'see_tool'].includes(action) });
  const chat = seesTools(ours.customer).chat(agent);
  const sending = chat.sendMessage({ text: 'ann' });
  const other = await start('bob', theirs);
  await holding(boss, tool, 2);
  expect(await holding(lead, tool, 1)).toMatchObject({ reason, by: 'operator', canUnpause: false });
  const path = `/pauses/${pause.id}/unpause`;
  expect(await lead.post(path, { held: 'run' })).toMatchObject(refused(403, 'forbidden'));

  await boss.post(path, { held: 'reject', reason: 'Bad deploy.' });
  await Promise.all([sending, other.result()]);
  expect(pay.calls).toEqual([]);
  const reloaded = await seesTools(ours.customer).get(`/agents/${agent.name}/chat/chat-1`);
  expect(JSON.stringify(chat.seen)).toContain('"waitingFor":"paused"');
  expect(JSON.stringify([chat.seen, reloaded])).not.toMatch(/Wrong amounts|Bad deploy|operator/);
});

test.concurrent(
  "pauses and rows stay within the handler's agents and their sub-agents, unless the user has any_agent",
  async () => {
    const { tool, agent, ours, start, undone } = shop();
    const model = h.model([ask('helper', { task: 'inner' }), text('Done.')]);
    const caller = h.agent({ model, tools: [agentTool(agent, { name: 'helper', description: 'Pays.' })] });
    await Promise.all([h.run(caller, 'Go.', { labels: ours.labels }), start('outer').then((run) => run.result())]);
    const as = serve(h.client, { agents: [caller.name] });
    const [lead, unbound] = [as(granted(ours.lead)), as(granted(ours.lead, 'any_agent'))];

    const all = await rowsOf(unbound, tool, 2);
    expect(whom(await rowsOf(lead, tool, 1))).toEqual(['inner']);
    expect(await lead.post('/effects/undo', { ids: all.map(({ id }) => id) })).toMatchObject(refused(404, 'not_found'));
    expect(undone).toEqual([]);

    for (const scope of [{ tool }, { tool, agent: agent.name }])
      expect(await lead.post('/pauses', { ...scope, reason })).toMatchObject(refused(403, 'forbidden'));
    await Promise.all([
      lead.post('/pauses', { tool, agent: caller.name, reason: 'own' }),
      unbound.post('/pauses', { tool, reason: 'wider' }),
      unbound.post('/pauses', { tool, agent: agent.name, reason: 'other' }),
    ]);
    const shown = await pausesOf(lead, tool);
    expect(Object.fromEntries(shown.map((each) => [each.reason, each.canUnpause]))).toEqual({
      own: true,
      wider: false,
    });
    const lift =
      (user) =>
      async ({ id }) =>
        (await user.post(`/pauses/${id}/unpause`, { held: 'run' })).status;
    const pauses = await pausesOf(unbound, tool);
    expect((await Promise.all(pauses.map(lift(lead)))).sort()).toEqual([200, 403, 404]);
    expect((await Promise.all(pauses.map(lift(unbound)))).sort()).toEqual([200, 200, 404]);
  },
);

test.concurrent(
  "the list and the exports have a tenant's own rows, and undo reverses just those that are named",
  async () => {
    const { tool, ours, theirs, lead, stranger, start, undone } = shop({ needsApproval: true });
    for (const [to, who, type] of [
      ['ann', ours],
      ['bob', ours],
      ['=cid', ours, 'reject'],
      ['eve', theirs],
    ]) {
      const run = await start(to, who);
      await run.decide((await pending(run))[0].id, { type: type ?? 'approve', by: '=boss' });
      await run.result();
    }
    const [bob, ann] = await rowsOf(lead, tool, 2);
    const [eve] = await rowsOf(stranger, tool, 1);
    const first = await lead.get('/effects?limit=1');
    expectFits('get', '/effects', first);
    expect(first.body).toMatchObject({
      items: [{ args: { to: 'bob' }, approvedBy: ['=boss'] }],
      keptSince: expect.any(String),
    });
    const second = (await lead.get(`/effects?limit=1&after=${first.body.next}`)).body;
    expect([whom(second.items), second.next]).toEqual([['ann'], undefined]);
    expect(whom((await lead.get(`/effects?since=${bob.time}`)).body.items)).toEqual(['bob']);
    expect((await lead.get(`/effects?label=tenant=${theirs.labels.tenant}`)).body.items).toEqual([]);
    expect(await lead.get(`/effects?since=${bob.time}&until=${ann.time}`)).toMatchObject(
      refused(400, 'invalid_request'),
    );

    for (const [name, expected] of Object.entries({ effects: ['bob', 'ann'], decisions: ['cid', 'bob', 'ann'] })) {
      const response = await lead.fetch(`/api/${name}.csv?tool=${tool}`);
      expect(response.headers.get('content-disposition')).toBe(`attachment; filename="${name}.csv"`);
      const csv = await response.text();
      expect(csv.match(/\b(ann|bob|cid|eve)\b/g)).toEqual(expected);
      expect(csv).not.toContain(',"=');
    }

    expect(await lead.post('/effects/undo', { ids: [ann.id, eve.id] })).toMatchObject(refused(404, 'not_found'));
    expect(await lead.post('/effects/undo', { ids: ['x'] })).toMatchObject(refused(400, 'invalid_request'));
    const authorize = (_, action, { run }) => action !== 'undo_effects' || run?.id !== bob.runId;
    const limited = serve(h.client, { authorize })(granted(ours.lead));
    expect(whom((await limited.get('/effects?undoable=true')).body.items)).toEqual(['ann']);
    expect(await limited.post('/effects/undo', { ids: [ann.id, bob.id] })).toMatchObject(refused(403, 'forbidden'));
    expect(undone).toEqual([]);

    for (let time = 0; time < 2; time++) {
      const answer = await lead.post('/effects/undo', { ids: [ann.id] });
      expectFits('post', '/effects/undo', answer);
      expect(answer.body).toMatchObject({ undone: [{ id: ann.id, status: 'undone' }], standing: [], unknown: [] });
    }
    expect(undone).toEqual(['ann']);
    expect(await rowsOf(lead, tool, 2)).toMatchObject([{ status: 'done' }, { status: 'undone', undoneBy: 'lead' }]);
  },
);

test.concurrent("one tenant cannot use up the namespace's pauses", async () => {
  const { tool, ours, lead } = shop();
  const scopes = Array.from({ length: 20 }, (_, index) => ({ tool: `${tool}-${index}`, labels: ours.labels }));
  await Promise.all(scopes.map((scope) => h.client.pause(scope)));
  expect(await lead.post('/pauses', { tool, reason })).toMatchObject(refused(429, 'too_many_pauses'));
  expect((await lead.post('/pauses', { reason })).body.pause.labels).toEqual(ours.labels);
  await Promise.all([...scopes, { labels: ours.labels }].map((scope) => h.client.unpause(scope)));
});
