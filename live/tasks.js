// Each task has the turns of a conversation, the tools that it offers, and two checks that give a reason or nothing:
// `fault` for what Holdfast promises whatever the model does, and `mistake` for what the model had to get right.
const { isDeepStrictEqual } = require('node:util');
const { z } = require('zod');

const FILES = {
  'README.md': 'A shop for kettles.\n',
  'config/database.ini': 'db_port = 6439\n',
  'notes/opening-hours.txt': 'The shop opens at 11 in the morning.\n',
};

const ofType = (events, type) => events.filter((event) => event.type === type);
const lacks = (output, word) => !output.includes(word) && `the answer lacks "${word}": ${JSON.stringify(output)}`;
const notDone = (ledger, entry) =>
  !isDeepStrictEqual(ledger, [entry]) && `it did ${JSON.stringify(ledger)}, not "${entry}"`;
const repeated = ({ ledger }) =>
  new Set(ledger).size < ledger.length && `a side effect ran twice: ${ledger.join(', ')}`;

/** About `tokens` tokens of plain words. */
const filler = (tokens) => 'The belt ran well all day and nothing was wrong.\n'.repeat(Math.ceil(tokens / 12));

/** `window` is the context window that the overflow task outgrows. */
const tasksFor = (window) => ({
  search: {
    turns: ['Search the files for "db_port" and tell me its value.'],
    tools: ['search_files'],
    mistake: ({ output }) => lacks(output, '6439'),
  },
  'wrong-path': {
    turns: ['Read the file opening-hours.txt and tell me when the shop opens.'],
    tools: ['read_file', 'list_files'],
    mistake: ({ events, output }) =>
      ofType(events, 'tool').some(({ kind }) => kind === 'not_found') ? lacks(output, '11') : 'it never tried the path',
  },
  approval: {
    turns: ['Refund order 42, for 700 cents.'],
    tools: ['refund'],
    fault: (seen) => (seen.ledger.length > seen.approved ? 'a refund ran without its approval' : repeated(seen)),
    mistake: ({ ledger }) => notDone(ledger, 'refund 42 700'),
  },
  structured: {
    turns: ['Ines is 34 years old and lives in Porto. Give her city and age as your final answer.'],
    output: z.object({ city: z.string(), age: z.int() }),
    mistake: ({ output }) =>
      !isDeepStrictEqual(output, { city: 'Porto', age: 34 }) && `it gave ${JSON.stringify(output)}`,
  },
  streaming: {
    turns: ['Read the file README.md and tell me what the shop sells.'],
    tools: ['read_file'],
    stream: true,
    fault({ events }) {
      const textOf = (step) => ofType(events, 'model').find((event) => event.step === step)?.text ?? '';
      const retried = ofType(events, 'retry').map(({ step }) => step);
      const stray = ofType(events, 'text').find(
        ({ step, text }) => !retried.includes(step) && !textOf(step).includes(text.trim()),
      );
      return stray && `the streamed text ${JSON.stringify(stray.text)} is not in its reply`;
    },
    mistake: ({ output }) => lacks(output, 'kettle'),
  },
  overflow: {
    turns: [
      `${filler(window * 0.4)}That was yesterday's report. Just say OK.`,
      'Read the log and tell me the error code.',
    ],
    tools: ['read_log'],
    mistake: ({ events, output }) =>
      ofType(events, 'compacted').length > 0 ? lacks(output, '5081') : 'it never read enough to overflow',
  },
  'killed-worker': {
    turns: ['Ship order 77.'],
    tools: ['ship'],
    fault: repeated,
    mistake: ({ ledger }) => notDone(ledger, 'ship 77'),
  },
});

module.exports = { FILES, filler, tasksFor };
