import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { getEventListeners, once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { agentTool } from '../../src';
import { AgentClient, AgentRunError, DecisionError, RunExistsError, RunNotFoundError } from '../../src/client';
import { resolveConnection } from '../../src/connection';
import { startServer } from '../../src/embedded';
import { createWorker } from '../../src/worker';
import { spyTool, until, useHarness } from '../support/harness';
import { ask, asks, failure, text } from '../support/model-server';

const h = useHarness();
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-client-'));
afterAll(() => fs.rmSync(folder, { recursive: true, force: true }));

const all = async (iterable) => {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
};
const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('It resolved.')),
    (error) => error,
  );
const node = (code) =>
  promisify(execFile)(process.execPath, ['--input-type=module', '-e', code], { cwd: path.join(__dirname, '../..') });

/** An agent that asks to pay, and then says "Done.". */
function payer({ calls = [['pay', { cents: 5 }]], ...tool } = {}) {
  const pay = spyTool('pay', 'write', () => 'paid', { needsApproval: true, ...tool });
  return { pay, agent: h.agent({ model: h.model([asks(...calls), text('Done.')]), tools: [pay] }) };
}

/** A task queue that has a worker only inside `work`. */
function ownQueue(client = h.client, address = h.address) {
  const taskQueue = `test-${randomUUID()}`;
  const options = { address, taskQueue, agents: [], resolveAgent: (name) => h.agents.get(name), drainTime: 100 };
  return {
    client: new AgentClient(client.temporal, { taskQueue }),
    work: async (work) => (await createWorker(options)).runUntil(work),
  };
}

async function withEnv(variables, work) {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  try {
    return await work();
  } finally {
    for (const name of Object.keys(variables)) delete process.env[name];
    Object.assign(process.env, before);
  }
}

describe('connecting', () => {
  test('holdfast/client has named ESM exports, and loads no worker, native module or openai', async () => {
    const { stdout } = await node(`
      import { createRequire } from 'node:module';
      import { AgentClient, AgentRun, AgentRunError, DecisionError, RunNotFoundError, encryption } from 'holdfast/client';
      const client = await AgentClient.connect({ address: ${JSON.stringify(h.address)} });
      await client.close();
      console.log(JSON.stringify(Object.keys(createRequire(import.meta.url).cache)));`);
    const loaded = JSON.parse(stdout);
    expect(loaded).toContainEqual(expect.stringContaining('@temporalio/client'));
    expect(
      loaded.filter((file) =>
        /@temporalio.(worker|workflow|core-bridge)|openai|dist.(client.recording|rehearsal)|\.node$/.test(file),
      ),
    ).toEqual([]);
  });

  test('an unreachable server or a missing namespace is named', async () => {
    const listener = net.createServer().listen(0, '127.0.0.1');
    await once(listener, 'listening');
    const address = `127.0.0.1:${listener.address().port}`;
    await once(listener.close(), 'close');
    await expect(AgentClient.connect({ address })).rejects.toThrow(new RegExp(`at ${address}.*ECONNREFUSED`));
    await expect(AgentClient.connect({ address: h.address, namespace: 'nope' })).rejects.toThrow(/nope is not found/);
    await expect(AgentClient.connect({ adress: h.address, address })).rejects.toThrow('unknown option "adress"');
  });

  test('an option wins over the environment, which wins over the profile', async () => {
    const file = path.join(folder, 'profile.toml');
    fs.writeFileSync(file, '\uFEFF[profile.default]\r\naddress = "profile:1"\r\nnamespace = "of-profile"\r\n');
    const resolved = (variables, options) =>
      withEnv({ TEMPORAL_CONFIG_FILE: file, ...variables }, async () => {
        const { connection, namespace, taskQueue } = await resolveConnection(options);
        return [connection.address, namespace, taskQueue];
      });
    const variables = { TEMPORAL_ADDRESS: 'variable:1', HOLDFAST_TASK_QUEUE: 'variable' };
    expect(await resolved({})).toEqual(['profile:1', 'of-profile', 'holdfast']);
    expect(await resolved(variables)).toEqual(['variable:1', 'of-profile', 'variable']);
    expect(await resolved(variables, { address: 'a:1', namespace: 'n', taskQueue: 'q' })).toEqual(['a:1', 'n', 'q']);
  });

  test.each([
    ['is empty', '', /settings\.toml.*no profile/],
    ['is not TOML', '[profile.default]\napi_key = sk-secret\n', /settings\.toml.*Invalid TOML/],
  ])('a temporal.toml that %s is named and not quoted', async (_, content, expected) => {
    const file = path.join(folder, 'settings.toml');
    fs.writeFileSync(file, content);
    const error = await withEnv({ TEMPORAL_CONFIG_FILE: file }, () => rejection(resolveConnection()));
    expect(error.message).toMatch(expected);
    expect(`${error.message} ${error.cause}`).not.toContain('sk-secret');
  });
});

