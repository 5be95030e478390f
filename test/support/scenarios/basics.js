// One run for each main feature.
const { z } = require('zod');
const { ask, asks, failure, text } = require('../model-server');
const { pending } = require('../until');
const { calls } = require('./kit');

module.exports = {
  'local-model': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('look', 1), ...calls('pay', 1), text('Done.')], { local: true }), [
        tool('look', 'read', { local: true }),
        tool('pay', 'write'),
      ]),
  },

  retry: {
    agent({ agent, model, throws, tool }) {
      const run = [throws('transient'), () => 'found'];
      const look = tool('look', 'read', { run: () => run.shift()() });
      const replies = [failure(429), asks(['look', { n: 1 }], ['peek', { n: 1 }], ['missing']), ask('look', '{"n":')];
      return agent(model([...replies, text('Done.')]), [look, tool('peek', 'read', { local: true })]);
    },
  },

  fallback: {
    agent: ({ agent, model, tool }) =>
      agent(model([failure(401)]), [tool('look', 'read')], {
        fallbacks: [model([ask('look', { n: 1 }), ask('final_answer', { total: 3 })])],
        output: z.object({ total: z.number() }),
      }),
  },

  'pending-approval': {
    agent: ({ agent, model, tool }) =>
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
    agent: ({ agent, model, throws, tool }) =>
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
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('look', 1, 2), text('So far.')]), [tool('look', 'read')], { limits: { modelCalls: 3 } }),
  },

  cancel: {
    agent: ({ agent, model, tool }) =>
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
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('book', 1), ...calls('look', 1, 2, 3, 4, 5, 6, 7), ...calls('book', 1), text('Done.')]), [
        tool('book', 'write', { key: ({ n }) => n, undo() {} }),
        tool('look', 'read'),
      ]),
  },

  thread: {
    agent: ({ agent, model }) =>
      agent(model([text('First.'), text('Second.')]), [], { threadLimits: { modelCalls: 10 } }),
    async drive(start) {
      const first = await start({ thread: 'talk', id: 'thread-1' });
      const second = await start({ thread: 'talk', id: 'thread-2' });
      await Promise.all([first.result(), second.result()]);
    },
  },

  'sub-agent': {
    agent({ agent, agentTool, model, tool }) {
      const helper = agent(model([ask('book', { n: 1 }), text('Booked.')]), [tool('book', 'write')], {
        name: 'helper',
      });
      return agent(model([ask('helper', { task: 'Book it.' }), text('Done.')]), [
        agentTool(helper, { description: 'Books.' }),
      ]);
    },
  },

  files: {
    agent: ({ agent, model, tool, holdfast: { withFiles } }) =>
      agent(model([...calls('print', 1), text('Printed.')]), [
        tool('print', 'write', { run: () => withFiles('Printed.', [{ name: 'receipt.txt', data: 'Paid.' }]) }),
      ]),
    drive: async (start) => (await start({ files: [{ name: 'order.txt', data: 'One lamp.' }] })).result(),
  },
};
