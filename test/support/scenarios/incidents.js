// Pauses, and undos of chosen calls. A pause holds on the whole server, so each scenario pauses a tool of its own.
const { ask, asks, text } = require('../model-server');
const { pending, until } = require('../until');
const { answer, calls, ended, waitsFor } = require('./kit');

const WHO = { by: 'ops', reason: 'Wrong amounts.' };

module.exports = {
  'held-call': {
    agent: ({ agent, model, tool }) => agent(model([...calls('refund', 1), text('Done.')]), [tool('refund', 'write')]),
    async drive(start, temporal, worker, client) {
      await client.pause({ tool: 'refund' }, WHO);
      const run = await start();
      await waitsFor(run, 'paused');
      await client.unpause({ tool: 'refund' }, WHO);
      await ended(run);
    },
  },

  'held-calls-rejected': {
    agent: ({ agent, model, tool }) =>
      agent(model([asks(['credit', { n: 1 }], ['credit', { n: 2 }]), text('Sorry.')]), [tool('credit', 'write')]),
    async drive(start, temporal, worker, client) {
      await client.pause({ tool: 'credit' }, WHO);
      const run = await start();
      await waitsFor(run, 'paused');
      await client.unpause({ tool: 'credit' }, { ...WHO, reject: true });
      await ended(run);
    },
  },

  // The second of two deposits is undone while a mail waits for its approval.
  'chosen-undo-in-open-run': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('deposit', 1, 2), ask('mail', { n: 1 }), text('No mail.')]), [
        tool('deposit', 'write', { undo() {} }),
        tool('mail', 'write', { needsApproval: true }),
      ]),
    async drive(start, temporal, worker, client) {
      const run = await start();
      await pending(run);
      const second = await until(async () => {
        for await (const row of client.sideEffects({ tool: 'deposit' })) if (row.args.n === 2) return row;
      });
      await client.undoSideEffects([second], { by: 'ops' });
      await ended(run);
    },
  },

  // The unknown outcome pauses the tool, which holds the next run's call.
  breaker: {
    alsoOn: 'holdfast-shared',
    agent({ agent, model, throws, tool }) {
      const attempts = [throws('timeout'), () => 'wired'];
      return agent(model([...calls('wire', 1), text('Not sure.'), ...calls('wire', 2), text('Done.')]), [
        tool('wire', 'write', { breaker: { unknownOutcomes: 1, per: '10m' }, run: () => attempts.shift()() }),
      ]);
    },
    async drive(start, temporal, worker, client) {
      await ended(await start());
      await until(async () => (await client.pauses()).length > 0);
      // This gives the breaker's pause back, once the worker knows of it.
      await client.pause({ tool: 'wire' });
      const run = await start({ id: 'breaker-2' });
      await waitsFor(run, 'paused');
      await client.unpause({ tool: 'wire' }, WHO);
      await ended(run);
    },
  },

  // One approval is given, and a cancel withdraws the other.
  'approval-closed': {
    agent: ({ agent, model, tool }) =>
      agent(model(calls('pay', 1, 2)), [tool('pay', 'write', { needsApproval: true })], {
        onApproval() {},
        onApprovalClosed() {},
      }),
    async drive(start) {
      const run = await start();
      await answer(run, { type: 'approve', by: 'lead' });
      await until(async () => (await pending(run))[0].args.n === 2);
      await run.cancel();
      await ended(run);
    },
  },
};