describe('starting', () => {
  test.each([
    ['x'.repeat(300_000), {}, 'over the limit of 256000 bytes'],
    ['Go.', { context: { blob: 'x'.repeat(20_000) } }, 'context: 20011 bytes is over the limit of 16000 bytes'],
    ['  ', {}, 'input: expected some text'],
    ['Go.', { limit: {} }, 'unknown option "limit"'],
    ['Go.', { limits: { modelcalls: 1 } }, 'unknown option "modelcalls"'],
    ['Go.', { signal: new AbortController() }, 'signal: expected an AbortSignal'],
    ['Go.', { id: 'two\nlines' }, 'id: expected 1 to 200 printable characters'],
  ])('bad input %# is refused by name, and nothing starts', async (input, options, message) => {
    const id = randomUUID();
    await expect(h.client.start('any', input, { id, ...options })).rejects.toThrow(message);
    await expect(h.client.get(id).describe()).rejects.toThrow(RunNotFoundError);
  });

  test('an id is refused while its run is open and after it has ended', async () => {
    const { agent, pay } = payer();
    const id = `it's "${randomUUID()}"`;
    const run = await h.start(agent, 'Pay.', { id });
    await expect(h.start(agent, 'Pay.', { id })).rejects.toThrow(RunExistsError);
    expect(await run.decide((await h.pending(run))[0].id, { type: 'approve' })).toBe('applied');
    expect(await h.client.get(id).result()).toMatchObject({ runId: id, status: 'completed', output: 'Done.' });
    await expect(h.start(agent, 'Pay.', { id })).rejects.toThrow(/is in use/);
    expect(pay.calls).toHaveLength(1);
  });

  test('runs on a thread that start with no worker take turns in order, until the thread is deleted', async () => {
    const { client, work } = ownQueue();
    const heard = ({ messages }) => messages.flatMap(({ role, content }) => (role === 'user' ? content : [])).join('');
    const agent = h.agent({ model: h.model((request) => text(heard(request))) });
    const thread = randomUUID();
    const runs = [];
    for (const input of 'abcd') runs.push(await client.start(agent.name, input, { thread }));
    expect(await runs[3].describe()).toMatchObject({ agent: agent.name, task: 'd', state: 'queued' });
    await work(async () => {
      const results = await Promise.all(runs.map((run) => run.result()));
      expect(results.map(({ output }) => output)).toEqual(['a', 'ab', 'abc', 'abcd']);
      const old = client.temporal.workflow.getHandle(`holdfast-thread/${thread}`);
      const { runId } = await old.describe();
      expect(await client.deleteThread(thread)).toBe(true);
      expect((await (await client.start(agent.name, 'e', { thread })).result()).output).toBe('e');
      await until(() =>
        client.temporal.workflow
          .getHandle(old.workflowId, runId)
          .describe()
          .then(
            () => false,
            () => true,
          ),
      );
      expect(await client.deleteThread('never used')).toBe(false);
    });
  });

  test('a signal cancels its runs and keeps no listener, and an aborted one starts nothing', async () => {
    const controller = new AbortController();
    const { signal } = controller;
    const finished = await h.start(h.agent({ model: h.model([text('Hi.')]) }), 'Go.', { signal });
    await finished.result();
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    const waiting = await h.start(payer().agent, 'Pay.', { signal });
    await h.pending(waiting);
    controller.abort(new Error('Enough.'));
    await expect(waiting.result()).rejects.toMatchObject({ code: 'cancelled' });
    expect((await finished.describe()).state).toBe('completed');

    const id = randomUUID();
    await expect(h.client.start('any', 'Go.', { id, signal })).rejects.toThrow('Enough.');
    await expect(h.client.get(id).describe()).rejects.toThrow(RunNotFoundError);
  });
});

