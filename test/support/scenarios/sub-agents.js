// Sub-agents that do not simply complete.
const { randomUUID } = require('node:crypto');
const { ask, asks, failure, text } = require('../model-server');
const { pending } = require('../until');
const { answer, calls, ended } = require('./kit');

/** An agent that asks `helper` so many times, and then answers. */
function parent({ agent, agentTool, model }, helper, times = 1) {
  const requests = Array.from({ length: times }, () => ask('helper', { task: 'Do it.' }));
  return agent(model([...requests, text('Done.')]), [agentTool(helper, { description: 'Helps.' })]);
}

const helper = ({ agent, model }, replies, tool, rest) => agent(model(replies), [tool], { name: 'helper', ...rest });

module.exports = {
  'sub-agent-fails-and-is-called-again': {
    agent(kit) {
      const replies = [...calls('book', 1), failure(401), ...calls('book', 1), text('Booked.')];
      return parent(kit, helper(kit, replies, kit.tool('book', 'write', { key: ({ n }) => n, undo() {} })), 2);
    },
  },

  'sub-agents-in-one-reply': {
    agent(kit) {
      const replies = [1, 2, 1, 3, 4, 5].flatMap((n) => [...calls('book', n), text(`Booked ${n}.`)]);
      const clerk = helper(kit, replies, kit.tool('book', 'write', { key: ({ n }) => n }));
      const reply = asks(...[1, 2, 3, 4, 5, 6].map((n) => ['helper', { task: `Do ${n}.` }]));
      return kit.agent(kit.model([reply, text('Done.')]), [kit.agentTool(clerk, { description: 'Helps.' })]);
    },
  },

  'sub-agent-at-limit': {
    agent(kit) {
      const replies = [...calls('look', 1), text('So far.')];
      return parent(kit, helper(kit, replies, kit.tool('look', 'read'), { limits: { modelCalls: 2 } }));
    },
  },

  'sub-agent-terminated': {
    agent: (kit) => parent(kit, helper(kit, calls('pay', 1), kit.tool('pay', 'write', { needsApproval: true }))),
    async drive(start, temporal) {
      const run = await start();
      const [{ runId }] = await pending(run);
      await temporal.workflow.getHandle(runId).terminate();
      await ended(run);
    },
  },

  // The reset goes back to when the first sub-agent was at work, and applies the hand-backs of both again.
  'reset-with-two-hand-backs': {
    agent(kit) {
      const replies = [...calls('pay', 1), text('First.'), text('Second.')];
      const payer = helper(kit, replies, kit.tool('pay', 'write', { needsApproval: true }));
      const reply = asks(['helper', { task: 'One.' }], ['helper', { task: 'Two.' }]);
      return kit.agent(kit.model([reply, text('Done.')]), [kit.agentTool(payer, { description: 'Helps.' })]);
    },
    async drive(start, temporal) {
      const run = await start();
      await answer(run, { type: 'approve' });
      await ended(run);
      const { events } = await temporal.workflow.getHandle(run.id).fetchHistory();
      const since = events.slice(events.findIndex((each) => each.childWorkflowExecutionStartedEventAttributes));
      await temporal.workflowService.resetWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: run.id, runId: (await run.describe()).executionId },
        workflowTaskFinishEventId: since.find((each) => each.workflowTaskCompletedEventAttributes).eventId,
        requestId: randomUUID(),
      });
      await temporal.workflow.getHandle(run.id).result();
    },
  },

  // The caller's first payment is done, and the outcome of its second is unknown.
  'sub-agent-meets-callers-keys': {
    agent(kit) {
      const run = ({ n }) => (n === 2 ? kit.throws('timeout')() : 'paid');
      const pay = kit.tool('pay', 'write', { key: ({ n }) => n, run });
      const payer = helper(kit, [...calls('pay', 1, 2), text('Both are paid.')], pay);
      const replies = [...calls('pay', 1, 2), ask('helper', { task: 'Pay both.' }), text('Done.')];
      return kit.agent(kit.model(replies), [pay, kit.agentTool(payer, { description: 'Helps.' })]);
    },
    async drive(start) {
      const run = await start();
      await answer(run, { type: 'happened', result: 'receipt 7' });
      await ended(run);
    },
  },
};
