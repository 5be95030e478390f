const { setTimeout: sleep } = require('node:timers/promises');
const { ORDINARY_TOOLS } = require('./invoices');
const { between, chance } = require('./random');

/** Then it aims anew, since other workers may have come up. */
const AIM_MS = 2_000;
const FIND_TARGET_MS = 300_000;
/** Temporal gives up on an attempt this long after the tool's timeout. */
const GRACE_MS = 2_000;
const SHORTEST_OUTAGE_MS = 5_000;
/** After an outage, no fault comes for this long. */
const RECOVERY_MS = 5_000;
/** Attempts, half a second apart, that outlast the longest outage. */
const PAST_AN_OUTAGE = 600;

function end(worker, signal, expectedEnding) {
  worker.expectedEnding = expectedEnding;
  worker.kill(signal);
}

async function freeze({ worker, fleet }, ms) {
  worker.kill('SIGSTOP');
  await sleep(ms);
  worker.kill('SIGCONT');
  fleet.healthy.add(worker);
}

const spare = ({ worker, fleet }, ms) => sleep(ms).then(() => fleet.healthy.add(worker));

async function expectCrash({ worker, fleet }) {
  worker.expectedEnding = 1;
  // A tool that has timed out never reads the answer that would make it crash.
  const hasEnded = await Promise.race([worker.exited.then(() => true), sleep(10_000, false)]);
  if (!hasEnded) fleet.healthy.add(worker);
}

async function stopPostgres({ rig: { production }, ms }) {
  await production.stopPostgres();
  await sleep(ms);
  await production.startPostgres();
}

/** Notes when Temporal was away. */
async function away({ outages }, outage) {
  const times = { from: Date.now() };
  outages.push(times);
  await outage;
  times.to = Date.now();
}

/** Up to past the 10 s of silence after which Temporal gives up the model calls of the same worker. */
const blockMs = ({ share }) => Math.ceil(1_000 + 12_000 * share);

/**
 * `on` is what a fault falls on. `strike` inflicts it and resolves when it is over, and `twist` goes into the ledger's
 * answer to the payment that it has caught at `stage`. `share` is a seeded number from 0 to 1, which sets its length
 * or its form. It comes `times` in a round, by default once. When it is aimed, it falls on one of `tools`.
 */
const FAULTS = {
  SIGKILL: { on: 'worker', strike: ({ worker }) => end(worker, 'SIGKILL', 'SIGKILL') },
  SIGTERM: { on: 'worker', strike: ({ worker }) => end(worker, 'SIGTERM', 0) },
  'SIGSTOP, short': { on: 'worker', strike: (at) => freeze(at, at.timeoutMs * at.share) },
  'SIGSTOP, past the timeout': { on: 'worker', strike: (at) => freeze(at, at.timeoutMs + 3 * GRACE_MS * at.share) },
  'Server restart': { on: 'server', alone: true, strike: (at) => away(at, at.rig.restartServer(2_000 * at.share)) },
  'Provider outage': { on: 'provider', strike: ({ model, share }) => model.goDown(3_000 + 9_000 * share) },
  '5xx after a commit': {
    on: 'payment',
    times: 3,
    tools: ORDINARY_TOOLS,
    twist: ({ share }) => ({ status: [500, 502, 503, 504][Math.floor(4 * share)] }),
  },
  'Late commit': {
    on: 'worker',
    times: 2,
    stage: 'arrived',
    // A commit that is late matters most to a tool whose `reconcile` cannot see it yet.
    tools: ['pay_reconciled'],
    // The guarantee is for a tool that is known to be running, so its worker gets to tell Temporal of the timeout.
    alone: true,
    strike: (at) => spare(at, at.timeoutMs + GRACE_MS),
    // Holdfast waits for a second timeout. These commit on both sides of its end.
    twist: ({ timeoutMs, share }) => ({ putOffMs: Math.ceil(timeoutMs * (1.1 + 1.9 * share)) }),
  },
  'Tool blocks its worker': {
    on: 'worker',
    times: 2,
    strike: (at) => spare(at, blockMs(at) + 1_000),
    twist: (at) => ({ blockMs: blockMs(at) }),
  },
  'Tool crashes its worker': {
    on: 'worker',
    strike: expectCrash,
    twist: () => ({ crash: true }),
  },
  Cancel: { on: 'account', times: 3, strike: ({ operator, account, share }) => operator.cancel(account, share < 0.5) },
  'Revoked API key': { on: 'account', times: 3, strike: ({ operator, account }) => operator.revokeKey(account) },
  Terminate: {
    on: 'account',
    times: 2,
    strike: ({ operator, account, timeoutMs }) => operator.terminate(account, timeoutMs + GRACE_MS),
  },
  // These are in no round. `withOutages` places them.
  'Server outage': { on: 'server', times: 0, alone: true, strike: (at) => away(at, at.rig.restartServer(at.ms)) },
  'PostgreSQL outage': { on: 'server', times: 0, alone: true, strike: (at) => away(at, stopPostgres(at)) },
};
const KINDS = Object.keys(FAULTS);
const ROUND = KINDS.flatMap((kind) => Array(FAULTS[kind].times ?? 1).fill(kind));

