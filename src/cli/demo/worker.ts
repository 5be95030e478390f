/** The demo's worker, a process of its own so that it can be killed. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { defineAgent, defineTool, openai, workspaceTools } from '../../index';
import { createWorker } from '../../worker';
import { pay, type Refund, refunds } from './ledger';

const [address, baseURL] = process.argv.slice(2);
const receipt = ({ cents }: Refund) => `refunded $${(cents / 100).toFixed(2)}.`;

const refund = defineTool({
  name: 'refund',
  description: 'Refund an order.',
  input: z.object({ orderId: z.string(), cents: z.int().positive() }),
  timeout: '3s',
  needsApproval: ({ cents }) => cents > 5_000,
  async run(args, { idempotencyKey }) {
    pay({ ...args, idempotencyKey });
    // The money has moved, and the bank is slow to say so.
    await sleep(2_500);
    return receipt({ ...args, idempotencyKey });
  },
  reconcile(_, { idempotencyKey }) {
    const found = refunds().find((each) => each.idempotencyKey === idempotencyKey);
    return found ? { happened: true, result: receipt(found) } : { happened: false };
  },
});

const support = defineAgent({
  name: 'support',
  instructions: 'Resolve order problems.',
  model: openai('scripted', { baseURL, price: { input: 0, output: 0 } }),
  tools: [refund, ...workspaceTools({ root: '.' })],
});

process.on('disconnect', () => process.exit());
void createWorker({ agents: support, address, logLevel: 'ERROR' }).then((worker) => worker.run());
