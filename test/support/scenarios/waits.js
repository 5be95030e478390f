// Runs that are spoken to, wait, go on after a fault, or share state with other runs.
const { z } = require('zod');
const { ask, failure, text } = require('../model-server');
const { pending, until } = require('../until');
const { answer, calls, ended, waitsFor } = require('./kit');

module.exports = {
  'messages-and-waits': {
    agent: ({ agent, holdfast, model, tool }) =>
      agent(
        model([
          ...calls('pay', 1),
          ask('ask_user', { question: 'Sure?' }),
          ask('payment', {}),
          ask('sleep', { duration: '1s' }),
          text('Done.'),
        ]),
        [
          tool('pay', 'write', { needsApproval: true }),
          holdfast.askUser(),
          holdfast.sleepTool(),
          holdfast.waitForEvent({
            name: 'payment',
            description: 'Waits.',
            input: z.object({}),
            event: () => 'paid',
            payload: z.number(),
          }),
        ],
        { onEnd() {} },
      ),
    async drive(start) {
      const run = await start({ delay: '1s', thread: 'talk' });
      await pending(run);
      await run.send('Stop.');
      await waitsFor(run, 'question');
      await run.send('Yes.');
      await waitsFor(run, 'event');
      await run.emit('paid', 'much');
      await run.emit('paid', 5);
      await ended(run);
    },
  },

  'two-approvers': {
    agent: ({ agent, model, tool }) =>
      agent(model([...calls('pay', 1), text('Done.')]), [tool('pay', 'write', { needsApproval: { approvers: 2 } })], {
        authorize: ({ by }) => by.startsWith('lead'),
      }),
    async drive(start) {
      const run = await start();
      await answer(run, { type: 'approve', by: 'intern' }).catch(() => {});
      await answer(run, { type: 'approve', by: 'lead-1' });
      await answer(run, { type: 'approve', by: 'lead-2' });
      await ended(run);
    },
  },

  'outage-and-retry': {
    agent: ({ agent, model, tool }) =>
      agent(
        model([...calls('pay', 1), failure(503), failure(400), text('Done.')], { retry: { attempts: 1 } }),
        [tool('pay', 'write', { undo() {} })],
        { onFailure: 'keep' },
      ),
    async drive(start) {
      const run = await start();
      await ended(run);
      await run.retry();
      await ended(run);
    },
  },

  'shared-state': {
    alsoOn: 'holdfast-shared',
    agent: ({ agent, model, throws, tool }) =>
      agent(
        model([...calls('pay', 1, 2), text('Not sure.'), ...calls('pay', 1, 2, 3), text('Done.')]),
        [
          tool('pay', 'write', {
            key: ({ n }) => n,
            keyScope: 'global',
            quota: { by: () => 'all', max: 2, per: '1d' },
            run: ({ n }) => (n === 2 ? throws('timeout')() : 'paid'),
          }),
        ],
        { budget: { by: () => 'all', tokens: 1_000_000, per: 'month' } },
      ),
    async drive(start) {
      await ended(await start({ id: 'shared-1' }));
      const second = await start({ id: 'shared-2' });
      await answer(second, { type: 'happened', result: 'receipt 7' });
      const { id } = await until(async () => (await second.approvals()).find(({ why }) => why === 'quota'));
      await second.decide(id, { type: 'approve' });
      await ended(second);
    },
  },
};
