// Starts a run for each account, retries each that ends early, and replaces each that it has terminated. Only a cause
// that it knows of excuses such an end.
const { randomUUID } = require('node:crypto');
const { setTimeout: sleep } = require('node:timers/promises');
const { WorkflowNotFoundError } = require('@temporalio/client');
const { AgentRunError, RetryError, RunExistsError, UndoError } = require('holdfast/client');
const { retry } = require('../test/support/rig');
const { PAST_AN_OUTAGE } = require('./faults');
const { KEYED_TOOLS, TENANTS, tenantOf, TOOLS } = require('./invoices');
const { taskOf } = require('./model');
const { chance } = require('./random');

/** Every fifth run has this many model calls, and gets as many more each time that it stops. */
const ALLOWANCE = 6;
/** Of the runs that have ended early with no undo, those that it undoes before their retry. */
const UNDOES = 0.5;

const mayBeTriedAgain = (report) => report?.notUndone.some(({ cause }) => /can be tried again/.test(cause));

async function startOperator({ client, ledger, model, runs, seed, validMs, startOver, unlabelled, oldBuild }) {
  /** Each end before a run's last: `{ account, cause, ending }`, with no `cause` if nothing excuses it. */
  const interruptions = [];
  /** The runs that it has terminated, by account. */
  const terminated = new Map();
  let opened = runs;

  const limitsOf = ({ modelCalls }) => modelCalls && { modelCalls };
  function start(account, id) {
    const context = { tenant: tenantOf(id) };
    const options = { id, context, labels: unlabelled ? undefined : context, limits: limitsOf(account) };
    return client.start(`payer_${account.onFailure}`, taskOf(account), options);
  }

  function causeOf({ modelCalls, trouble }, { reason, code, message, usage }) {
    // One call is kept back for the last answer.
    if (reason === 'model_calls' && usage.modelCalls >= modelCalls - 1) return 'limit';
    if (code === 'cancelled' && trouble?.cause === 'cancel') return 'cancel';
    if (code === 'terminated' && trouble?.cause === 'terminate') return 'terminate';
    if (code === 'model_failed' && trouble?.cause === 'revoked' && /revoked/.test(message)) return 'revoked';
    return undefined;
  }

  async function goOn(account) {
    if (startOver) return void (account.run = await start(account, `${account.name}-${interruptions.length}`));
    // With an id, a try that had arrived before a restart of the server is known again.
    const id = randomUUID();
    for (;;) {
      try {
        return await account.run.retry({ id, limits: limitsOf(account) });
      } catch (error) {
        // The run is open while the responder has some of its payments undone.
        if (error instanceof RetryError && !['no_worker', 'open'].includes(error.code)) throw error;
        console.error(`The retry of ${account.name} is tried again: ${error.message}`, error.cause?.message ?? '');
        await sleep(500);
      }
    }
  }

  /** Undoes an ended run, and asks again for as long as an undo has not begun. */
  async function undo({ name, run }) {
    await ledger.call('note', { type: 'may_undo', account: name });
    for (; ; await sleep(500)) {
      const report = await run.undo({ by: 'chaos' }).catch((error) => {
        if (error instanceof UndoError && error.code !== 'no_worker') throw error;
        console.error(`The undo of ${name} is tried again: ${error.message}`);
      });
      if (report && !mayBeTriedAgain(report))
        return ledger.call('note', { type: 'undo_over', account: name, report, afterEnd: true });
    }
  }

  /** A terminated run cannot be retried. A book with keys is taken up again from its first invoice. */
  async function replace(account) {
    const name = `${tenantOf(account.name)}-${++opened}`;
    const book = KEYED_TOOLS.includes(account.tool) ? account.book : `book-${opened}`;
    terminated.set(account.name, account.run);
    const run = await retry(PAST_AN_OUTAGE, () =>
      start({ ...account, name, book }, name).catch((error) => {
        // After a restart of the server, the first try may have arrived.
        if (error instanceof RunExistsError) return client.get(name);
        throw error;
      }),
    );
    Object.assign(account, { name, book, run, trouble: undefined, hasEnded: false });
  }

  async function seeThrough(account) {
    for (let ends = 1; ; ends++) {
      const ending = await retry(PAST_AN_OUTAGE, () =>
        account.run.result().catch((error) => {
          if (error instanceof AgentRunError) return error;
          throw error;
        }),
      );
      account.hasEnded = true;
      if (account.trouble?.undoes)
        await ledger.call('note', { type: 'undo_over', account: account.name, report: ending.undo });
      if (ending.status === 'completed') return ending;
      const cause = causeOf(account, ending);
      interruptions.push({ account: account.name, cause, ending: ending.message ?? `it stopped for ${ending.reason}` });

      await account.trouble?.inflicted;
      if (cause === 'terminate') {
        await replace(account);
        continue;
      }
      const wantsUndo = ending.undo ? mayBeTriedAgain(ending.undo) : chance(seed, account.name, ends, 'undo') < UNDOES;
      // Release 0.2.0 cannot undo a run that has ended.
      if (wantsUndo && !oldBuild) await undo(account);
      model.revoked.delete(account.name);
      if (cause === 'limit') account.modelCalls += ALLOWANCE;
      await ledger.call('note', { type: 'retry', account: account.name });
      await goOn(account);
      Object.assign(account, { trouble: undefined, hasEnded: false });
    }
  }

  const accounts = Array.from({ length: runs }, (_, index) => {
    const place = Math.floor(index / TENANTS.length);
    const tool = TOOLS[place % TOOLS.length];
    return {
      name: `${TENANTS[index % TENANTS.length]}-${index + 1}`,
      book: `book-${1 + place - (place % TOOLS.length) + TOOLS.indexOf(tool)}`,
      tool,
      onFailure: index % 3 === 2 ? 'keep' : 'undo',
      modelCalls: index % 5 === 3 ? ALLOWANCE : undefined,
    };
  });
  await Promise.all(accounts.map(async (account) => (account.run = await start(account, account.name))));
  const endings = accounts.map((account) => seeThrough(account).catch((error) => ({ lost: error.message })));

  const find = (name) => accounts.find((account) => account.name === name);
  function trouble(account, cause, undoes, inflict) {
    const allowed = undoes && ledger.call('note', { type: 'may_undo', account: account.name });
    account.trouble = { cause, undoes, inflicted: Promise.resolve(allowed).then(inflict) };
    return account.trouble.inflicted;
  }

  async function terminate({ run, book }, mayBeginMs) {
    // A call that a worker has been given can still begin.
    await ledger.call('expectLate', { book, ms: mayBeginMs + validMs });
    try {
      await client.temporal.workflow.getHandle(run.id).terminate();
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
  }

  async function eventsOf(run) {
    const events = [];
    for await (const event of run.events({ follow: false })) events.push(event);
    return events;
  }

  return {
    interruptions,
    wasTerminated: (name) => terminated.has(name),
    hasEnded: (name) => terminated.has(name) || Boolean(find(name)?.hasEnded),
    terminate: (name, mayBeginMs) =>
      trouble(find(name), 'terminate', false, () => retry(PAST_AN_OUTAGE, () => terminate(find(name), mayBeginMs))),
    /** Maps each account whose run was terminated to the receipts that its events show. */
    async doneByTerminated() {
      const done = new Map();
      for (const [name, run] of terminated) {
        const calls = (await eventsOf(run)).filter(({ type, status }) => type === 'tool' && status === 'done');
        done.set(
          name,
          calls.flatMap(({ content }) => content.match(/R-\d+/) ?? []),
        );
      }
      return done;
    },
    /** The accounts whose run has no cause to end, so that an end can be put down to the one that it is given. */
    untroubled: () => accounts.filter(({ trouble, modelCalls }) => !trouble && !modelCalls).map(({ name }) => name),
    cancel: (name, undo) =>
      trouble(find(name), 'cancel', undo, () => retry(PAST_AN_OUTAGE, () => find(name).run.cancel({ undo }))),
    revokeKey: (name) => trouble(find(name), 'revoked', find(name).onFailure === 'undo', () => model.revoked.add(name)),
    /** Maps each account to its run's result, or to `{ lost }`. */
    async endings(deadline) {
      const results = await Promise.all(endings.map((ending) => Promise.race([ending, deadline])));
      return new Map(accounts.map(({ name }, at) => [name, results[at]]));
    },
    /** Each wait that the runs' events show. */
    async waits() {
      const waits = [];
      for (const run of [...terminated.values(), ...accounts.map(({ run }) => run)])
        waits.push(...(await eventsOf(run)).filter(({ type }) => type === 'wait').map(({ wait }) => wait));
      return waits;
    },
  };
}

module.exports = { startOperator };
