// Anthropic, Gemini and Bedrock on loopback. The AI SDK's providers are real; only the model's words are scripted.
const { once } = require('node:events');
const { createServer } = require('node:http');
const { createAmazonBedrock } = require('@ai-sdk/amazon-bedrock');
const { createAnthropic } = require('@ai-sdk/anthropic');
const { createGoogleGenerativeAI } = require('@ai-sdk/google');
const { crc32 } = require('node:zlib');

const sse = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`);

/** One message of AWS's binary event stream. */
function frame([type, payload]) {
  const word = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();
  const header = ([name, value]) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]);
  const withChecksum = (bytes) => Buffer.concat([bytes, word(crc32(bytes))]);
  const headers = Buffer.concat(Object.entries({ ':message-type': 'event', ':event-type': type }).map(header));
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = withChecksum(Buffer.concat([word(16 + headers.length + body.length), word(headers.length)]));
  return withChecksum(Buffer.concat([prelude, headers, body]));
}

/**
 * Each provider's `whole` and `pieces` word a turn: { signature?, text?, calls?, ending? }, where a call is a name and
 * JSON text. Every turn reads 100 tokens, 60 of them from the cache, and writes 7.
 */
const anthropic = {
  model: (settings) => createAnthropic(settings)('claude-sonnet-4-6'),
  endings: { stop: 'end_turn', cut_off: 'max_tokens' },
  whole: ({ signature, text, calls }, stop_reason) => ({
    type: 'message',
    content: [
      ...(signature ? [{ type: 'thinking', thinking: 'Hm.', signature }] : []),
      ...(text ? [{ type: 'text', text }] : []),
      ...calls.map(([name, json], index) => ({ type: 'tool_use', id: `own_${index}`, name, input: `raw:${json}` })),
    ],
    stop_reason,
    usage: { input_tokens: 10, cache_read_input_tokens: 60, cache_creation_input_tokens: 30, output_tokens: 7 },
  }),
  pieces({ content, stop_reason, usage }) {
    const deltas = {
      thinking: ({ thinking, signature }) => [
        { type: 'thinking_delta', thinking },
        { type: 'signature_delta', signature },
      ],
      text: ({ text }) => [...text].map((text) => ({ type: 'text_delta', text })),
      tool_use: ({ input }) => [{ type: 'input_json_delta', partial_json: input.slice(4) }],
    };
    return sse([
      { type: 'message_start', message: { usage } },
      ...content.flatMap(({ type, id, name, ...block }, index) => [
        { type: 'content_block_start', index, content_block: { type, id, name, text: '', thinking: '' } },
        ...deltas[type](block).map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason }, usage },
      { type: 'message_stop' },
    ]);
  },
};

const google = {
  model: (settings) => createGoogleGenerativeAI(settings)('gemini-3.5-flash'),
  endings: { stop: 'STOP', cut_off: 'MAX_TOKENS' },
  whole({ signature, text, calls }, finishReason) {
    const called = calls.map(([name, json]) => ({ functionCall: { name, args: `raw:${json}` } }));
    const parts = [...[...text].map((text) => ({ text })), ...called];
    if (signature) (called[0] ?? parts.at(-1)).thoughtSignature = signature;
    return {
      candidates: [{ content: { role: 'model', parts }, finishReason }],
      usageMetadata: { promptTokenCount: 100, cachedContentTokenCount: 60, candidatesTokenCount: 7 },
    };
  },
  pieces: ({ candidates: [{ content, finishReason }], usageMetadata }) =>
    sse([
      ...content.parts.map((part) => ({ candidates: [{ content: { parts: [part] } }] })),
      { candidates: [{ finishReason }], usageMetadata },
    ]).map(withRawJson),
};

const bedrock = {
  model: (settings, id = 'us.anthropic.claude-sonnet-4-5-20250929-v1:0') =>
    createAmazonBedrock({ region: 'us-east-1', ...settings })(id),
  endings: anthropic.endings,
  whole: ({ signature, text, calls }, stopReason) => ({
    output: {
      message: {
        role: 'assistant',
        content: [
          ...(signature ? [{ reasoningContent: { reasoningText: { text: 'Hm.', signature } } }] : []),
          ...(text ? [{ text }] : []),
          ...calls.map(([name, json], index) => ({
            toolUse: { toolUseId: `own_${index}`, name, input: `raw:${json}` },
          })),
        ],
      },
    },
    stopReason,
    usage: { inputTokens: 10, cacheReadInputTokens: 60, cacheWriteInputTokens: 30, outputTokens: 7, totalTokens: 107 },
  }),
  pieces({ output, stopReason, usage }) {
    const blocks = output.message.content.flatMap(({ reasoningContent, text, toolUse }, contentBlockIndex) => {
      const { input, ...call } = toolUse ?? {};
      const deltas = [
        ...Object.entries(reasoningContent?.reasoningText ?? {}).map(([key, value]) => ({
          reasoningContent: { [key]: value },
        })),
        ...[...(text ?? '')].map((text) => ({ text })),
        ...(toolUse ? [{ toolUse: { input: input.slice(4) } }] : []),
      ];
      return [
        ...(toolUse ? [['contentBlockStart', { contentBlockIndex, start: { toolUse: call } }]] : []),
        ...deltas.map((delta) => ['contentBlockDelta', { contentBlockIndex, delta }]),
        ['contentBlockStop', { contentBlockIndex }],
      ];
    });
    return [...blocks, ['messageStop', { stopReason }], ['metadata', { usage }]].map(frame);
  },
};

/** Puts arguments into a body as they were written, so that a long integer keeps its digits. */
const withRawJson = (body) => body.replace(/"raw:(?:[^"\\]|\\.)*"/g, (quoted) => JSON.parse(quoted).slice(4));

const PROVIDERS = { anthropic, google, bedrock };

async function startProviderServer() {
  const scripts = [];
  const server = createServer(async (incoming, response) => {
    const { provider, turns, requests } = scripts[incoming.url.split('/')[1]];
    const request = JSON.parse(Buffer.concat(await incoming.toArray()));
    const turn = turns[Math.min(requests.push(request), turns.length) - 1];
    if (typeof turn === 'function') return turn(response);
    if (turn.status) return response.writeHead(turn.status, turn.headers).end(JSON.stringify(turn.body));
    const { ending = 'stop', dropLast = 0 } = turn;
    const whole = provider.whole({ text: '', calls: [], ...turn }, provider.endings[ending] ?? ending);
    if (!request.stream && !/stream/.test(incoming.url)) return response.end(withRawJson(JSON.stringify(whole)));
    const pieces = provider.pieces(whole);
    for (const piece of pieces.slice(0, pieces.length - dropLast)) response.write(piece);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    /** A language model that plays `turns`, whose last repeats. A turn can also be { status, headers?, body }. */
    add(name, turns, { id, ...settings } = {}) {
      const script = { provider: PROVIDERS[name], turns, requests: [] };
      const baseURL = `http://127.0.0.1:${server.address().port}/${scripts.push(script) - 1}`;
      return {
        model: script.provider.model({ apiKey: 'unused', ...settings, baseURL }, id),
        requests: script.requests,
      };
    },
    close() {
      server.closeAllConnections();
      return once(server.close(), 'close');
    },
  };
}

module.exports = { startProviderServer };
