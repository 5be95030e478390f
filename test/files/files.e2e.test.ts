import fs from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { askUser, mcpTools, withFiles } from '../../src';
import { AgentClient } from '../../src/client';
import { useCli } from '../support/cli';
import { base64, pdf, png } from '../support/files';
import { eventsOf, spyTool, until, useHarness } from '../support/harness';
import { ask, failure, text, toolResults } from '../support/model-server';

const has = (request, file) => JSON.stringify(request).includes(base64(file));
const counting = (prompt_tokens, { body }) => ({ body: { ...body, usage: { prompt_tokens, completion_tokens: 10 } } });
const firstWait = (run) => until(async () => (await run.waits())[0]);

describe('with a blob store', () => {
  const store = fs.mkdtempSync(join(os.tmpdir(), 'holdfast-files-'));
  const h = useHarness({ blobStore: store });
  const folder = useCli();
  let client;
  beforeAll(
    async () => (client = await AgentClient.connect({ address: h.address, taskQueue: h.taskQueue, blobStore: store })),
  );
  afterAll(async () => {
    await client.close();
    fs.rmSync(store, { recursive: true });
  });
  const pathOf = ({ blob }) => join(store, 'default', blob);
  const takeDown = () => fs.renameSync(store, `${store}-down`);
  const bringBack = () => fs.renameSync(`${store}-down`, store);

  test.each([
    [2_000, [true, true, true, true]],
    [15_000, [true, true, false, false]],
  ])('a PDF of 100,000 tokens by the estimate, and %i by the provider, is sent: %j', async (counted, sent) => {
    const book = pdf('book.pdf', 50);
    const script = (request, index) => counting(has(request, book) ? counted : 100, index ? text('ok') : ask('look'));
    const model = h.model(script, { contextWindow: 16_000 });
    const agent = h.agent({ model, tools: [spyTool('look', 'read')] });
    for (const files of [[book], [], []]) await h.run(agent, 'Go.', { thread: agent.name, files });
    expect(model.seen.requests.map((request) => has(request, book))).toEqual(sent);
  });

  test('files of an input, an answer and a tool stay out of history, and go with their thread', async () => {
    const files = [png('input.png', 500_000), pdf('answer.pdf'), png('tool.png', 500_000)];
    const model = h.model([ask('ask_user', { question: 'Which?' }), ask('look'), text('ok')]);
    const agent = h.agent({ model, tools: [askUser(), spyTool('look', 'read', () => withFiles('Seen.', [files[2]]))] });
    const thread = agent.name;
    const run = await client.start(thread, 'Go.', { thread, files: [files[0]] });
    await firstWait(run);
    await run.send('This one.', { files: [files[1]] });
    await run.result();
    await (await client.start(thread, 'Again.', { thread })).result();
    expect(files.map((file) => has(model.seen.requests.at(-1), file))).toEqual([true, true, true]);
    const { raw } = await client.temporal.workflow.getHandle(run.id).describe();
    expect(Number(raw.workflowExecutionInfo.historySizeBytes)).toBeLessThan(100_000);

    const events = (await eventsOf(run)).filter((event) => event.files);
    expect(events.map(({ type, files }) => `${type} ${files[0].name}`)).toEqual([
      'start input.png',
      'message answer.pdf',
      'tool answer.pdf',
      'tool tool.png',
    ]);
    const refs = (await client.thread(thread).messages()).flatMap(({ files = [] }) => files);
    expect((await run.request(3)).messages.flatMap(({ files = [] }) => files)).toEqual(refs);
    for (const [index, ref] of refs.entries()) expect(files[index].data.equals(await client.readFile(ref))).toBe(true);
    expect(new Set(refs.map(({ blob }) => blob.split('/')[0])).size).toBe(1);
  });

  test("a step's request shows the notices that the model read in place of files", async () => {
    const [damaged, good] = [png('damaged.png'), png('good.png')];
    const script = (request) => {
      if (has(request, damaged)) return failure(400, { message: 'Could not process image' });
      return has(request, good) ? text('ok') : ask('look');
    };
    const model = h.model(script, { accepts: ['image'] });
    const { name } = h.agent({ model, tools: [spyTool('look', 'read', () => withFiles('Seen.', [good]))] });
    const run = await client.start(name, 'Go.', { files: [damaged, pdf()] });
    await run.result();
    const { content } = model.seen.requests.at(-1).messages[1];
    expect(content).toMatch(/"bill.pdf".*you cannot be sent[^]*"damaged.png".*API refused/);
    for (const step of [1, 2]) expect((await run.request(step)).messages[0]).toEqual({ role: 'user', content });
    expect((await run.request(2)).messages.at(-1).files).toMatchObject([{ name: 'good.png' }]);
  });

  test('a later run of a thread drops its old files to make room', async () => {
    const model = h.model([counting(6_050, text('ok'))], { contextWindow: 10_000 });
    const { name: thread } = h.agent({ model });
    const files = [pdf('first.pdf', 3), pdf('second.pdf', 2)];
    for (const file of files) await (await client.start(thread, 'Read.', { thread, files: [file] })).result();
    expect(files.map((file) => has(model.seen.requests[1], file))).toEqual([false, true]);
    expect((await client.thread(thread).messages())[0].leftOut[0]).toMatch(/"first.pdf".*was left out/);
  });

  test('a message that steers a run brings its files', async () => {
    const [file, model] = [png(), h.model([ask('ask_user', { question: 'Which?' }), text('ok')])];
    const { name: thread } = h.agent({ model, tools: [askUser()] });
    const run = await client.start(thread, 'Go.', { thread });
    await firstWait(run);
    await client.start(thread, 'Look.', { thread, whenBusy: 'steer', files: [file] });
    await run.result();
    expect(has(model.seen.requests.at(-1), file)).toBe(true);
  });

  async function startDelayed(definition = {}) {
    const [file, model] = [png(), h.model([text('ok')])];
    const run = await client.start(h.agent({ model, ...definition }).name, 'Go.', { files: [file], delay: '1h' });
    const [{ files }] = await eventsOf(run, 'start');
    return { run, file, ref: files[0], requests: model.seen.requests };
  }

  test.each([
    ['missing', (path) => fs.rmSync(path)],
    ['damaged', (path) => fs.appendFileSync(path, 'x')],
  ])('a %s blob fails the run by name, and a retry goes on once it is restored', async (code, harm) => {
    const { run, file, ref, requests } = await startDelayed();
    const saved = fs.readFileSync(pathOf(ref));
    harm(pathOf(ref));
    await run.send('Now.');
    const message = expect.stringMatching(`"chart.png" cannot be read.* is ${code}`);
    await expect(run.result()).rejects.toMatchObject({ code: 'file_unreadable', message });
    await expect(client.readFile(ref)).rejects.toMatchObject({ name: 'BlobError', code, message });
    fs.writeFileSync(pathOf(ref), saved);
    await run.retry();
    await run.result();
    expect(requests.map((request) => has(request, file))).toEqual([true]);
  });

  test('a store that is down is an outage, from the first request on, and no fallback is tried', async () => {
    const fallback = h.model([text('fallback')]);
    const { run, file, requests } = await startDelayed({ fallbacks: [fallback] });
    takeDown();
    try {
      await run.send('Now.');
      const wait = await until(async () => (await run.waits()).find(({ type }) => type === 'outage'));
      expect(wait.cause).toMatch(/blob store .* is unavailable/);
      await expect(run.send('More.', { files: [png()] })).rejects.toMatchObject({ code: 'unavailable' });
    } finally {
      bringBack();
    }
    expect(await run.result()).toMatchObject({ output: 'ok', usage: { modelCalls: 1 } });
    expect(requests.map((request) => has(request, file))).toEqual([true]);
  });

  test('a write whose file cannot be stored has happened', async () => {
    const model = h.model([ask('pay'), text('ok')]);
    const pay = spyTool('pay', 'write', () => (takeDown(), withFiles('Paid.', [pdf()])), { timeout: '3s' });
    const run = await h.start(h.agent({ model, tools: [pay] }));
    expect(await run.result().finally(bringBack)).toMatchObject({ output: 'ok', unknownOutcomes: [] });
    expect(await eventsOf(run, 'tool')).toMatchObject([{ status: 'done', attempts: 1 }]);
    expect(toolResults(model.seen.requests[1])[0]).toMatch(/^Paid\.\n\[The call succeeded.*"bill.pdf".*unavailable/);
  });

  test('a short outage of the store loses no file of a tool', async () => {
    const [file, model] = [png(), h.model([ask('look'), text('ok')])];
    const look = spyTool('look', 'read', () => (takeDown(), setTimeout(bringBack, 700), withFiles('Seen.', [file])));
    await h.run(h.agent({ model, tools: [look] }));
    expect(has(model.seen.requests[1], file)).toBe(true);
  });

  test("an MCP server's image of 8 MB reaches the model over stdio", async () => {
    const file = png('a.png', 8 * 2 ** 20);
    const { dir } = folder({
      'result.json': JSON.stringify({ content: [{ type: 'image', data: base64(file), mimeType: 'image/png' }] }),
    });
    const args = [join(__dirname, '../support/mcp-server.js')];
    const tools = await mcpTools({ command: process.execPath, args, cwd: dir, filter: ['give'], needsApproval: false });
    const model = h.model([ask('give', { inFile: 'result.json' }), text('ok')]);
    await h.run(h.agent({ model, tools })).finally(() => tools[0].close());
    expect(has(model.seen.requests[1], file)).toBe(true);
  });

  test('run and send take --file, also from standard input, and show lists the files', async () => {
    const [image, bill] = [png('a b.png'), pdf()];
    const model = h.model([ask('ask_user', { question: 'Which?' }), text('ok')]);
    const { name } = h.agent({ model, tools: [askUser()] });
    const env = { TEMPORAL_ADDRESS: h.address, HOLDFAST_TASK_QUEUE: h.taskQueue, HOLDFAST_BLOB_STORE: store };
    const cli = folder({ [image.name]: image.data, [bill.name]: bill.data }, env);
    const flags = `--no-worker --agent ${name} --id ${name} --detach --file 'a b.png' --file -`;
    expect(await cli.shell(`echo piped | holdfast run Go ${flags}`)).toMatchObject({ code: 0 });
    await firstWait(client.get(name));
    expect(await cli.run('send', name, 'This.', '--file', 'bill.pdf')).toMatchObject({ code: 0 });
    await client.get(name).result();
    const request = model.seen.requests[1];
    expect([image, bill].map((file) => has(request, file))).toEqual([true, true]);
    expect(request.messages[1].content[0].text).toBe('Go\n\n<file name="stdin">\npiped\n</file>');
    expect((await cli.run('show', name)).stdout).toMatch(/file "a b.png" · image\/png · 200 bytes[^]*file "bill.pdf"/);
  });

  test.each([
    ['holdfast run Go --file nope.png', /Could not read --file "nope.png".*ENOENT/],
    ['holdfast run Go --file .', /Could not read --file "\.".*EISDIR/],
    ['yes | holdfast run Go --file -', /"stdin" is over the limit of 20 MB/],
    ['holdfast run Go --file a.png b.png', /Each file needs a --file of its own/],
    ['export HOLDFAST_BLOB_STORE=gs://b; holdfast list', /takes the path of a folder/],
    ['export HOLDFAST_BLOB_STORE=nope; holdfast list', /nope is not a folder/],
    ['export HOLDFAST_BLOB_STORE=s3://; holdfast list', /is written s3:/],
    ['echo | holdfast run Go --file - --file -', /give --file - once/],
  ])('%s is wrong usage', async (line, message) => {
    const cli = folder({}, { TEMPORAL_ADDRESS: h.address });
    expect(await cli.shell(line)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });
});

describe('with no blob store', () => {
  const h = useHarness();

  test('small files travel in history, and a large one of a tool is left out with the name of the setting', async () => {
    const [small, ofTool] = [png('small.png', 45_000), png('tool.png', 45_000)];
    const model = h.model([ask('pay'), text('ok')]);
    const pay = spyTool('pay', 'write', () => withFiles('Paid.', [png('large.png', 45_001), ofTool]));
    const run = await h.start(h.agent({ model, tools: [pay] }), 'Go.', { files: [small] });
    await run.result();
    expect([small, ofTool].map((file) => has(model.seen.requests[1], file))).toEqual([true, true]);
    const [start, tool] = await eventsOf(run, 'start', 'tool');
    expect(small.data.equals(await h.client.readFile(start.files[0]))).toBe(true);
    expect(tool).toMatchObject({ status: 'done', content: expect.stringMatching(/"large.png".*HOLDFAST_BLOB_STORE/) });
  });

  test('a file that is in a store cannot be read, and the error names the setting', async () => {
    const file = { name: 'a.png', mediaType: 'image/png', kind: 'image', size: 1, tokens: 1, blob: 'elsewhere' };
    await expect(h.client.readFile(file)).rejects.toThrow(/"a.png".*HOLDFAST_BLOB_STORE/);
  });

  test('a large file is refused with the name of the setting, and nothing is started or cancelled', async () => {
    const agent = h.agent({ model: h.model([ask('ask_user', { question: 'Which?' })]), tools: [askUser()] });
    const busy = await h.start(agent, 'Go.', { thread: agent.name });
    await firstWait(busy);
    const files = [png('large.png', 45_001)];
    const refusal = { code: 'no_store', message: expect.stringContaining('HOLDFAST_BLOB_STORE') };
    await expect(h.start(agent, 'Go.', { thread: agent.name, whenBusy: 'interrupt', files })).rejects.toMatchObject(
      refusal,
    );
    await expect(busy.send('This.', { files })).rejects.toMatchObject(refusal);
    expect(await busy.describe()).toMatchObject({ state: 'waiting' });
    await busy.cancel();
  });
});