/** Faults come in shuffled rounds. Every other round is aimed, from the first on. */
function planOf(seed, count, gapMs) {
  return Array.from({ length: count }, (_, index) => {
    const round = Math.floor(index / ROUND.length);
    const order = [...ROUND.keys()].sort((a, b) => chance(seed, round, a) - chance(seed, round, b));
    return {
      kind: ROUND[order[index % ROUND.length]],
      aimed: round % 2 === 0,
      afterMs: between(0, 2 * gapMs, seed, index, 'gap'),
      pick: chance(seed, index, 'worker'),
      share: chance(seed, index, 'length'),
    };
  });
}

/** Spreads aimed outages over a plan. Their lengths rise by a fixed factor from 5 s to the longest, which a single one has. */
function withOutages(plan, { outages, longestOutage, production }) {
  const kinds = production ? ['PostgreSQL outage', 'Server outage'] : ['Server outage'];
  const ratio = (longestOutage * 1_000) / SHORTEST_OUTAGE_MS;
  const all = [...plan];
  for (let index = outages - 1; index >= 0; index--) {
    const ms = Math.round(SHORTEST_OUTAGE_MS * ratio ** (outages === 1 ? 1 : index / (outages - 1)));
    const outage = { kind: kinds[index % kinds.length], aimed: true, afterMs: 0, ms };
    all.splice(Math.ceil(((index + 1) * plan.length) / (outages + 1)), 0, outage);
  }
  return all;
}

/** An aimed fault waits for the worst moment: a payment is booked, and its worker does not know yet. */
async function targetOf({ kind, aimed, pick }, { fleet, ledger, operator }) {
  const { on, twist, stage = 'booked' } = FAULTS[kind];
  if (on === 'provider') return {};
  const picked = (list) => list[Math.floor(pick * list.length)];
  for (const deadline = Date.now() + FIND_TARGET_MS; Date.now() < deadline; await sleep(100)) {
    const workers = [...fleet.healthy];
    const accounts = on === 'account' ? operator.untroubled() : undefined;
    if (workers.length === 0 || accounts?.length === 0) continue;
    if (!aimed && !twist) return { worker: picked(workers), account: accounts && picked(accounts) };

    const tools = aimed ? FAULTS[kind].tools : undefined;
    const wanted = { stage, workers: workers.map(({ name }) => name), accounts, tools, withinMs: AIM_MS };
    const caught = await ledger.call('nextPayment', wanted);
    const worker = workers.find(({ name }) => name === caught?.worker);
    if (fleet.healthy.has(worker)) return { worker, account: caught.account };
    await ledger.call('struck');
  }
  throw new Error(`For five minutes there was nothing for the fault "${kind}" to fall on.`);
}

function paymentsHit(on, inFlight, { worker, account }) {
  if (on === 'worker') return inFlight.filter((payment) => payment.worker === worker.name).length;
  if (on === 'account') return inFlight.filter((payment) => payment.account === account).length;
  return { server: inFlight.length, payment: 1, provider: 0 }[on];
}

/** Returns each fault with the number of payments that it hit in flight. Those marked `alone` do not overlap. */
async function inflict(plan, world) {
  const { fleet, ledger } = world;
  const struck = [];
  const lasting = [];
  let lastAlone;
  for (const fault of plan) {
    const { kind, afterMs, share, ms } = fault;
    const { on, alone, strike, twist } = FAULTS[kind];
    await sleep(afterMs);
    if (alone) await lastAlone;
    const target = await targetOf(fault, world);
    const inFlight = await ledger.call('inFlight');
    const hit = kind === 'Late commit' ? 1 : paymentsHit(on, inFlight, target);
    const at = { ...world, ...target, share, ms };
    if (on === 'worker') fleet.healthy.delete(target.worker);
    lasting.push(strike?.(at));
    if (alone) lastAlone = lasting.at(-1);
    await ledger.call('struck', twist?.(at));

    struck.push({ kind, hit });
    const where = [kind, ms && `${ms / 1_000} s`, on === 'worker' && target.worker.name, target.account]
      .filter(Boolean)
      .join(', ');
    console.error(`${new Date().toISOString()} ${struck.length}/${plan.length} ${where}, payments in flight: ${hit}`);
    if (ms) await lastAlone.then(() => sleep(RECOVERY_MS));
  }
  await Promise.all(lasting);
  return struck;
}

module.exports = { KINDS, PAST_AN_OUTAGE, ROUND, planOf, withOutages, inflict };
