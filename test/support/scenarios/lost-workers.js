// Calls whose worker falls silent.
const { failure, text } = require('../model-server');
const { pending } = require('../until');
const { answer, calls, ended } = require('./kit');

const firstCall = ({ callId }) => callId === '1.1';

module.exports = {
  'lost-write': {
    agent: ({ agent, model, tool }) => agent(model([...calls('pay', 1, 2), text('Done.')]), [tool('pay', 'write')]),
    silentAfter: firstCall,
    async drive(start) {
      const run = await start({ autoApprove: true });
      await answer(run, { type: 'reject' });
      await ended(run);
    },
  },

  // Stopping the worker ends its silence, so it sends the result after the outcome was filed.
  'lost-write-settled-by-worker': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1, 1), text('Done.')]), [tool('pay', 'write', { timeout: '3s' })]),
    silentAfter: firstCall,
    async drive(start, _, worker) {
      const run = await start();
      await pending(run);
      await worker.stop();
      await worker.start();
      await ended(run);
    },
  },

  // The heartbeat is missed after 30 s, so the run waits out the rest of the timeout before it asks.
  'lost-write-happened': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1), text('Done.')]), [
        tool('pay', 'write', { timeout: '33s', reconcile: () => ({ happened: true, result: 'paid' }) }),
      ]),
    silentAfter: firstCall,
  },

  'lost-write-not-happened': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1, 1), text('Done.')]), [
        tool('pay', 'write', { timeout: '5s', reconcile: () => ({ happened: false }) }),
      ]),
    silentAfter: firstCall,
  },

  'lost-write-reconcile-fails': {
    agent: ({ agent, model, throws, tool }) =>
      agent(model([...calls('pay', 1), text('Done.')]), [
        tool('pay', 'write', { timeout: '5s', reconcile: throws('transient') }),
      ]),
    silentAfter: firstCall,
  },

  'lost-write-never-begun': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1, 1), text('Done.')]), [tool('pay', 'write', { timeout: '5s' })]),
    silentBefore: firstCall,
  },

  'lost-model-call': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('book', 1, 2, 2), failure(401)]), [tool('book', 'write', { undo() {} })]),
    silentAfter: ({ step }, attempt) => step === 2 && attempt === 1,
  },

  'lost-model-call-every-attempt': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('book', 1), text('Done.')], { retry: { attempts: 2 } }), [
        tool('book', 'write', { undo() {} }),
      ]),
    silentAfter: ({ step }) => step === 2,
  },
};
