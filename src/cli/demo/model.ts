/** A Chat Completions server on loopback whose words are a script. */
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

const STEPS = [
  { text: 'I will read the order.', name: 'read_file', args: { path: 'order-42.json' } },
  { text: 'It is not there, so I will look for it.', name: 'list_files', args: { pattern: '**/*42*' } },
  { text: '', name: 'read_file', args: { path: 'orders/42.json' } },
  { text: 'The kettle arrived broken. I will refund it.', name: 'refund', args: { orderId: '42', cents: 7_900 } },
];

async function reply(request: IncomingMessage): Promise<object> {
  const { messages } = (await json(request)) as { messages: { role: string; content: string }[] };
  const results = messages.filter(({ role }) => role === 'tool');
  const step = STEPS[results.length];
  if (!step) return { content: `Order 42: ${results.at(-1)?.content}` };
  const called = { name: step.name, arguments: JSON.stringify(step.args) };
  return { content: step.text, tool_calls: [{ id: `call_${results.length}`, type: 'function', function: called }] };
}

/** Resolves to the base URL. The server ends with the process. */
export async function serveScript(): Promise<string> {
  const server = createServer((request, response) => {
    response.setHeader('content-type', 'application/json');
    reply(request).then(
      (message) => response.end(JSON.stringify({ choices: [{ message: { role: 'assistant', ...message } }] })),
      () => response.writeHead(400).end(),
    );
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}
