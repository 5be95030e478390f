import { askUser, defineAgent, defineTool, openai, sleepTool, waitForEvent } from 'holdfast';
import { z } from 'zod';

const sendEmail = defineTool({
  name: 'send_email',
  description: 'Email the customer about an invoice. The email has a link to pay it.',
  input: z.object({ invoiceId: z.string(), text: z.string() }),
  // Stands in for a mail service. The link carries the run's id, and the payment provider's webhook gives it back.
  run: ({ invoiceId }, { runId }) => `Sent, with a link to pay invoice ${invoiceId} under the reference ${runId}.`,
});

const awaitPayment = waitForEvent({
  name: 'await_payment',
  description: 'Wait until an invoice is paid.',
  input: z.object({ invoiceId: z.string() }),
  event: ({ invoiceId }) => `paid:${invoiceId}`,
  payload: z.object({ cents: z.int().positive() }),
  timeout: '14d',
});

export default defineAgent({
  name: 'billing',
  instructions: `Collect an open invoice. Ask which one, unless you were told. Email the customer, and wait for the payment.
If none comes, remind them once. Three days after it has come, email them to ask whether all is well.`,
  model: openai(process.env.MODEL ?? 'gpt-6-luna'),
  tools: [askUser({ timeout: '1d' }), sendEmail, awaitPayment, sleepTool({ max: '7d' })],
  // Waits are no working time.
  limits: { modelCalls: 15, duration: '5m' },
});
