// Runs that meet failures or limits.
const { asks, failure, text } = require('../model-server');
const { calls } = require('./kit');

const QUICK = { retry: { attempts: 3, initialDelay: 10, maxDelay: 20 } };

module.exports = {
  'failed-with-undo': {
    agent: ({ agent, model, throws, tool }) =>
      agent(model([asks(...['book', 'mail', 'hold', 'wire'].map((name) => [name, { n: 1 }])), failure(401)]), [
        tool('book', 'write', { undo() {} }),
        tool('mail', 'write'),
        tool('hold', 'write', { undo: throws('not_found') }),
        tool('wire', 'write', { undo: throws('timeout') }),
      ]),
  },

  'model-outage': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('book', 1), failure(503)], QUICK), [tool('book', 'write', { undo() {} })]),
  },

  'local-read': {
    agent: ({ agent, model, tool }) =>
      agent(model([asks(['peek', { n: 1 }], ['peek', { n: 2 }]), text('Done.')]), [
        tool('peek', 'read', { local: true }),
      ]),
  },

  'local-read-fails': {
    agent({ agent, model, throws, tool }) {
      const second = [throws('transient'), () => 'found'];
      return agent(model([asks(['flaky', { n: 1 }], ['down', { n: 1 }], ['gone', { n: 1 }]), text('Done.')]), [
        tool('flaky', 'read', { local: true, run: () => second.shift()(), ...QUICK }),
        tool('down', 'read', { local: true, run: throws('transient'), ...QUICK }),
        tool('gone', 'read', { local: true, run: throws('not_found') }),
      ]);
    },
  },

  loop: {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('look', 1, 1, 1, 1), text('So far.')]), [tool('look', 'read')]),
  },

  'duration-in-read': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('look', 1), text('So far.')]), [tool('look', 'read')], { limits: { duration: '6s' } }),
    silentAfter: ({ callId }) => callId === '1.1',
  },

  'duration-in-model-call': {
    agent: ({ agent, model }) => agent(model([text('Late.'), text('So far.')]), [], { limits: { duration: '6s' } }),
    silentAfter: ({ purpose }) => purpose === undefined,
  },

  'on-end-fails': {
    agent({ agent, model, throws }) {
      const attempts = [throws('transient'), () => {}];
      return agent(model([text('Done.')]), [], { onEnd: () => attempts.shift()() });
    },
  },
};
