// Runs that wait for a person, because of their tools or because they were reset.
const { randomUUID } = require('node:crypto');
const { asks, failure, text } = require('../model-server');
const { pending, until } = require('../until');
const { answer, calls, ended } = require('./kit');

const payments = (count) => asks(...Array.from({ length: count }, (_, index) => ['pay', { n: index + 1 }]));

/** Resets the run so that its last activity is scheduled again, and answers the approval that this causes. */
async function resetAndAnswer(run, temporal, decision) {
  const { events } = await temporal.workflow.getHandle(run.id).fetchHistory();
  const scheduled = events.map((each) => each.activityTaskScheduledEventAttributes).filter(Boolean);
  const lastOfTool = scheduled.findLast(({ activityType }) => activityType.name === 'holdfast.tool');
  await temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: run.id, runId: (await run.describe()).executionId },
    workflowTaskFinishEventId: lastOfTool.workflowTaskCompletedEventId,
    requestId: randomUUID(),
  });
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
};
