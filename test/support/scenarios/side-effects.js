// Side effects that end late, get no answer, or are undone.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { ask, failure, text } = require('../model-server');
const { pending, until } = require('../until');
const { answer, calls, ended, resetTo } = require('./kit');

const TWICE = { retry: { attempts: 2, initialDelay: 10, maxDelay: 20 } };

/** It books, mails, fails, and undoes the booking. */
const undoesBooking = ({ agent, model, tool }) =>
  agent(model([...calls('book', 1), ...calls('mail', 1), failure(401), text('Done.')]), [
    tool('book', 'write', { undo() {} }),
    tool('mail', 'write'),
  ]);

module.exports = {
  'late-result': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1), text('Done.')]), [
        tool('pay', 'write', { timeout: '2s', run: () => sleep(3_000, 'paid') }),
      ]),
  },

  'idempotent-asked-again': {
    agent({ agent, model, throws, tool }) {
      const attempts = [throws('timeout'), throws('timeout'), () => 'saved'];
      return agent(model([...calls('save', 1, 1), text('Done.')]), [
        tool('save', 'idempotent', { ...TWICE, run: () => attempts.shift()() }),
      ]);
    },
  },

  'unanswered-undo': {
    agent: ({ agent, model, throws, tool }) =>
      agent(model([...calls('save', 1), failure(401)]), [
        tool('save', 'idempotent', { ...TWICE, undo: throws('timeout') }),
      ]),
  },

  'new-key-after-undo': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('book', 1), failure(401), ...calls('book', 1), text('Done.')]), [
        tool('book', 'write', { key: ({ n }) => n, undo() {} }),
      ]),
    async drive(start) {
      const run = await start();
      await ended(run);
      await run.retry();
      await ended(run);
    },
  },

  'reset-after-undo': {
    agent: undoesBooking,
    async drive(start, temporal) {
      const run = await start();
      await ended(run);
      await resetTo(run, temporal, -2);
      await answer(run, { type: 'reject', reason: 'It was sent.' });
      await ended(run);
    },
  },

  'reset-to-undo': {
    agent: undoesBooking,
    async drive(start, temporal) {
      const run = await start();
      await ended(run);
      await resetTo(run, temporal, -1);
      await ended(run);
    },
  },

  // The next worker gets the answer and the cancel in one workflow task.
  'cancel-at-answer': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('book', 1), text('Done.')]), [tool('book', 'write', { undo() {} })]),
    silentAfter: ({ step }) => step === 2,
    async drive(start, temporal, worker) {
      const run = await start();
      await until(() => worker.isSilent);
      await worker.stop();
      await run.cancel({ undo: true });
      await worker.start();
      await ended(run);
    },
  },

  'signal-during-cancel': {
    agent: ({ agent, model, tool }) =>
      agent(model(calls('pay', 1)), [tool('pay', 'write', { run: () => sleep(6_000, 'paid') })]),
    async drive(start) {
      const run = await start();
      for await (const { type } of run.events()) if (type === 'tool_start') break;
      await sleep(1_000);
      await run.cancel({ by: 'ann' });
      await run.send('Wait.', { by: 'bob' });
      await ended(run);
    },
  },

  'keep-files': {
    agent({ agent, holdfast, model, tool }) {
      const root = fs.mkdtempSync(path.join(os.tmpdir(), 'workspace-'));
      fs.writeFileSync(path.join(root, 'notes.txt'), 'Old.');
      const tools = holdfast.workspaceTools({ root, needsApproval: false, sandbox: false });
      const edit = ask('write_file', { path: 'notes.txt', content: 'New.' });
      return agent(model([ask('read_file', { path: 'notes.txt' }), edit, ...calls('pay', 1)]), [
        ...tools.filter(({ name }) => ['read_file', 'write_file'].includes(name)),
        tool('pay', 'write', { needsApproval: true }),
      ]);
    },
    async drive(start) {
      const run = await start();
      await pending(run);
      await run.cancel({ undo: true });
      await ended(run);
    },
  },
};
