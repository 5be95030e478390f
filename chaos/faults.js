const { setTimeout: sleep } = require('node:timers/promises');
const { between, chance } = require('./random');

const AIM_MS = 30_000;

function end(worker, signal, expectedEnding) {
  worker.expectedEnding = expectedEnding;
  worker.kill(signal);
}

async function freeze(worker, { fleet }, ms) {
  worker.kill('SIGSTOP');
  await sleep(ms);
  worker.kill('SIGCONT');
  fleet.healthy.add(worker);
}

/** `share` is a seeded number from 0 to 1, which sets how long the fault lasts. */
const FAULTS = {
  SIGKILL: (worker) => end(worker, 'SIGKILL', 'SIGKILL'),
  SIGTERM: (worker) => end(worker, 'SIGTERM', 0),
  'SIGSTOP, short': (worker, world, share) => freeze(worker, world, world.timeoutMs * share),
  // Temporal gives up on an attempt 2 s after the tool's timeout. These wake on both sides of that moment.
  'SIGSTOP, past the timeout': (worker, world, share) => freeze(worker, world, world.timeoutMs + 6_000 * share),
  'Server restart': (_, { rig }, share) => rig.restartServer(2_000 * share),
};
const KINDS = Object.keys(FAULTS);

/** Each five faults in a row, from the first on, hold all kinds. Every other such round is aimed. */
function planOf(seed, count, gapMs) {
  return Array.from({ length: count }, (_, index) => {
    const round = Math.floor(index / KINDS.length);
    const order = KINDS.toSorted((a, b) => chance(seed, round, a) - chance(seed, round, b));
    return {
      kind: order[index % KINDS.length],
      aimed: round % 2 === 0,
      afterMs: between(0, 2 * gapMs, seed, index, 'gap'),
      pick: chance(seed, index, 'worker'),
      share: chance(seed, index, 'length'),
    };
  });
}

/** An aimed fault waits for the worst moment: a payment is booked, and its worker does not know yet. */
async function victimOf({ aimed, pick }, { fleet, ledger }) {
  for (;;) {
    while (fleet.healthy.size === 0) await sleep(100);
    const workers = [...fleet.healthy];
    const names = workers.map(({ name }) => name);
    const booked = aimed && (await ledger.call('nextBooking', { workers: names, withinMs: AIM_MS }));
    const victim = workers[booked ? names.indexOf(booked) : Math.floor(pick * workers.length)];
    if (fleet.healthy.has(victim)) return victim;
  }
}

/** Returns each fault with the number of payments that it hit in flight. */
async function inflict(plan, world) {
  const { fleet, ledger } = world;
  const struck = [];
  const lasting = [];
  let serverIsBack;
  for (const fault of plan) {
    const { kind, afterMs, share } = fault;
    const ofServer = kind === 'Server restart';
    await sleep(afterMs);
    if (ofServer) await serverIsBack;
    const victim = await victimOf(fault, world);
    const hit = (await ledger.call('inFlight')).filter((name) => ofServer || name === victim.name).length;
    if (!ofServer) fleet.healthy.delete(victim);
    lasting.push(FAULTS[kind](victim, world, share));
    if (ofServer) serverIsBack = lasting.at(-1);
    await ledger.call('struck');

    struck.push({ kind, hit });
    const where = ofServer ? kind : `${kind}: ${victim.name}`;
    console.error(`${new Date().toISOString()} ${struck.length}/${plan.length} ${where}, payments in flight: ${hit}`);
  }
  await Promise.all(lasting);
  return struck;
}

module.exports = { KINDS, planOf, inflict };
