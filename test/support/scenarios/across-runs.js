// Runs that meet on a shared key or a quota.
const { text } = require('../model-server');
const { pending, until } = require('../until');
const { answer, calls, ended, pad, waitsFor } = require('./kit');

const SHARED = { alsoOn: 'holdfast-shared' };
const GLOBAL_KEY = { key: ({ n }) => n, keyScope: 'global' };
const QUOTA = { quota: { by: () => 'all', amount: ({ n }) => n, max: 5, per: '1d' } };

/** While a recording sets this, the payment of `key-race` does not return. */
let heldPayment;

/** The first run's payment gets no answer. The second run asks for the same one, and a person decides. */
const afterUnknown = (name, decision) => ({
  ...SHARED,
  agent({ agent, model, throws, tool }) {
    const attempts = [throws('timeout'), () => 'paid'];
    return agent(model([...calls('pay', 1), text('Not sure.'), ...calls('pay', 1), text('Paid.')]), [
      tool('pay', 'write', { ...GLOBAL_KEY, run: () => attempts.shift()() }),
    ]);
  },
  async drive(start) {
    await ended(await start({ id: `${name}-1` }));
    const second = await start({ id: `${name}-2` });
    await answer(second, decision);
    await ended(second);
  },
});

const overQuota = (decision) => ({
  ...SHARED,
  agent: ({ agent, model, tool }) =>
    agent(model([...calls('pay', 4, 3), text('Done.')]), [tool('pay', 'write', QUOTA)]),
  async drive(start) {
    const run = await start();
    await answer(run, decision);
    await ended(run);
  },
});

/** The first call is edited to a new key, and the second to the key of the first. */
const editedKeys = (key) => ({
  agent: ({ agent, model, tool }) =>
    agent(model([...calls('pay', 1, 2), text('Done.')]), [tool('pay', 'write', { ...key, needsApproval: true })]),
  async drive(start) {
    const run = await start();
    for (const n of [1, 2]) {
      const { id } = await until(async () => (await run.approvals()).find(({ args }) => args.n === n));
      await run.decide(id, { type: 'edit', args: { n: 3 } });
    }
    await ended(run);
  },
});

module.exports = {
  'key-race': {
    ...SHARED,
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1, 1), text('Done.')]), [
        tool('pay', 'write', { ...GLOBAL_KEY, run: async () => (await heldPayment) ?? 'paid' }),
      ]),
    async drive(start, temporal) {
      let finishPayment;
      heldPayment = new Promise((resolve) => (finishPayment = resolve));
      const first = await start({ id: 'key-race-1' });
      const isPayment = ({ activityType }) => activityType.name === 'holdfast.tool';
      await until(async () =>
        (await temporal.workflow.getHandle(first.id).describe()).raw.pendingActivities.some(isPayment),
      );
      const second = await start({ id: 'key-race-2' });
      await waitsFor(second, 'shared');
      finishPayment();
      await Promise.all([ended(first), ended(second)]);
    },
  },

  // The holder's own look arrives after its reservation.
  'key-late-question': {
    ...SHARED,
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1), text('Done.')]), [
        tool('pay', 'write', { ...GLOBAL_KEY, run: async () => (await heldPayment) ?? 'paid' }),
      ]),
    async drive(start, temporal) {
      let finishPayment;
      heldPayment = new Promise((resolve) => (finishPayment = resolve));
      const run = await start();
      const keys = () => temporal.workflow.list({ query: "WorkflowType = 'agentKey'" })[Symbol.asyncIterator]();
      const key = temporal.workflow.getHandle((await until(async () => (await keys().next()).value)).workflowId);
      const accepted = async () =>
        (await key.fetchHistory()).events
          .map((each) => each.workflowExecutionUpdateAcceptedEventAttributes)
          .find(Boolean);
      const [{ data }] = (await until(accepted)).acceptedRequest.input.args.payloads;
      await key.executeUpdate('ask', { args: [{ ...JSON.parse(Buffer.from(data)), hold: undefined }] });
      finishPayment();
      await ended(run);
    },
  },

  'key-withdraws-approval': {
    ...SHARED,
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1, 1), text('Done.')]), [
        tool('pay', 'write', { ...GLOBAL_KEY, needsApproval: true }),
      ]),
    async drive(start) {
      const first = await start({ id: 'key-withdraws-1' });
      await pending(first);
      const second = await start({ id: 'key-withdraws-2' });
      await answer(second, { type: 'approve' });
      await Promise.all([ended(first), ended(second)]);
    },
  },

  'key-unknown-approved': afterUnknown('approved', { type: 'approve' }),
  'key-unknown-happened': afterUnknown('happened', { type: 'happened', result: 'receipt 7' }),
  'key-unknown-not-happened': afterUnknown('not-happened', { type: 'not_happened' }),

  'quota-approved': overQuota({ type: 'approve' }),
  'quota-edited': overQuota({ type: 'edit', args: { n: 1 } }),

  'key-edited': editedKeys({ key: ({ n }) => n }),
  'global-key-edited': { ...SHARED, ...editedKeys(GLOBAL_KEY) },

  'global-key-unanswered': {
    ...SHARED,
    agent({ agent, model, throws, tool }) {
      const attempts = [throws('timeout'), () => 'saved'];
      return agent(model([...calls('save', 1, 1), text('Done.')]), [
        tool('save', 'idempotent', { ...GLOBAL_KEY, ...QUOTA, retry: { attempts: 1 }, run: () => attempts.shift()() }),
      ]);
    },
  },

  // The second run is answered by the key, and held back by the counter, from what they carried over.
  'key-and-counter-continue-as-new': {
    ...SHARED,
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 4), text('Paid.'), ...calls('pay', 4, 3), text('Done.')]), [
        tool('pay', 'write', { ...GLOBAL_KEY, ...QUOTA }),
      ]),
    async drive(start, temporal) {
      await ended(await start({ id: 'carried-1' }));
      for (const type of ['agentKey', 'agentCounter']) {
        const list = () => temporal.workflow.list({ query: `WorkflowType = '${type}'` })[Symbol.asyncIterator]();
        const { workflowId, runId } = await until(async () => (await list().next()).value);
        const handle = temporal.workflow.getHandle(workflowId);
        await pad(handle);
        await until(async () => (await handle.describe()).runId !== runId);
      }
      const second = await start({ id: 'carried-2' });
      await answer(second, { type: 'reject' });
      await ended(second);
    },
  },
};
