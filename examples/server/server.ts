// An HTTP front for the support agent. It holds no state, so it can restart, or run twice, while runs go on.
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { AgentClient, type AgentRun, DecisionError, RunNotFoundError } from 'holdfast/client';
import { z } from 'zod';

const client = await AgentClient.connect();

const task = z.object({ input: z.string().trim().min(1).max(10_000) });
const answer = z.object({ approvalId: z.string(), type: z.enum(['approve', 'reject']), reason: z.string().optional() });

async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const send = (status: number, body: unknown) => reply(response, status, body);
  // Put your sign-in here. Until then, this keeps the pages in your browser from approving a refund.
  if (request.headers.origin || !/^(127\.0\.0\.1|localhost):\d+$/.test(request.headers.host ?? ''))
    return send(403, { error: 'Only local programs may call this server.' });

  const [, id = '', action] = /^\/runs\/([\w-]+)\/(\w+)$/.exec(request.url ?? '') ?? [];
  switch (`${request.method} ${action ? `/runs/ID/${action}` : request.url}`) {
    case 'POST /runs':
      return send(201, { id: (await client.start('support', task.parse(await json(request)).input)).id });
    case 'GET /runs/ID/events':
      return stream(client.get(id), request, response);
    case 'GET /approvals':
      return send(200, await client.approvals());
    case 'POST /runs/ID/decisions': {
      const { approvalId, ...decision } = answer.parse(await json(request));
      return send(200, { status: await client.get(id).decide(approvalId, { ...decision, by: 'http' }) });
    }
    default:
      return send(404, { error: 'No such route.' });
  }
}

/** Server-sent events. A reader that reconnects with Last-Event-ID goes on from there. */
async function stream(run: AgentRun<unknown>, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const left = new AbortController();
  response.once('close', () => left.abort());
  response.setHeader('content-type', 'text/event-stream');
  for await (const event of run.events({ after: request.headers['last-event-id']?.toString(), signal: left.signal }))
    response.write(`id: ${event.cursor}\ndata: ${JSON.stringify(event)}\n\n`);
  response.end();
}

function reply(response: ServerResponse, status: number, body: unknown): void {
  if (response.headersSent) response.destroy();
  else response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

function statusOf(error: Error): number {
  if (error instanceof z.ZodError || error instanceof SyntaxError) return 400;
  if (error instanceof RunNotFoundError) return 404;
  return error instanceof DecisionError ? 409 : 500;
}

const server = createServer((request, response) => {
  route(request, response).catch((error: Error) => reply(response, statusOf(error), { error: error.message }));
});
server.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
