// The bank, in a process that no fault touches. It books every request that reaches it in time, repeated or not.
const { once } = require('node:events');
const { createServer } = require('node:http');
const { json } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');
const { serve } = require('../test/support/rig');
const { between } = require('./random');

serve(async ({ seed }) => {
  /** Payments and approvals, in the order in which they came. */
  const entries = [];
  const open = new Set();
  let ambush;

  const paid = (field, value) => entries.find((entry) => entry.receipt && entry[field] === value) ?? null;

  async function pay({ worker, validUntil, ...payment }, response) {
    const request = { worker };
    open.add(request);
    response.once('close', () => open.delete(request));
    // A fault during the first wait leaves a payment unbooked, and during the second, booked but unconfirmed.
    await sleep(between(0, 400, seed, payment.reference, 'before'));
    if (!open.has(request) || Date.now() > validUntil) return null;
    const entry = { ...payment, worker, at: new Date().toISOString(), receipt: `R-${entries.length + 1}` };
    entries.push(entry);
    if (ambush?.workers.includes(worker)) {
      ambush.spring(worker);
      await ambush.over;
    }
    await sleep(between(0, 600, seed, payment.reference, 'after'));
    return entry;
  }

  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    response.end(JSON.stringify(request.url === '/pay' ? await pay(body, response) : paid('key', body.key)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: () => `http://127.0.0.1:${server.address().port}`,
    entries: () => entries,
    paymentOf: (invoice) => paid('invoice', invoice),
    noteApproval: (args) => void entries.push({ ...args, approval: true }),
    /** Names the first of `workers` that has a payment booked, and keeps the answer back until `struck`. */
    nextBooking: ({ workers, withinMs }) =>
      new Promise((spring) => {
        ambush = { workers, spring };
        ambush.over = new Promise((resolve) => (ambush.end = resolve));
        setTimeout(spring, withinMs, null);
      }),
    inFlight: () => [...open].map(({ worker }) => worker),
    struck() {
      ambush?.end();
      ambush = undefined;
    },
  };
});
