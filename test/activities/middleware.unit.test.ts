import { setTimeout as sleep } from 'node:timers/promises';
import { ToolError } from '../../src';
import { play, spyTool } from '../support/play';

const PAY = [{ tool: 'pay', args: { cents: 5 } }, 'done'];
const boom = () => Promise.reject(new Error('Boom.'));

async function pay(wrapToolCall, { run, ...rest } = {}, options) {
  const tool = spyTool('pay', 'write', run ?? (() => 'card 4242'), rest);
  const ending = await play({ tools: [tool], middleware: [{ name: 'guard', wrapToolCall }] }, PAY, options);
  return { ...ending, calls: tool.calls, result: ending.results[0] };
}

test('the first middleware is outermost, and each can change requests and results', async () => {
  const layer = (name) => ({
    name,
    async wrapModelCall(request, next) {
      const reply = await next({ ...request, instructions: `${request.instructions}>${name}` });
      return { ...reply, text: reply.text && `${reply.text}<${name}` };
    },
    wrapToolCall: async (call, next) =>
      `${await next({ ...call, args: { path: `${call.args.path}>${name}` } })}<${name}`,
  });
  const tools = [spyTool('echo', 'read', ({ path }) => path)];
  const ending = await play({ tools, middleware: [layer('a'), layer('b')] }, [
    { tool: 'echo', args: { path: 'x' } },
    'done',
  ]);
  expect(ending).toMatchObject({ output: 'done<b<a', results: ['x>a>b<b<a'] });
  expect(ending.requests[0].instructions).toMatch(/>a>b$/);
});

test('changing a request in place does not change the transcript', async () => {
  const wrapModelCall = (request, next) => (request.messages.forEach((each) => (each.content += '!')), next());
  const { requests } = await play({ tools: [spyTool('pay', 'write')], middleware: [{ name: 'm', wrapModelCall }] }, [
    PAY[0],
    ...PAY,
  ]);
  expect(requests[2].messages.map(({ content }) => content)).toEqual(['Go.!', '!', 'ok!', '!', 'ok!']);
});

test('a ToolError refuses the call', async () => {
  const { calls, result } = await pay(() => Promise.reject(new ToolError('permission_denied', 'Not yours.')));
  expect([calls, result]).toEqual([[], expect.stringMatching(/^Error \(permission_denied\): Not yours/)]);
});

test('a crash before next refuses the call, under the name of the middleware', async () => {
  const { calls, result } = await pay(boom);
  expect([calls, result]).toEqual([[], expect.stringContaining('Middleware "guard" failed: Boom.')]);
});

test('a crash after next does not hide the write, and does not leak its result', async () => {
  const { calls, result } = await pay((_, next) => next().then(boom));
  expect([calls.length, result]).toEqual([1, expect.stringMatching(/^The action happened.*"guard" failed/)]);
  expect(result).not.toContain('4242');
});

test('a middleware that hangs after a write does not hide it', async () => {
  const { result, unknownOutcomes } = await pay((_, next) => next().then(() => new Promise(() => {})), {
    timeout: 300,
  });
  expect([result, unknownOutcomes]).toEqual([expect.stringMatching(/^The action happened/), []]);
});

test('a write does not begin after its timeout', async () => {
  let late;
  const { calls, unknownOutcomes } = await pay((_, next) => (late = sleep(100).then(() => next())), { timeout: 20 });
  await expect(late).rejects.toThrow('timed out');
  expect([calls, unknownOutcomes]).toEqual([[], []]);
});

test("the tool's own error passes through unwrapped", async () => {
  const { result } = await pay((_, next) => next(), {
    run: () => Promise.reject(Object.assign(new Error('Gone.'), { status: 404 })),
  });
  expect(result).toMatch(/^Error \(not_found\): Gone\./);
});

test('a middleware that retries cannot repeat a write or swallow its unknown outcome', async () => {
  const run = () => Promise.reject(new ToolError('timeout', 'No answer.'));
  const { calls, unknownOutcomes } = await pay(
    (_, next) =>
      next()
        .catch(() => next())
        .catch(() => 'fine'),
    { run },
  );
  expect([calls.length, unknownOutcomes.length]).toEqual([1, 1]);
});

test.each([
  ['a copy', (call, next) => next({ ...call, args: { cents: 500 } })],
  ['the call itself', (call, next) => ((call.args.cents = 500), next())],
])('approved arguments cannot be changed through %s', async (_, wrap) => {
  const { calls, result } = await pay(wrap, { needsApproval: true }, { decisions: [{ type: 'approve' }] });
  expect([calls, result]).toEqual([[], expect.stringContaining('had approved')]);
});

test.each([
  ['Boom.', (_, next) => next().then(boom)],
  ['wrapModelCall must return a reply', async (_, next) => void (await next())],
])('a model middleware that fails with "%s" fails the run, and the call is billed', async (cause, wrapModelCall) => {
  const ending = await play({ middleware: [{ name: 'audit', wrapModelCall }] }, ['done']);
  expect(ending).toMatchObject({ code: 'agent_code_failed', usage: { modelCalls: 1 } });
  expect(ending.message).toContain(`Middleware "audit" failed: ${cause}`);
});

test('allowTools hides the other tools and refuses calls to them', async () => {
  const tools = [spyTool('pay', 'write'), spyTool('look', 'read')];
  const { requests, results } = await play({ tools }, PAY, { allowTools: ['look'] });
  expect(requests[0].tools.map(({ name }) => name)).toEqual(['look']);
  expect([tools[0].calls, results]).toEqual([[], [expect.stringContaining('Tools: look.')]]);
  expect(await play({ tools }, PAY, { allowTools: ['lock'] })).toMatchObject({ code: 'invalid_input' });
});

test('the context reaches instructions, predicates, tools and middleware', async () => {
  const seen = {};
  const note = (where, { tenant }) => void (seen[where] = tenant);
  const tool = spyTool('pay', 'write', (_, { context }) => note('tool', context), {
    needsApproval: (_, { context }) => note('predicate', context),
  });
  const middleware = {
    name: 'm',
    wrapModelCall: (request, next) => (note('model', request.context), next()),
    wrapToolCall: (call, next) => (note('call', call.context), next()),
  };
  const instructions = ({ tenant }) => `Serve ${tenant}.`;
  const { requests } = await play({ instructions, tools: [tool], middleware: [middleware] }, PAY, {
    context: { tenant: 't1' },
  });
  expect(seen).toEqual({ tool: 't1', predicate: 't1', model: 't1', call: 't1' });
  expect(requests[0].instructions).toMatch(/^Serve t1\./);
});
