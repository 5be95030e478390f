// Four ways to pay. A tool is late, blocks or crashes when a fault has put that into the ledger's answer.
const { setTimeout: sleep } = require('node:timers/promises');
const { defineTool, ToolError } = require('holdfast');
const { z } = require('zod');
const { customerOf, NEEDS_APPROVAL_ABOVE, QUOTA, receiptOf, SHARED_TOOL } = require('./invoices');
const { noteKnown } = require('./known');

const blockEventLoop = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

const crashWorker = () =>
  new Promise(() =>
    setImmediate(() => {
      throw new Error('A bug in the tool ends its worker.');
    }),
  );

/** How each tool reads an answer that is a 5xx with no body. */
const READERS = {
  pay(response) {
    throw new Error(`Payment failed: ${response.statusText}`);
  },
  // A bug: it takes every answer for a receipt, and throws a TypeError.
  pay_keyed: async (response) => JSON.parse((await response.text()) || '{}').booked.receipt,
};

function paymentTools({ name: worker, folder, ledgerUrl, timeoutMs, validMs, ...controls }) {
  const { mislabel, hideDoubt, ownKey, runKey, looseQuota, fakeUndo } = controls;
  const keyOf = ({ invoice }, idempotencyKey) => (ownKey ? invoice : idempotencyKey);

  async function post(route, body, signal) {
    // It counts from the tool's own start, so a tool that Holdfast begins too late still pays, and is caught.
    const request = { validUntil: Date.now() + validMs, worker, ...body };
    const response = await fetch(ledgerUrl + route, { method: 'POST', body: JSON.stringify(request), signal });
    if (response.ok) return response.json();
    if (hideDoubt) throw new ToolError('failed', 'The ledger failed.');
    if (body.tool in READERS) return READERS[body.tool](response);
    throw Object.assign(new Error(`The ledger answered ${response.status}.`), { status: response.status });
  }

  async function pay(payment, signal) {
    let answer = await post('/pay', payment, signal);
    if (answer.putOff) {
      // From here on it ignores its signal.
      await sleep(answer.putOff.ms);
      answer = await post('/pay', { ...payment, validUntil: answer.putOff.validUntil, late: true });
    }
    if (answer.blockMs) blockEventLoop(answer.blockMs);
    if (answer.crash) await crashWorker();
    if (!signal.aborted) noteKnown(folder, { worker, reference: payment.reference });
    if (!answer.booked) throw new ToolError('failed', 'The request expired, and nothing was paid.');
    return receiptOf(answer.booked);
  }

  async function undo({ reference }, { signal }) {
    if (fakeUndo) return;
    const { booked } = await post('/reverse', { reference }, signal);
    if (!signal.aborted) noteKnown(folder, { worker, reference, undo: true });
    if (!booked) throw new ToolError('failed', 'The request expired, and nothing was reversed.');
  }

  async function reconcile(args, { idempotencyKey, signal }) {
    await sleep(validMs);
    const { booked } = await post('/find', { key: keyOf(args, idempotencyKey) }, signal);
    return booked ? { happened: true, result: receiptOf(booked) } : { happened: false };
  }

  const define = (tool, more) =>
    defineTool({
      name: tool,
      description: 'Pay an invoice.',
      input: z.object({ reference: z.string(), invoice: z.string(), cents: z.number() }),
      effect: mislabel ? 'idempotent' : 'write',
      timeout: timeoutMs,
      needsApproval: ({ cents }) => cents > NEEDS_APPROVAL_ABOVE,
      run: (args, { context: { tenant }, runId, idempotencyKey, signal }) =>
        pay({ beganAt: Date.now(), ...args, tenant, tool, runId, key: keyOf(args, idempotencyKey) }, signal),
      undo,
      ...more,
    });
  return [
    define('pay'),
    define('pay_keyed', { key: ({ invoice }) => invoice }),
    define('pay_reconciled', { reconcile: mislabel ? undefined : reconcile }),
    define(SHARED_TOOL, {
      key: ({ invoice }) => invoice,
      keyScope: runKey ? 'run' : 'global',
      quota: {
        by: ({ invoice }, { context }) => `${context.tenant}/${customerOf(invoice)}`,
        amount: ({ cents }) => cents,
        max: looseQuota ? 100 * QUOTA : QUOTA,
        per: '1d',
      },
    }),
  ];
}

module.exports = { paymentTools };
