// OpenAI's Responses API on loopback, through the `openai` client and through the AI SDK's provider.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { createOpenAI } from '@ai-sdk/openai';
import { aiSdk, openai } from '../../src';

let server, baseURL, requests, respond;
beforeAll(async () => {
  server = createServer(async (incoming, response) => {
    requests.push(await json(incoming));
    respond(response, requests.at(-1));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  baseURL = `http://127.0.0.1:${server.address().port}`;
});
afterAll(() => server.close().closeAllConnections());
beforeEach(() => void (requests = []));

const viaSdk = (options = {}, name = 'openai') =>
  aiSdk(createOpenAI({ baseURL, apiKey: 'unused', name })('gpt-5'), options);
const direct = (options) => openai('gpt-5', { baseURL, apiKey: 'unused', api: 'responses', ...options });
const hello = { role: 'user', content: 'Hello' };
const ask = (model, messages = [hello]) =>
  model.complete({ instructions: '', messages, tools: [] }, { signal: new AbortController().signal, onText() {} });
const followedUp = (...replies) => [
  hello,
  ...replies.flatMap(({ text, native }) => [{ role: 'assistant', content: text, native }, hello]),
];

const send = (response, status, body) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
const refuse = (response, status, message) =>
  send(response, status, { error: { message, type: 'invalid_request_error', code: null } });
function reply(response, { include = [] }) {
  const id = requests.length;
  const encrypted_content = include.includes('reasoning.encrypted_content') ? 'sealed' : null;
  const content = [{ type: 'output_text', text: `Reply ${id}`, annotations: [] }];
  const output = [
    { type: 'reasoning', id: `rs_${id}`, summary: [], encrypted_content },
    { type: 'message', id: `msg_${id}`, role: 'assistant', content },
  ];
  send(response, 200, { id: 'resp', output, usage: { input_tokens: 9, output_tokens: 2 } });
}
const storing = { params: { providerOptions: { openai: { store: true } } } };

describe("the AI SDK's provider", () => {
  test.each([
    ['openai', 'openai'],
    ['proxy', 'openai'],
    ['azure', 'openai'],
    ['azure', 'azure'],
  ])('named %s, with options under %s, stores nothing and is sent whole replies', async (name, under) => {
    respond = reply;
    const model = viaSdk({ params: { providerOptions: { [under]: { reasoningEffort: 'low' } } } }, name);
    await ask(model, followedUp(await ask(model)));
    expect(requests[1]).toMatchObject({
      store: false,
      reasoning: { effort: 'low' },
      input: [{ role: 'user' }, { encrypted_content: 'sealed' }, { content: [{ text: 'Reply 1' }] }, { role: 'user' }],
    });
  });

  test.each([
    ['has expired', storing, 404, "Item with id 'rs_1' not found."],
    [
      'is sent without its reasoning',
      {},
      400,
      "Item 'msg_1' of type 'message' was provided without its required 'reasoning' item: 'rs_1'.",
    ],
  ])('a conversation goes on when a stored reply %s, and is refused only once', async (_, options, status, message) => {
    respond = (response, request) =>
      JSON.stringify(request).includes('msg_1') ? refuse(response, status, message) : reply(response, request);
    const first = await ask(viaSdk(storing));
    const second = await ask(viaSdk(options), followedUp(first));
    const third = await ask(viaSdk(options), followedUp(first, second));
    expect([requests[0].store, second.text, third.text]).toEqual([true, 'Reply 3', 'Reply 4']);
    expect(JSON.stringify(requests[3])).toContain('Reply 1');
  });

  test('any other 404 is an unknown model', async () => {
    respond = reply;
    const first = await ask(viaSdk());
    respond = (response) => refuse(response, 404, 'No such deployment.');
    await expect(ask(viaSdk(), followedUp(first))).rejects.toMatchObject({ kind: 'unknown_model' });
    expect(requests).toHaveLength(2);
  });
});

describe.each([
  ['openai()', direct],
  ['aiSdk()', viaSdk],
])('an error inside a stream of %s', (_, model) => {
  const text = [
    { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'msg_1' } },
    { type: 'response.output_text.delta', output_index: 0, item_id: 'msg_1', delta: 'Well' },
  ];
  const shapesOf = (error) => [
    { type: 'error', ...error, param: null },
    { type: 'error', error: { type: 'error', ...error, param: null } },
    { type: 'response.failed', response: { error } },
  ];

  test.each([
    ['bio_policy', 'filtered'],
    ['cyber_policy', 'filtered'],
    ['image_content_policy_violation', 'filtered'],
    ['invalid_image', 'bad_request'],
    ['image_too_large', 'bad_request'],
    ['image_file_not_found', 'bad_request'],
    ['invalid_prompt', 'bad_request'],
    ['project_spend_limit_exceeded', 'quota'],
    ['rate_limit_exceeded', 'rate_limited'],
    ['server_error', 'transient'],
  ])('with the code %s is %s, before any text and after some', async (code, kind) => {
    const streams = shapesOf({ code, message: 'No.' }).flatMap((last) => [[last], [...text, last]]);
    const kinds = [];
    for (const events of streams) {
      const lines = events.map(
        (event, sequence_number) => `data: ${JSON.stringify({ ...event, sequence_number })}\n\n`,
      );
      respond = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(lines.join(''));
      kinds.push(
        await ask(model({ stream: true })).then(
          ({ flaw }) => flaw?.type,
          (error) => error.kind,
        ),
      );
    }
    expect(kinds).toEqual(streams.map(() => kind));
  });
});
