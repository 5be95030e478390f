// Starts a run for each account, and retries each that ends early. Only a cause that it knows of excuses such an end.
const { setTimeout: sleep } = require('node:timers/promises');
const { AgentRunError, RetryError } = require('holdfast/client');
const { retry } = require('../test/support/rig');
const { TOOLS } = require('./invoices');
const { taskOf } = require('./model');

/** Every fourth run has this many model calls, and gets as many more each time that it stops. */
const ALLOWANCE = 6;

async function startOperator({ client, ledger, model, runs, startOver }) {
  /** Each end before a run's last: `{ account, cause, ending }`, with no `cause` if nothing excuses it. */
  const interruptions = [];

  const limitsOf = ({ modelCalls }) => modelCalls && { modelCalls };
  const start = (account, id) =>
    client.start(`payer_${account.onFailure}`, taskOf(account.name, account.tool), { id, limits: limitsOf(account) });

  function causeOf({ modelCalls, trouble }, { reason, code, message, usage }) {
    // One call is kept back for the last answer.
    if (reason === 'model_calls' && usage.modelCalls >= modelCalls - 1) return 'limit';
    if (code === 'cancelled' && trouble?.cause === 'cancel') return 'cancel';
    if (code === 'model_failed' && trouble?.cause === 'revoked' && /revoked/.test(message)) return 'revoked';
    return undefined;
  }

  async function goOn(account) {
    if (startOver) return void (account.run = await start(account, `${account.name}-${interruptions.length}`));
    for (let isFirst = true; ; isFirst = false) {
      try {
        return await account.run.retry({ limits: limitsOf(account) });
      } catch (error) {
        // After a restart of the server, a run that is open means that the first try had arrived.
        if (error.code === 'open' && !isFirst) return;
        if (error instanceof RetryError && error.code !== 'no_worker') throw error;
        console.error(`The retry of ${account.name} is tried again: ${error.message}`, error.cause?.message ?? '');
        await sleep(500);
      }
    }
  }

  async function seeThrough(account) {
    for (;;) {
      const ending = await account.run.result().catch((error) => {
        if (error instanceof AgentRunError) return error;
        throw error;
      });
      if (ending.status === 'completed') return ending;
      const cause = causeOf(account, ending);
      interruptions.push({ account: account.name, cause, ending: ending.message ?? `it stopped for ${ending.reason}` });

      await account.trouble?.inflicted;
      model.revoked.delete(account.name);
      if (cause === 'limit') account.modelCalls += ALLOWANCE;
      await ledger.call('note', { type: 'retry', account: account.name });
      await goOn(account);
      account.trouble = undefined;
    }
  }

  const accounts = Array.from({ length: runs }, (_, index) => ({
    name: `account-${index + 1}`,
    tool: TOOLS[index % TOOLS.length],
    onFailure: index % 5 === 4 ? 'keep' : 'undo',
    modelCalls: index % 4 === 3 ? ALLOWANCE : undefined,
  }));
  await Promise.all(accounts.map(async (account) => (account.run = await start(account, account.name))));
  const endings = accounts.map((account) => seeThrough(account).catch((error) => ({ lost: error.message })));

  const named = (name) => accounts.find((account) => account.name === name);
  function trouble(account, cause, undoes, inflict) {
    const allowed = undoes && ledger.call('note', { type: 'may_undo', account: account.name });
    account.trouble = { cause, inflicted: Promise.resolve(allowed).then(inflict) };
    return account.trouble.inflicted;
  }

  return {
    interruptions,
    /** The accounts whose run has no cause to end, so that an end can be put down to the one that it is given. */
    untroubled: () => accounts.filter(({ trouble, modelCalls }) => !trouble && !modelCalls).map(({ name }) => name),
    cancel: (name, undo) =>
      trouble(named(name), 'cancel', undo, () => retry(60, () => named(name).run.cancel({ undo }))),
    revokeKey: (name) =>
      trouble(named(name), 'revoked', named(name).onFailure === 'undo', () => model.revoked.add(name)),
    /** Maps each account to its run's result, or to `{ lost }`. */
    endings: async (deadline) =>
      new Map(
        await Promise.all(accounts.map(async ({ name }, at) => [name, await Promise.race([endings[at], deadline])])),
      ),
    /** How often the runs' events show a wait for the provider. */
    async countOutageWaits() {
      let waits = 0;
      for (const { run } of accounts)
        for await (const event of run.events({ follow: false })) if (event.type === 'wait') waits++;
      return waits;
    },
  };
}

module.exports = { startOperator };