describe('results', () => {
  test('a failed run rejects with its code, cause and usage', async () => {
    const model = h.model([ask('look'), failure(401, { message: 'Bad key.' })]);
    const error = await rejection(h.run(h.agent({ model, tools: [spyTool('look', 'read')] })));
    expect(error).toBeInstanceOf(AgentRunError);
    expect(error).toMatchObject({ code: 'model_failed', usage: { modelCalls: 1, toolCalls: 1 }, unknownOutcomes: [] });
    expect(error.message).toContain('Bad key.');
  });

  test('a cancelled run rejects with its usage and what was undone, and a second cancel is harmless', async () => {
    const undo = jest.fn();
    const tools = [spyTool('book', 'write', () => 'ok', { undo }), payer().pay];
    const run = await h.start(h.agent({ model: h.model([ask('book'), ask('pay')]), tools }));
    await h.pending(run);
    await run.cancel({ undo: true });
    await expect(run.result()).rejects.toMatchObject({
      code: 'cancelled',
      usage: { modelCalls: 2, toolCalls: 1 },
      undo: { undone: [{ tool: 'book' }] },
    });
    await run.cancel({ undo: true });
    expect(undo).toHaveBeenCalledTimes(1);
    expect((await run.describe()).state).toBe('cancelled');
  });

  test('a terminated run rejects with what it spent, and with the write in flight as unknown', async () => {
    let finish;
    const send = spyTool('send', 'write', () => new Promise((resolve) => (finish = resolve)));
    const run = await h.start(h.agent({ model: h.model([ask('send', { to: 'a' })]), tools: [send] }));
    await until(() => finish);
    await h.client.temporal.workflow.getHandle(run.id).terminate('A mistake.');
    finish('sent');
    await expect(run.result()).rejects.toMatchObject({
      code: 'terminated',
      message: 'The run was terminated: A mistake.',
      usage: { modelCalls: 1, toolCalls: 1, tokens: 60 },
      unknownOutcomes: [{ callId: '1.1', tool: 'send', args: { to: 'a' } }],
    });
  });

  test('a missing run, or a workflow of another type, is not found and not touched', async () => {
    const other = await h.client.temporal.workflow.start('other', { workflowId: randomUUID(), taskQueue: 'nobody' });
    for (const run of [h.client.get(randomUUID()), h.client.get(other.workflowId)]) {
      const calls = [run.result(), run.describe(), run.approvals(), run.cancel(), all(run.events())];
      const errors = await Promise.all([...calls, run.decide('a', { type: 'approve' })].map(rejection));
      expect(errors.map(({ name }) => name)).toEqual(Array(6).fill('RunNotFoundError'));
    }
    expect((await other.fetchHistory()).events).toHaveLength(2);
    await other.terminate();
  });

  test('result() and events() outlast a restart of the server, and close() ends a wait during an outage', async () => {
    const dbFile = path.join(folder, 'temporal.db');
    let server = await startServer({ dbFile });
    const { address } = server;
    const connected = await AgentClient.connect({ address });
    try {
      const { client, work } = ownQueue(connected, address);
      const run = await client.start(h.agent({ model: h.model([text('Back.')]) }).name, 'Go.');
      const waits = Promise.all([run.result(), all(run.events())]);
      const { stdout } = await node(`
        import { AgentClient } from 'holdfast/client';
        const client = await AgentClient.connect({ address: ${JSON.stringify(address)} });
        const run = client.get(${JSON.stringify(run.id)});
        run.result().catch((error) => console.log(error.message));
        await run.describe();
        process.kill(${server.pid}, 'SIGKILL');
        setTimeout(() => client.close(), 300);`);
      expect(stdout).toBe('The client was closed.\n');
      await server.closed;
      server = await startServer({ dbFile, port: Number(address.split(':')[1]) });
      const [result, events] = await work(() => waits);
      expect(result.output).toBe('Back.');
      expect(events.map(({ type }) => type)).toEqual(['start', 'model_start', 'model', 'end']);
    } finally {
      await connected.close();
      await server.stop();
    }
  });
});

describe('listing', () => {
  test('runs are listed once each, newest first, with their state however they began or ended', async () => {
    const { client } = ownQueue();
    const early = await client.start('idle', 'Too early.');
    const since = new Date((await early.describe()).startedAt.getTime() + 1);
    const waiting = await h.start(payer().agent, 'Waits.');
    const terminated = await h.start(payer().agent, 'Terminated.');
    const stopped = await h.start(payer().agent, 'Stops.', { limits: { modelCalls: 0 } });
    const bare = {
      workflowId: randomUUID(),
      taskQueue: client.taskQueue,
      args: [{ agent: 'bare', input: 'No memo.' }],
    };
    await client.temporal.workflow.start('agentRun', bare);
    await Promise.all([h.pending(waiting), h.pending(terminated), stopped.result()]);
    await client.temporal.workflow.getHandle(terminated.id).terminate();

    const ids = [bare.workflowId, stopped.id, terminated.id, waiting.id, early.id];
    const listed = await until(async () => {
      const runs = (await all(client.list({ since }))).filter(({ id }) => ids.includes(id));
      return runs.filter(({ endedAt, waiting }) => endedAt ?? waiting).length === 3 && runs[2].endedAt && runs;
    });
    expect(listed.map(({ task, state, waiting }) => [task, state, waiting])).toEqual([
      ['No memo.', 'running', undefined],
      ['Stops.', 'stopped', undefined],
      ['Terminated.', 'failed', undefined],
      ['Waits.', 'waiting', 1],
    ]);
    const inbox = (await client.approvals()).filter(({ runId }) => ids.includes(runId));
    expect(inbox).toMatchObject([{ runId: waiting.id, tool: 'pay', args: { cents: 5 } }]);
    expect(await terminated.approvals()).toEqual([]);
  });
});

