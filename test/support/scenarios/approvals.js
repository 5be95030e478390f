// Runs that wait for a person, because of their tools or because they were reset.
const { setTimeout: sleep } = require('node:timers/promises');
const { asks, failure, text } = require('../model-server');
const { pending, until } = require('../until');
const { answer, calls, ended, resetTo } = require('./kit');

const payments = (count) => asks(...Array.from({ length: count }, (_, index) => ['pay', { n: index + 1 }]));

/** Resets the run so that its last activity is scheduled again, and answers the approval that this causes. */
async function resetAndAnswer(run, temporal, decision) {
  await resetTo(run, temporal, -1);
  const { id } = await until(async () => (await run.approvals()).find(({ why }) => why === 'reset'));
  await run.decide(id, decision);
  await ended(run);
}

const approvedOnce = {
  agent: ({ agent, model, tool }) =>
    agent(model([...calls('pay', 1), text('Done.')]), [tool('pay', 'write', { needsApproval: true })]),
  async drive(start) {
    const run = await start();
    await answer(run, { type: 'approve' });
    await ended(run);
    return run;
  },
};

module.exports = {
  'expired-approval': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1), text('Done.')]), [tool('pay', 'write', { needsApproval: true })], {
        approvalTimeout: '1s',
      }),
  },

  'several-approvals': {
    agent: ({ agent, model, tool }) =>
      agent(model([payments(5), text('Done.')]), [tool('pay', 'write', { needsApproval: true })], {
        approvalTimeout: '15s',
      }),
    // Out of order, and the third and the fifth expire.
    async drive(start) {
      const run = await start();
      const [first, second, , fourth] = await pending(run, 5);
      await run.decide(fourth.id, { type: 'approve' });
      await run.decide(second.id, { type: 'reject', reason: 'Too much.' });
      await run.decide(first.id, { type: 'approve', by: 'ops' });
      await ended(run);
    },
  },

  'cancel-with-many-approvals': {
    agent: ({ agent, model, tool }) => agent(model([payments(12)]), [tool('pay', 'write', { needsApproval: true })]),
    async drive(start) {
      const run = await start();
      await pending(run, 12);
      await run.cancel();
      await ended(run);
    },
  },

  'search-attributes': approvedOnce,

  'no-search-attributes': { ...approvedOnce, stockServer: true },

  'reset-after-end': {
    ...approvedOnce,
    drive: async (start, temporal) =>
      resetAndAnswer(await approvedOnce.drive(start), temporal, { type: 'reject', reason: 'It was paid.' }),
  },

  // It fails in the end, and undoes nothing because of the reset.
  'reset-while-waiting': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('book', 1), ...calls('pay', 1), failure(401)]), [
        tool('book', 'write', { undo() {} }),
        tool('pay', 'write', { needsApproval: true }),
      ]),
    async drive(start, temporal) {
      const run = await start();
      await pending(run);
      await resetAndAnswer(run, temporal, { type: 'approve' });
    },
  },

  // With no worker, one decision is sent before the expiry and one after it.
  'late-decision': {
    agent: ({ agent, model, tool }) =>
      agent(model([payments(2), text('Done.')]), [tool('pay', 'write', { needsApproval: true })], {
        approvalTimeout: '10s',
      }),
    async drive(start, temporal, worker) {
      const run = await start();
      const [first, second] = await pending(run, 2);
      const approve = ({ id }) =>
        temporal.workflow.getHandle(run.id).signal('decide', { approvalId: id, type: 'approve' });
      await worker.stop();
      await approve(first);
      await sleep(new Date(second.expiresAt) - Date.now() + 500);
      await approve(second);
      await worker.start();
      await ended(run);
    },
  },

  // The second call is approved, and waits behind the first.
  'message-withdraws-approvals': {
    agent: ({ agent, model, tool }) =>
      agent(model([payments(3), text('Stopped.')]), [tool('pay', 'write', { needsApproval: true })]),
    async drive(start) {
      const run = await start();
      const [, second] = await pending(run, 3);
      await run.decide(second.id, { type: 'approve' });
      await run.send('Stop.');
      await ended(run);
    },
  },

  // The first call is made again and rejected, and then made once more. The second is dropped.
  'message-keeps-approval': {
    agent: ({ agent, model, tool }) =>
      agent(model([payments(2), ...calls('pay', 1, 1), text('Not paid.')]), [
        tool('pay', 'write', { needsApproval: true }),
      ]),
    async drive(start) {
      const run = await start();
      const [first] = await pending(run, 2);
      await run.send('Any news?');
      await until(async () => (await run.approvals()).length === 1);
      await run.decide(first.id, { type: 'reject' });
      await ended(run);
    },
  },

  'pace-memo': {
    agent: ({ agent, model, tool }) => agent(model([payments(52)]), [tool('pay', 'write', { needsApproval: true })]),
    async drive(start) {
      const run = await start();
      await pending(run, 52);
      await run.cancel();
      await ended(run);
    },
  },
};
