const { setTimeout: sleep } = require('node:timers/promises');
const { defineAgent, defineTool, openai, ToolError } = require('holdfast');
const { createWorker } = require('holdfast/worker');
const { z } = require('zod');
const { serve } = require('../test/support/rig');
const { NEEDS_APPROVAL_ABOVE } = require('./invoices');

serve(async ({ name, address, ledgerUrl, modelUrl, timeoutMs, validMs, mislabel }) => {
  const post = async (route, body, signal) =>
    (await fetch(ledgerUrl + route, { method: 'POST', body: JSON.stringify(body), signal })).json();

  const pay = {
    description: 'Pay an invoice.',
    input: z.object({ reference: z.string(), invoice: z.string(), cents: z.number() }),
    effect: mislabel ? 'idempotent' : 'write',
    timeout: timeoutMs,
    needsApproval: ({ cents }) => cents > NEEDS_APPROVAL_ABOVE,
    async run(args, { idempotencyKey: key, runId, signal }) {
      // It counts from the tool's own start, so a tool that Holdfast begins too late still pays, and is caught.
      const validUntil = Date.now() + validMs;
      const payment = await post('/pay', { ...args, key, runId, validUntil, worker: name }, signal);
      if (!payment) throw new ToolError('failed', 'The request expired, and nothing was paid.');
      return { receipt: payment.receipt };
    },
  };
  async function reconcile(_, { idempotencyKey: key, signal }) {
    await sleep(validMs);
    const payment = await post('/find', { key }, signal);
    return payment ? { happened: true, result: { receipt: payment.receipt } } : { happened: false };
  }

  const agents = defineAgent({
    name: 'payer',
    instructions: 'Pay the invoices of the account.',
    model: openai('payer', { baseURL: modelUrl, retry: { attempts: 50, maxDelay: '1s' } }),
    limits: { modelCalls: 10_000, failures: 1_000 },
    tools: [
      defineTool({ ...pay, name: 'pay' }),
      defineTool({ ...pay, name: 'pay_keyed', key: ({ invoice }) => invoice }),
      defineTool({ ...pay, name: 'pay_reconciled', reconcile: mislabel ? undefined : reconcile }),
    ],
  });
  const worker = await createWorker({ agents, address });
  void worker.run().then(() => process.exit(0));
});
