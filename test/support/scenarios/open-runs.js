// Runs that are recorded while they wait, one for each kind of wait.
const { ask, failure, text } = require('../model-server');
const { pending, until } = require('../until');
const { calls } = require('./kit');

const untilAsked = async (start) => pending(await start());

async function untilTimer(start, temporal) {
  const handle = temporal.workflow.getHandle((await start()).id);
  await until(async () => (await handle.fetchHistory()).events.some((each) => each.timerStartedEventAttributes));
}

const untilActivity = (type, attempt) => async (start, temporal) => {
  const handle = temporal.workflow.getHandle((await start()).id);
  const isIt = (each) => each.activityType.name === type && each.attempt === attempt;
  await until(async () => (await handle.describe()).raw.pendingActivities.some(isIt));
};

module.exports = {
  'open-lost-write': {
    agent: ({ agent, model, tool }) =>
      agent(model(calls('pay', 1)), [
        tool('pay', 'write', { timeout: '10m', reconcile: () => ({ happened: true, result: 'paid' }) }),
      ]),
    silentAfter: ({ callId }) => callId === '1.1',
    drive: untilTimer,
  },

  'open-approval': {
    agent: ({ agent, model, tool }) => agent(model(calls('pay', 1)), [tool('pay', 'write', { needsApproval: true })]),
    drive: untilAsked,
  },

  'open-unknown-outcome': {
    agent: ({ agent, model, throws, tool }) =>
      agent(model(calls('pay', 1, 1)), [tool('pay', 'write', { run: throws('timeout') })]),
    drive: untilAsked,
  },

  'open-thread-turn': {
    agent: ({ agent, model, tool }) => agent(model(calls('pay', 1)), [tool('pay', 'write', { needsApproval: true })]),
    async drive(start) {
      await pending(await start({ thread: 'open', id: 'open-thread-turn-1' }));
      await start({ thread: 'open', id: 'open-thread-turn-2' });
    },
  },

  'open-sub-agent-approval': {
    agent({ agent, agentTool, model, tool }) {
      const helper = agent(model(calls('pay', 1)), [tool('pay', 'write', { needsApproval: true })], { name: 'helper' });
      return agent(model([ask('helper', { task: 'Pay it.' })]), [agentTool(helper, { description: 'Pays.' })]);
    },
    drive: untilAsked,
  },

  'open-model-call': {
    agent: ({ agent, model }) => agent(model([text('Done.')]), []),
    silentAfter: ({ step }) => step === 1,
    drive: untilActivity('holdfast.model', 1),
  },

  'open-model-backoff': {
    agent: ({ agent, model }) => agent(model([failure(503)], { retry: { initialDelay: '10m', maxDelay: '10m' } }), []),
    drive: untilActivity('holdfast.model', 2),
  },

  // The SDK waits out a long backoff of a local activity with a timer of the workflow.
  'open-local-read-backoff': {
    agent: ({ agent, model, throws, tool }) =>
      agent(model(calls('peek', 1)), [
        tool('peek', 'read', {
          local: true,
          run: throws('transient'),
          retry: { initialDelay: '10m', maxDelay: '10m' },
        }),
      ]),
    drive: untilTimer,
  },

  'open-write': {
    agent: ({ agent, model, tool }) => agent(model(calls('pay', 1)), [tool('pay', 'write')]),
    silentAfter: ({ callId }) => callId === '1.1',
    drive: untilActivity('holdfast.tool', 1),
  },
};
