// A person who works through `client.unknownOutcomes()`, and settles by what the ledger shows.
const { setTimeout: sleep } = require('node:timers/promises');
const { SettleError } = require('holdfast/client');
const { receiptOf, tenantOf } = require('./invoices');
const { chance } = require('./random');

const POLL_MS = 3_000;
/** Of the outcomes of runs that go on. The others are left to the approver, or to the run's result. */
const SETTLES = 0.3;

function startClerk({ client, ledger, known, operator, seed, validMs }) {
  /** The references of the calls that the list has shown. */
  const listed = new Set();
  const settlements = [];
  const taken = new Set();
  let working = true;

  async function settle(outcome) {
    const { reference, invoice } = outcome.args;
    await known.workersHadTime(JSON.stringify(reference));
    await sleep(validMs);
    const standing = await ledger.call('statementOf', { tenant: tenantOf(reference), invoice });
    const payment = standing.find((each) => each.reference === reference);
    const settlement = payment ? { type: 'happened', result: receiptOf(payment) } : { type: 'not_happened' };
    if (payment) await ledger.call('note', { type: 'settled', reference });
    while (working) {
      try {
        await client.settle(outcome, { ...settlement, by: 'chaos' });
        return void settlements.push(settlement.type);
      } catch (error) {
        if (error instanceof SettleError && error.code === 'already_settled') return;
        console.error(`Settling ${reference} is tried again: ${error.message}`);
        await sleep(POLL_MS);
      }
    }
  }

  async function look() {
    for (const outcome of await client.unknownOutcomes()) {
      const { id, runId, args } = outcome;
      listed.add(args.reference);
      const isMine = operator.wasTerminated(runId) || chance(seed, args.reference, 'clerk') < SETTLES;
      if (!isMine || taken.has(id)) continue;
      taken.add(id);
      void settle(outcome);
    }
  }

  void (async () => {
    for (; working; await sleep(POLL_MS)) await look().catch(() => {});
  })();
  return { listed, settlements, stop: () => look().finally(() => (working = false)) };
}

module.exports = { startClerk };
