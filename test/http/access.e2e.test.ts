// Walks every route of the OpenAPI document, so a new route is tested before anyone thinks of it.
import { askUser, ToolError } from '../../src';
import { routes } from '../../src/http/routes';
import { INCIDENT_ACTIONS } from '../../src/http/types';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { allIn, refused, runPath, serve, tenant } from '../support/http';
import { ask, text } from '../support/model-server';

// Before the harness closes its client.
afterAll(() => run.cancel());
const h = useHarness();
const [ours, theirs] = [tenant(), tenant()];
for (const user of [ours.lead, ours.colleague, theirs.colleague]) user.incidentActions = INCIDENT_ACTIONS;
const SECRET = 'walnut';
const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
const lose = spyTool('lose', 'write', () => Promise.reject(new ToolError('timeout', 'No answer.')));
let as, agent, run, params, operations;

const message = { id: 'm1', role: 'user', parts: [{ type: 'text', text: 'Hello.' }] };
const bodies = () => ({
  '/runs': { agent: agent.name, input: 'Hello.' },
  '/agents/{agent}/chat': { id: 'chat-2', messages: [message] },
  '/runs/{run}/messages': { text: 'Hello.' },
  '/runs/{run}/events': { event: 'paid' },
  '/runs/{run}/approvals/{approval}': { type: 'approve' },
  '/outcomes/{outcome}': { type: 'not_happened' },
});

/** Each operation, with what `user` gets from it. */
async function walk(user, which = () => true, values = params) {
  const answers = {};
  for (const { method, path } of operations.filter(which)) {
    const url = path.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(values[name]));
    const response = await as(user).fetch(
      `/api${url}${path.endsWith('/events') && method === 'get' ? '?follow=false' : ''}`,
      {
        method,
        headers: { 'content-type': 'application/json' },
        body: method === 'post' ? JSON.stringify(bodies()[path] ?? {}) : undefined,
      },
    );
    answers[`${method} ${path}`] = { status: response.status, text: await response.text() };
  }
  return answers;
}

const having = (answers, test) => Object.keys(answers).filter((name) => test(answers[name], name));
const namesARun = ({ path }) => /{(run|outcome)}/.test(path);

async function expectUntouched() {
  expect(pay.calls).toEqual([]);
  expect(await eventsOf(run, 'decision', 'decision_ignored', 'message', 'emitted', 'end')).toEqual([]);
  expect(await h.client.unknownOutcome(params.outcome)).not.toHaveProperty('settlement');
  expect((await as(ours.colleague).get(`/agents/${agent.name}/chat/chat-1`)).body.messages).toHaveLength(2);
}

beforeAll(async () => {
  as = serve(h.client);
  const model = h.model(({ messages }) => {
    const replies = messages.filter(({ role }) => role === 'assistant').length;
    if (!JSON.stringify(messages).includes('Pay')) return text('Fine.');
    return [ask('lose', { what: SECRET }), ask('pay', { to: SECRET })][replies];
  });
  agent = h.agent({ model, tools: [pay, lose, askUser()] });
  const files = [{ name: 'note.txt', data: SECRET }];
  run = await h.start(agent, `Pay ${SECRET}.`, { id: `ticket/${ours.labels.tenant}`, labels: ours.labels, files });
  const [approval] = await pending(run);
  const [outcome] = await until(() => h.client.unknownOutcomes({ labels: ours.labels }).then((all) => all[0] && all));
  await as(ours.colleague).chat(agent).sendMessage({ text: SECRET });
  const [start] = await allIn(await as(ours.lead).fetch(`/api${runPath(run)}/events?follow=false`));
  params = {
    run: run.id,
    approval: approval.id,
    outcome: outcome.id,
    file: start.files[0].id,
    step: 1,
    agent: agent.name,
    chat: 'chat-1',
    thread: `${agent.name}/chat-1`,
  };
  const { paths } = (await as(ours.lead).get('/openapi.json')).body;
  operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => ({ method, path: path.replace('/api', '') })),
  );
});

test('the document has every route', () => expect(operations).toHaveLength(routes.length));

test('nobody gets 401 from every route', async () => {
  const answers = await walk(undefined);
  expect(having(answers, ({ status, text }) => status !== 401 || !text.includes('unauthenticated'))).toEqual([]);
  await expectUntouched();
});

