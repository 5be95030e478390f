// The bank, in a process that no fault touches. It books every request that reaches it in time, repeated or not.
const { once } = require('node:events');
const { createServer } = require('node:http');
const { json } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');
const { serve } = require('../test/support/rig');
const { accountOf, bookOf } = require('./invoices');
const { between } = require('./random');

serve(async ({ seed, validMs }) => {
  /** Payments, reversals, and what people have allowed, in the order in which they came. */
  const entries = [];
  const standing = new Set();
  const open = new Set();
  /** By book, until when a payment can come from a call that Holdfast has given up. */
  const lateUntil = new Map();
  const expectLate = ({ book, ms }) => void lateUntil.set(book, Math.max(lateUntil.get(book) ?? 0, Date.now() + ms));
  let ambush;

  function record(entry) {
    entries.push({ ...entry, at: new Date().toISOString() });
    return entries.at(-1);
  }

  /** Holds the request if a fault waits for it. Resolves with what that fault adds to the answer. */
  function meetAmbush(stage, { worker, tool, reference }) {
    const account = accountOf(reference);
    if (ambush?.stage !== stage) return undefined;
    const fits = (list, value) => list?.includes(value) ?? true;
    if (!fits(ambush.workers, worker) || !fits(ambush.accounts, account) || !fits(ambush.tools, tool)) return undefined;
    ambush.stage = 'sprung';
    ambush.spring({ worker, account });
    return ambush.over;
  }

  async function pay({ validUntil, ...payment }, isOpen) {
    const { reference, late } = payment;
    const { putOffMs } = (!late && (await meetAmbush('arrived', payment))) || {};
    if (putOffMs) {
      const until = Date.now() + putOffMs + validMs;
      expectLate({ book: bookOf(payment.invoice), ms: putOffMs + validMs });
      return { putOff: { ms: putOffMs, validUntil: until } };
    }
    // A fault during the first wait leaves a payment unbooked, and during the second, booked but unconfirmed.
    await sleep(between(0, 400, seed, reference, 'before'));
    if (!isOpen() || Date.now() > validUntil) return {};
    const booked = record({ type: 'payment', ...payment, receipt: `R-${entries.length + 1}` });
    standing.add(booked);
    const twist = await meetAmbush('booked', payment);
    if (twist) booked.twist = isOpen() && twist;
    else await sleep(between(0, 600, seed, reference, 'after'));
    return { booked, ...twist };
  }

  async function reverse({ validUntil, reference, worker }) {
    if (Date.now() > validUntil) return {};
    for (const payment of standing) if (payment.reference === reference) standing.delete(payment);
    const booked = record({ type: 'reversal', reference, worker });
    await sleep(between(0, 300, seed, reference, 'reversed'));
    return { booked };
  }

  const find = ({ key }) => ({ booked: entries.find((entry) => entry.key === key) });
  const routes = { '/pay': pay, '/reverse': reverse, '/find': find };

  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return;
    if (request.url === '/pay') open.add(body);
    response.once('close', () => open.delete(body));
    const { status = 200, ...answer } = await routes[request.url](body, () => open.has(body));
    response.writeHead(status).end(status === 200 ? JSON.stringify(answer) : undefined);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: () => `http://127.0.0.1:${server.address().port}`,
    entries: () => entries,
    note: (entry) => void record(entry),
    expectLate,
    /** The payments that stand in a tenant's book of this invoice, once no late one can come any more. */
    async statementOf({ tenant, invoice }) {
      const book = bookOf(invoice);
      while (Date.now() < lateUntil.get(book)) await sleep(lateUntil.get(book) - Date.now());
      return [...standing].filter((payment) => payment.tenant === tenant && bookOf(payment.invoice) === book);
    },
    /** Names the worker and account of the next such payment to reach `stage`, and holds it there until `struck`. */
    nextPayment: ({ withinMs, ...wanted }) =>
      new Promise((spring) => {
        ambush = { ...wanted, spring };
        ambush.over = new Promise((resolve) => (ambush.end = resolve));
        setTimeout(spring, withinMs, null);
      }),
    inFlight: () => [...open].map(({ worker, reference }) => ({ worker, account: accountOf(reference) })),
    struck(twist) {
      ambush?.end(twist);
      ambush = undefined;
    },
  };
});
