// The runs whose histories are kept in test/histories. `agent` is also what their recorded inputs are fed to.
const { agentTool, defineAgent, defineTool, openai, ToolError } = require('../../dist');
const { z } = require('zod');
const { ask, asks, failure, text } = require('./model-server');
const { pending } = require('./until');

const tool = (name, effect, rest) =>
  defineTool({
    name,
    description: name,
    input: z.object({ n: z.number() }),
    effect,
    run: () => `${name} done`,
    ...rest,
  });
const agent = (model, tools, rest) => defineAgent({ name: 'clerk', instructions: 'Do it.', model, tools, ...rest });
const calls = (name, ...numbers) => numbers.map((n) => ask(name, { n }));
const throws = (kind) => () => Promise.reject(new ToolError(kind, 'No answer.'));

/** `model(replies)` gives a scripted model. `drive` plays the caller, and by default starts a run and waits for it. */
const scenarios = {
  retry: {
    agent(model) {
      const run = [throws('transient'), () => 'found'];
      const look = tool('look', 'read', { run: () => run.shift()() });
      const replies = [failure(429), asks(['look', { n: 1 }], ['peek', { n: 1 }], ['missing']), ask('look', '{"n":')];
      return agent(model([...replies, text('Done.')]), [look, tool('peek', 'read', { local: true })]);
    },
  },

  fallback: {
    agent: (model) =>
      agent(model([failure(401)]), [tool('look', 'read')], {
        fallbacks: [model([ask('look', { n: 1 }), ask('final_answer', { total: 3 })])],
        output: z.object({ total: z.number() }),
      }),
  },

  'pending-approval': {
    agent: (model) =>
      agent(
        model([ask('pay', { n: 1 }), asks(['pay', { n: 2 }], ['pay', { n: 3 }])]),
        [tool('pay', 'write', { needsApproval: true })],
        { onApproval() {} },
      ),
    async drive(start) {
      const run = await start();
      const [{ id }] = await pending(run);
      await run.decide(id, { type: 'edit', args: { n: 'one' } }).catch(() => {});
      await run.decide(id, { type: 'edit', args: { n: 5 }, by: 'ops' });
      await pending(run);
    },
  },

  'unknown-outcome': {
    agent: (model) =>
      agent(model([...calls('wire', 1), ...calls('pay', 1, 1, 1), text('Done.')]), [
        tool('wire', 'write', { run: throws('timeout'), reconcile: () => ({ happened: true, result: 'wired' }) }),
        tool('pay', 'write', { run: throws('timeout'), key: ({ n }) => n }),
      ]),
    async drive(start) {
      const run = await start();
      await run.decide((await pending(run))[0].id, { type: 'happened', result: 'receipt 7' });
      await run.result();
    },
  },

  limit: {
    agent: (model) =>
      agent(model([...calls('look', 1, 2), text('So far.')]), [tool('look', 'read')], { limits: { modelCalls: 3 } }),
  },

  cancel: {
    agent: (model) =>
      agent(model([ask('book', { n: 1 }), ask('pay', { n: 1 })]), [
        tool('book', 'write', { undo() {} }),
        tool('pay', 'write', { needsApproval: true }),
      ]),
    async drive(start) {
      const run = await start();
      await pending(run);
      await run.cancel({ undo: true });
      await run.result().catch(() => {});
    },
  },

  'continue-as-new': {
    agent: (model) =>
      agent(model([...calls('book', 1), ...calls('look', 1, 2, 3, 4, 5, 6, 7), ...calls('book', 1), text('Done.')]), [
        tool('book', 'write', { key: ({ n }) => n, undo() {} }),
        tool('look', 'read'),
      ]),
  },

  thread: {
    agent: (model) => agent(model([text('First.'), text('Second.')]), [], { threadLimits: { modelCalls: 10 } }),
    async drive(start) {
      const first = await start({ thread: 'talk', id: 'thread-1' });
      const second = await start({ thread: 'talk', id: 'thread-2' });
      await Promise.all([first.result(), second.result()]);
    },
  },

  'sub-agent': {
    agent(model) {
      const helper = agent(model([ask('book', { n: 1 }), text('Booked.')]), [tool('book', 'write')], {
        name: 'helper',
      });
      return agent(model([ask('helper', { task: 'Book it.' }), text('Done.')]), [
        agentTool(helper, { description: 'Books.' }),
      ]);
    },
  },
};

/** A scenario's agent on a model server. Histories hold its models' names, so those are the same every time. */
function agentOf(name, models) {
  let serial = 0;
  return scenarios[name].agent((replies) =>
    openai(models.add(replies, `${name}-${++serial}`).name, { baseURL: models.url, apiKey: '' }),
  );
}

module.exports = { scenarios, agentOf };
