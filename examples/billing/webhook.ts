// Takes a payment provider's webhook, and passes it to the run that waits for it.
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { AgentClient, RunNotFoundError, SendError } from 'holdfast/client';
import { z } from 'zod';

const client = await AgentClient.connect();

const name = z.string().min(1).max(100);
const payment = z.object({ id: name, reference: name, invoiceId: name, cents: z.int().positive() });

async function statusOf(request: IncomingMessage): Promise<number> {
  // Check the provider's signature here. Until then, this keeps the pages in your browser from reporting a payment.
  if (request.headers.origin) return 403;
  const parsed = payment.safeParse(await json(request).catch(() => undefined));
  if (!parsed.success) return 400;
  const { id, reference, invoiceId, cents } = parsed.data;
  try {
    // Providers deliver at least once. With the provider's id, a second delivery counts for nothing.
    await client.get(reference).emit(`paid:${invoiceId}`, { cents }, { id });
    return 204;
  } catch (error) {
    if (error instanceof RunNotFoundError || (error instanceof SendError && error.code === 'ended')) return 410;
    console.error(error);
    return 503;
  }
}

const server = createServer((request, response) => {
  void statusOf(request).then((status) => response.writeHead(status).end());
});
server.listen(Number(process.env.PORT ?? 3001), '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
