// A person who handles incidents: pauses a tool or a tenant for a while, and undoes payments from the list of side effects.
// Each step is noted in the ledger, so that the audit sees it among the payments and reversals.
const { setTimeout: sleep } = require('node:timers/promises');
const { retry } = require('../test/support/rig');
const { PAST_AN_OUTAGE } = require('./faults');
const { TENANTS, TOOLS } = require('./invoices');
const { between, chance } = require('./random');

const BY = 'responder';
const REJECTS = 0.3;
const ASKS_TWICE = 0.4;
/** Payments in one request to undo. */
const SELECTS = 3;
/** It undoes among the payments that are this recent. */
const RECENT_MS = 60_000;

const referencesOf = (rows) => rows.map(({ args }) => args.reference);

/** An earlier try had arrived. If the pause still stands, its runs are lost. */
function ignoreLifted(error) {
  if (error.code !== 'not_paused') throw error;
}

/** Outlasts an outage, and says why each try failed. */
const persist = (what, work) =>
  retry(PAST_AN_OUTAGE, () =>
    work().catch((error) => {
      console.error(`${what} is tried again: ${error.message}`);
      throw error;
    }),
  );

function startResponder({ client, ledger, operator, seed, wrongPause }) {
  const stopped = new AbortController();
  const note = (entry) => ledger.call('note', entry);
  const rest = (ms) => sleep(ms, undefined, { signal: stopped.signal }).catch(() => {});
  const pick = (list, ...names) => list[between(0, list.length, seed, ...names)];

  async function list(filter) {
    const rows = [];
    for await (const row of client.sideEffects(filter)) rows.push(row);
    return rows;
  }

  async function pauseForAWhile(number) {
    const meant =
      number % 2 === 1 ? { tool: pick(TOOLS, number, 'paused') } : { tenant: pick(TENANTS, number, 'paused') };
    const ofMeant = meant.tool ? meant : { labels: meant };
    const scope = wrongPause ? { tool: 'no_such_tool' } : ofMeant;
    const { inFlight, inFlightIsComplete } = await persist('A pause', () =>
      client.pause(scope, { reason: 'A drill.', by: BY }),
    );
    await note({ type: 'paused', scope: meant, inFlight, inFlightIsComplete });
    await rest(between(3_000, 9_000, seed, number, 'pause lasts'));
    const reject = chance(seed, number, 'rejects') < REJECTS;
    await note({ type: 'unpausing', reject });
    await persist('An unpause', () => client.unpause(scope, { by: BY, reject }).catch(ignoreLifted));
  }

  /** Asks until it has a report. A request that failed may still take effect. */
  async function askToUndo(rows) {
    const report = await persist('An undo of listed payments', () => client.undoSideEffects(rows, { by: BY }));
    const [undone, standing, unknown] = [report.undone, report.standing, report.unknown].map(referencesOf);
    await note({ type: 'undo_report', asked: referencesOf(rows), undone, standing, unknown });
  }

  async function undoSome(number, filter) {
    const listed = await persist('The list', () => list(filter));
    const place = ({ args }) => chance(seed, number, args.reference);
    const rows = listed
      .filter(({ status, canUndo }) => status === 'done' && canUndo)
      .sort((a, b) => place(a) - place(b))
      .slice(0, SELECTS);
    if (rows.length === 0) return;
    const times = chance(seed, number, 'twice') < ASKS_TWICE ? 2 : 1;
    const ofEnded = rows.filter(({ rootRunId }) => operator.hasEnded(rootRunId)).length;
    await note({ type: 'selected', references: referencesOf(rows), times, ofEnded });
    await Promise.all(Array.from({ length: times }, () => askToUndo(rows)));
  }

  const undoRecent = (number) =>
    undoSome(number, { labels: { tenant: pick(TENANTS, number, 'undone') }, since: new Date(Date.now() - RECENT_MS) });

  async function repeat(act) {
    for (let number = 1; ; number++) {
      await rest(between(2_000, 12_000, seed, number, act.name));
      if (stopped.signal.aborted) return;
      await act(number);
    }
  }
  const working = Promise.all([repeat(pauseForAWhile), repeat(undoRecent)]);

  return {
    /** Resolves when nothing is paused, and each request to undo has its report. */
    stop: () => (stopped.abort(), working),
    /** For when all runs have ended. */
    async undoAfterTheEnd() {
      await note({ type: 'runs_over' });
      await Promise.all(TENANTS.map((tenant) => undoSome(tenant, { labels: { tenant } })));
    },
    list: () => persist('The list', () => list({})),
  };
}

module.exports = { startResponder };