describe('approvals', () => {
  test('with no worker, approvals are whole however many or large, and one decision for each is kept', async () => {
    const { client, work } = ownQueue();
    const calls = Array.from({ length: 55 }, (_, n) => ['pay', { n, memo: n === 0 ? 'x'.repeat(9_000) : '' }]);
    const { agent, pay } = payer({ calls });
    const run = await client.start(agent.name, 'Pay.');
    await work(() => h.pending(run));

    const approvals = await run.approvals();
    expect(approvals.map(({ args }) => args)).toEqual(calls.map(([, args]) => args));
    await until(async () => (await client.approvals()).filter(({ runId }) => runId === run.id).length === 55);

    const [{ id }] = approvals;
    const signals = async () =>
      (await client.temporal.workflow.getHandle(run.id).fetchHistory()).events.filter(
        (event) => event.workflowExecutionSignaledEventAttributes,
      );
    const first = run.decide(id, { type: 'approve' });
    await until(async () => (await signals()).length > 0);
    await expect(run.decide(id, { type: 'reject' })).rejects.toThrow('an earlier decision is queued');
    expect(await first).toBe('queued');
    await work(() => until(() => pay.calls.length > 0));
    expect(pay.calls).toEqual([calls[0][1]]);
    await client.temporal.workflow.getHandle(run.id).terminate();
  });

  test('a refused decision says why and changes nothing', async () => {
    const { agent, pay } = payer({ input: z.object({ cents: z.int() }), decisions: ['edit', 'reject'] });
    const run = await h.start(agent);
    const [{ id }] = await h.pending(run);
    const refusals = [
      ['nope', { type: 'reject' }, 'not_pending', '"nope"'],
      [id, { type: 'aprove' }, 'malformed', 'one of: approve'],
      [id, { type: 'reject', args: {} }, 'malformed', 'no field "args"'],
      [id, undefined, 'malformed', 'type'],
      [id, { type: 'approve' }, 'not_allowed', 'only: edit, reject'],
      [id, { type: 'edit', args: { cents: 'many' } }, 'invalid_edit', 'cents'],
    ];
    for (const [approvalId, decision, code, words] of refusals) {
      const error = await rejection(run.decide(approvalId, decision));
      expect(error).toBeInstanceOf(DecisionError);
      expect(error).toMatchObject({ code, message: expect.stringContaining(words) });
    }
    expect(await run.approvals()).toMatchObject([{ id, problem: expect.stringContaining('cents') }]);

    const rivals = await Promise.allSettled([1, 2].map((cents) => run.decide(id, { type: 'edit', args: { cents } })));
    expect(rivals.map(({ value, reason }) => value ?? reason.code).sort()).toEqual(['applied', 'not_pending']);
    await run.result();
    expect(pay.calls).toEqual([{ cents: rivals[0].value ? 1 : 2 }]);
    await expect(run.decide(id, { type: 'reject' })).rejects.toMatchObject({ code: 'not_pending' });
  });

  test('an approval that expired while no worker ran is not listed and cannot be approved', async () => {
    const { client, work } = ownQueue();
    const { agent: definition, pay } = payer();
    const agent = h.agent({ model: definition.models[0], tools: [pay], approvalTimeout: '8s' });
    const run = await client.start(agent.name, 'Pay.');
    const [{ id }] = await work(() => h.pending(run));
    await until(async () => (await run.approvals()).length === 0);
    await expect(run.decide(id, { type: 'approve' })).rejects.toMatchObject({ code: 'not_pending' });
    expect(pay.calls).toEqual([]);
  });

  test("a sub-agent's approval is listed and decided through the run that called it", async () => {
    const { agent, pay } = payer();
    const tools = [agentTool(agent, { name: 'clerk', description: 'Pays.' })];
    const run = await h.start(h.agent({ model: h.model([ask('clerk', { task: 'Pay.' }), text('Done.')]), tools }));
    const [approval] = await h.pending(run);
    expect(approval).toMatchObject({ runId: `${run.id}/1.1`, agent: agent.name });
    expect(await run.decide(approval.id, { type: 'approve' })).toBe('applied');
    await run.result();
    expect(pay.calls).toHaveLength(1);
  });
});
