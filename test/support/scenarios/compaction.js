// Runs that outgrow a small context window.
const { completion, failure, text, toolCall } = require('../model-server');
const { calls } = require('./kit');

const SMALL = { contextWindow: 1_000 };
const words = (bytes) => 'word '.repeat(bytes / 5);
/** Only a summary can shorten what the model itself says. */
const wordy = (name, n) => completion({ content: words(700), tool_calls: [toolCall(name, { n })] }, 'tool_calls');
/** A read whose result has as many bytes as it is asked for. */
const sized = { run: ({ n }) => words(n) };
/** A request for a summary offers no tools. */
const withSummary = (summary, replies) => (request) =>
  request.tools && request.tool_choice !== 'none' ? replies.shift() : summary;

module.exports = {
  'compaction-shrink': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('look', 1_500, 600), text('Done.')], SMALL), [tool('look', 'read', sized)]),
  },

  'compaction-summary': {
    agent({ agent, model, throws, tool }) {
      const replies = [wordy('book', 1), wordy('pay', 1), wordy('book', 2), text('Done.')];
      return agent(model(withSummary(text('Booked, and tried to pay.'), replies), SMALL), [
        tool('book', 'write'),
        tool('pay', 'write', { run: throws('timeout') }),
      ]);
    },
  },

  'compaction-summary-fails': {
    agent({ agent, model, tool }) {
      const replies = [wordy('look', 1), wordy('look', 2), wordy('look', 3), text('Done.')];
      return agent(model(withSummary(failure(400), replies), SMALL), [tool('look', 'read')]);
    },
  },

  // The window is not known until the server complains.
  'compaction-after-overflow': {
    agent({ agent, model, tool }) {
      const overflow = failure(400, { code: 'context_length_exceeded' });
      return agent(model([...calls('look', 2_500, 100), overflow, text('Done.')]), [tool('look', 'read', sized)]);
    },
  },

  'loop-after-compaction': {
    agent: ({ agent, model, tool }) =>
      agent(model(withSummary(text('Looked twice.'), calls('look', 1_100, 1_100, 1_100, 1_100)), SMALL), [
        tool('look', 'read', sized),
      ]),
  },

  reread: {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('look', 1_500, 600, 1_500), text('Done.')], SMALL), [tool('look', 'read', sized)], {
        limits: { repeats: 1 },
      }),
  },
};
