// An MCP server with awkward tools. Run it for stdio, or call `listen` for streamable HTTP on loopback.
const { randomUUID } = require('node:crypto');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const { buffer, json } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');
const modern = require('@modelcontextprotocol/server');
const { serveStdio } = require('@modelcontextprotocol/server/stdio');
const { Server } = require('@modelcontextprotocol/sdk/server/index.js');
const { StdioServerTransport } = require('@modelcontextprotocol/sdk/server/stdio.js');
const { StreamableHTTPServerTransport } = require('@modelcontextprotocol/sdk/server/streamableHttp.js');
const { CallToolRequestSchema, ListToolsRequestSchema } = require('@modelcontextprotocol/sdk/types.js');

const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
const object = (properties, rest) => ({ type: 'object', properties, ...rest });

const schemas = {
  echo: object(
    { word: { type: 'string', pattern: '^\\p{L}+$' }, times: { type: 'integer', minimum: 1, default: 1 } },
    { required: ['word'] },
  ),
  unreadable: object({ id: { not: { type: 'null' } } }),
};

function createServer(record, list) {
  const tools = {
    echo: (args) => text(JSON.stringify(args)),
    unreadable: (args) => text(JSON.stringify(args)),
    process: () => text(JSON.stringify({ pid: process.pid, cwd: process.cwd(), env: process.env })),
    give: (result) => (result.inFile ? JSON.parse(fs.readFileSync(result.inFile, 'utf8')) : result),
    raise: (error) => Promise.reject(error),
    slow: ({ ms }, { signal }) => sleep(ms, text('done'), { signal }),
    die() {
      console.error(`crashed with ${process.env.TOKEN}`);
      process.exit(1);
    },
    ...Object.fromEntries(['a.b', 'a_b', 'c/d', 'x'.repeat(70)].map((name) => [name, () => text(name)])),
  };
  const server = new Server({ name: 'test', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    if (list) return list(params?.cursor);
    const [names, from] = [Object.keys(tools), Number(params?.cursor ?? 0)];
    const page = names.slice(from, from + 4).map((name) => ({ name, inputSchema: schemas[name] }));
    return { tools: page, nextCursor: from + 4 < names.length ? String(from + 4) : undefined };
  });
  server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => {
    record(params.name);
    return tools[params.name](params.arguments, extra);
  });
  return server;
}

/** A server that speaks revision 2026-07-28 alone. Over HTTP it checks that `region` is also in a header. */
function createModernServer(record = () => {}) {
  const server = new modern.McpServer({ name: 'test', version: '1' });
  const inputSchema = modern.fromJsonSchema(object({ region: { type: 'string', 'x-mcp-header': 'Region' } }));
  server.registerTool('count', { inputSchema }, ({ region }) => {
    record('count');
    return { ...text(`Counted ${region}.`), structuredContent: [3, 4] };
  });
  server.registerTool('unfinished', {}, () => {
    record('unfinished');
    return modern.inputRequired({ requestState: 'halfway' });
  });
  return server;
}

async function listenModern({ port = 0 } = {}) {
  const calls = [];
  const handler = modern.createMcpHandler(() => createModernServer((name) => calls.push(name)), { legacy: 'reject' });
  const server = http.createServer(async (request, response) => {
    const { method, headers } = request;
    const body = method === 'POST' ? await buffer(request) : undefined;
    const answer = await handler.fetch(new Request(url, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  return { options: { url }, calls, stop: () => server.close().closeAllConnections() };
}

/** `list` gives the page for a cursor. `intercept` on the result may answer the next tool call in the server's place. */
async function listen({ port = 0, token = 'sesame-123', list } = {}) {
  const sessions = new Map();
  const server = http.createServer(async (request, response) => {
    const { authorization = '', 'mcp-session-id': id } = request.headers;
    if (handle.isDown) return response.writeHead(503).end();
    if (!handle.accepts(authorization)) return response.writeHead(401).end(`Bad token ${authorization.slice(7)}`);
    if (id && !sessions.has(id)) return response.writeHead(404).end('No such session');
    const body = request.method === 'POST' ? await json(request) : undefined;
    if (body?.method === 'tools/call') handle.received.push({ ...body.params, authorization, session: id });
    if (body?.method === 'tools/call' && handle.intercept) {
      const { intercept } = handle;
      handle.intercept = undefined;
      return intercept(response);
    }
    const transport =
      sessions.get(id) ??
      new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
        onsessionclosed: (id) => sessions.delete(id),
      });
    if (!id) await createServer((name) => handle.calls.push(name), list).connect(transport);
    await transport.handleRequest(request, response, body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const handle = {
    port: server.address().port,
    options: { url: `http://127.0.0.1:${server.address().port}/mcp`, headers: { Authorization: `Bearer ${token}` } },
    accepts: (authorization) => authorization === `Bearer ${token}`,
    calls: [],
    /** Each tool call that came with a good token and session. */
    received: [],
    sessions,
    async stop() {
      server.close().closeAllConnections();
      await Promise.all([...sessions.values()].map((transport) => transport.close()));
    },
  };
  return handle;
}

module.exports = { listen, listenModern, schemas };

// In the working folder, `calls` logs each call, and the files `broken` and `stuck` spoil the start.
// With the argument `modern`, it speaks revision 2026-07-28 alone.
if (require.main === module) {
  if (fs.existsSync('broken')) {
    console.error(`cannot log in with ${process.env.TOKEN}`);
    process.exit(1);
  }
  if (fs.existsSync('stuck')) process.stdin.resume();
  else if (process.argv[2] === 'modern') serveStdio(() => createModernServer(), { legacy: 'reject' });
  else createServer((name) => fs.appendFileSync('calls', `${name}\n`)).connect(new StdioServerTransport());
}