test("with no authorize, a user can only chat, and sees nothing of a colleague's chat of the same name", async () => {
  const withAuthorize = as;
  as = serve(h.client, { authorize: undefined });
  const answers = await walk(ours.lead).finally(() => (as = withAuthorize));
  expect(having(answers, ({ status }) => status !== 403).sort()).toEqual([
    'get /agents/{agent}/chat/{chat}',
    'get /agents/{agent}/chat/{chat}/stream',
    'get /me',
    'get /openapi.json',
    'post /agents/{agent}/chat',
    'post /agents/{agent}/chat/{chat}/stop',
  ]);
  expect(having(answers, ({ status, text }) => text.includes(SECRET) || status > 403)).toEqual([]);
  await expectUntouched();
});

test("another tenant's lead finds nothing, and cannot tell a run from one that does not exist", async () => {
  // The same id as the owner of the chat.
  const user = theirs.colleague;
  const answers = await walk(user);
  const leaks = ({ text }) => [SECRET, run.id, ours.labels.tenant].some((each) => text.includes(each));
  expect(having(answers, (answer) => leaks(answer) || answer.status >= 500)).toEqual([]);

  const hidden = await walk(user, namesARun);
  expect(having(hidden, ({ status }) => status !== 404)).toEqual([]);
  expect(hidden).toEqual(await walk(user, namesARun, { ...params, run: 'absent', outcome: 'absent' }));
  expect(await as(user).get(`/runs/${'x'.repeat(2_000)}`)).toMatchObject(refused(404, 'not_found'));
  for (const path of ['/runs', '/inbox', '/approvals', '/outcomes'])
    expect((await as(user).get(`${path}?label=tenant=${ours.labels.tenant}`)).body.items).toEqual([]);
  await expectUntouched();
});

test("a file cannot be reached through another tenant's own run", async () => {
  const { body } = await as(theirs.lead).post('/runs', bodies()['/runs']);
  for (const path of [`files/${params.file}`, `approvals/${params.approval}`])
    expect(await as(theirs.lead).get(`${runPath(body)}/${path}`)).toMatchObject(refused(404, 'not_found'));
});

test('the lead can read through every route, and each answer fits its schema', async () => {
  const answers = await walk(ours.colleague, ({ method }) => method === 'get');
  expect(having(answers, ({ status }) => status >= 300)).toEqual([]);
  for (const { method, path, response } of routes) {
    const answer = answers[`${method} ${path.replace(/:(\w+)/g, '{$1}')}`];
    if (answer && typeof response !== 'string')
      expect([path, response.safeParse(JSON.parse(answer.text)).error]).toEqual([path, undefined]);
  }
  expect(having(answers, ({ text }) => text.includes(SECRET))).toEqual(
    expect.arrayContaining(['get /runs', 'get /inbox', 'get /threads/{thread}', 'get /agents/{agent}/chat/{chat}']),
  );
});

test.each(['by', 'context', 'labels', 'limits', 'autoApprove', 'allowTools', 'id'])(
  'a body cannot set %s',
  async (field) => {
    const decision = `${runPath(run)}/approvals/${params.approval}`;
    for (const [path, body] of [
      ['/runs', bodies()['/runs']],
      [decision, { type: 'approve' }],
      [`/outcomes/${params.outcome}`, { type: 'not_happened' }],
      [`${runPath(run)}/retry`, {}],
    ])
      expect(await as(ours.lead).post(path, { ...body, [field]: 'x' })).toMatchObject(refused(400, 'invalid_request'));
  },
);

test('authorize is asked about each listed run, and sees the approval and the decision', async () => {
  const asked = [];
  const authorize = (user, action, subject) => {
    asked.push({ action, ...subject });
    return subject.agent === undefined || (action === 'decide' && !subject.decision) || 'yes';
  };
  const lead = serve(h.client, { authorize })(ours.lead);
  for (const path of ['/runs', '/inbox']) expect((await lead.get(path)).body.items).toEqual([]);
  expect(await lead.post(`${runPath(run)}/approvals/${params.approval}`, { type: 'approve' })).toMatchObject(
    refused(403, 'forbidden'),
  );
  expect(asked.at(-1)).toMatchObject({
    action: 'decide',
    agent: agent.name,
    run: { id: run.id, labels: ours.labels },
    approval: { args: { to: SECRET } },
    decision: { type: 'approve', by: 'lead' },
  });
  await expectUntouched();
});
