import { createOpenAI } from '@ai-sdk/openai';
import { aiSdk, defineAgent, openai, withFiles } from '../../src';
import { testRun } from '../../src/testing';
import { base64, pdf, png } from '../support/files';
import { ask, asks, failure, startModelServer, text } from '../support/model-server';
import { spyTool } from '../support/play';
import { startProviderServer } from '../support/provider-server';

let server, providers;
beforeAll(async () => ([server, providers] = await Promise.all([startModelServer(), startProviderServer()])));
afterAll(() => Promise.all([server.close(), providers.close()]));
beforeEach(() => jest.replaceProperty(process, 'env', {}));
afterEach(() => jest.restoreAllMocks());

const [photo, bill, chart, report] = [png('photo.png'), pdf('bill'), png('chart.png'), pdf('report.pdf')];
const [PNG, PDF] = ['data:image/png;base64,', 'data:application/pdf;base64,'];
const sentIn = (request) =>
  [photo, bill, chart, report].filter((file) => JSON.stringify(request).includes(base64(file))).map(({ name }) => name);

function run(model, files = [photo, bill], ofTool = [chart, report]) {
  const tools = [spyTool('look', 'read', () => withFiles('Seen.', ofTool)), spyTool('other', 'read')];
  return testRun(defineAgent({ name: 'a', instructions: '', model, tools }), 'Go.', { files });
}

function compatible(script, options = {}) {
  const { name, requests } = server.add(script);
  return { model: openai(name, { baseURL: server.url, ...options }), requests };
}

test('Chat Completions gets the files of results in one message after the last result', async () => {
  const { model, requests } = compatible([asks(['look'], ['other']), text('ok')]);
  expect(await run(model)).toMatchObject({ output: 'ok' });
  const { messages } = requests[1];
  expect(messages.map(({ role }) => role).join()).toBe('system,user,assistant,tool,tool,assistant,user');
  expect(messages[1].content).toEqual([
    { type: 'text', text: 'Go.' },
    { type: 'text', text: 'File "photo.png":' },
    { type: 'image_url', image_url: { url: PNG + base64(photo) } },
    { type: 'text', text: 'File "bill":' },
    { type: 'file', file: { filename: 'bill.pdf', file_data: PDF + base64(bill) } },
  ]);
  expect(messages[3].content).toMatch(/^Seen\.\n\[The file "chart.png" follows/);
  expect(sentIn(messages[6])).toEqual(['chart.png', 'report.pdf']);
});

test('Responses gets the files of a result inside it', async () => {
  const call = { type: 'function_call', call_id: 'c1', name: 'look', arguments: '{}' };
  const replies = [call, { type: 'message', content: 'ok' }].map((item) => ({ body: { output: [item] } }));
  const { model, requests } = compatible(replies, { api: 'responses' });
  expect(await run(model)).toMatchObject({ output: 'ok' });
  const { input } = requests[1];
  expect(input[0].content.map(({ type }) => type).join()).toBe(
    'input_text,input_text,input_image,input_text,input_file',
  );
  expect(input.slice(2)).toEqual([
    {
      type: 'function_call_output',
      call_id: 'c1',
      output: [
        { type: 'input_text', text: 'Seen.' },
        { type: 'input_text', text: 'File "chart.png":' },
        { type: 'input_image', image_url: PNG + base64(chart), detail: 'auto' },
        { type: 'input_text', text: 'File "report.pdf":' },
        { type: 'input_file', filename: 'report.pdf', file_data: PDF + base64(report) },
      ],
    },
  ]);
});

const claude = (type, media_type, file) => ({ type, source: { type: 'base64', media_type, data: base64(file) } });

test.each([
  ['anthropic', 3, (file) => claude('image', 'image/png', file), (file) => claude('document', 'application/pdf', file)],
  [
    'google',
    5,
    (file) => ({ inlineData: { mimeType: 'image/png', data: base64(file) } }),
    (file) => ({ inlineData: { mimeType: 'application/pdf', data: base64(file) } }),
  ],
  [
    'bedrock',
    5,
    (file) => ({ image: { format: 'png', source: { bytes: base64(file) } } }),
    (file) => ({ document: { format: 'pdf', source: { bytes: base64(file) } } }),
  ],
])('%s gets each file in its own form', async (provider, length, image, document) => {
  const { model, requests } = providers.add(provider, [{ calls: [['look', '{}']] }, { text: 'ok' }]);
  expect(await run(aiSdk(model))).toMatchObject({ output: 'ok' });
  const turns = requests[1].messages ?? requests[1].contents;
  const partsOf = ({ content, parts = content }) => (parts[0].content ?? parts).slice(0, 5);
  expect(turns).toHaveLength(length);
  expect(partsOf(turns[0])).toMatchObject([{}, {}, image(photo), {}, document(bill)]);
  expect(partsOf(turns.at(-1))).toMatchObject([{}, {}, image(chart), {}, document(report)]);
});

test("a provider that would send a result's files as text gets them after it", async () => {
  const { name, requests } = server.add([ask('look'), text('ok')]);
  await run(aiSdk(createOpenAI({ baseURL: server.url, apiKey: 'unused' }).chat(name)));
  expect(requests[1].messages.at(-1).content[2]).toMatchObject({ image_url: { url: PNG + base64(chart) } });
});

test('a provider of specification v4 gets tagged data', async () => {
  const doGenerate = jest.fn(() => Promise.reject(Object.assign(new Error('No.'), { statusCode: 401 })));
  await run(aiSdk({ specificationVersion: 'v4', provider: 'p', modelId: 'm', doGenerate, doStream() {} }), [photo]);
  expect(doGenerate.mock.calls[0][0].prompt[1].content[2]).toEqual({
    type: 'file',
    mediaType: 'image/png',
    data: { type: 'data', data: base64(photo) },
  });
});

test('a model is told of the files that `accepts` keeps from it', async () => {
  const { model, requests } = compatible([text('ok')], { accepts: ['image'] });
  await run(model);
  expect(requests.map(sentIn)).toEqual([['photo.png']]);
  expect(requests[0].messages[1].content[0].text).toContain('"bill" (application/pdf) was left out');
});

describe('an API that refuses files', () => {
  const refusing = (isRefused, refusal = failure(400, { message: 'Only image_url is supported.' })) =>
    compatible((request) => {
      if (isRefused(sentIn(request))) return refusal;
      return request.messages.some(({ role }) => role === 'tool') ? text('ok') : ask('look');
    });

  test('one that takes no PDF still gets the images, and no PDF twice', async () => {
    const { model, requests } = refusing((names) => names.some((name) => !name.endsWith('.png')));
    expect(await run(model)).toMatchObject({ output: 'ok', usage: { modelCalls: 2 } });
    expect(requests.map(sentIn)).toEqual([
      ['photo.png', 'bill'],
      ['photo.png'],
      ['photo.png', 'chart.png', 'report.pdf'],
      ['chart.png', 'report.pdf'],
      ['photo.png', 'chart.png'],
    ]);
    expect(requests[4].messages[1].content[0].text).toMatch(/"bill" .* was left out: the model's API refused/);
  });

  test.each([
    failure(400, { message: 'Could not process image' }),
    failure(500, { message: 'image input is not supported - hint: you may need to provide the mmproj' }),
    { status: 413, body: '<html>413 Request Entity Too Large</html>' },
  ])('a file that gets $status does not keep later ones from the model', async (refusal) => {
    const { model, requests } = refusing((names) => names.includes('photo.png'), refusal);
    expect(await run(model, [photo], [chart])).toMatchObject({ output: 'ok' });
    expect(requests.map(sentIn)).toEqual([['photo.png'], [], ['chart.png']]);
  });

  test('a good file that was left out with a bad one is sent when it comes again', async () => {
    const { model, requests } = refusing((names) => names.includes('photo.png'));
    await run(model, [photo, chart], [chart]);
    expect(requests.map(sentIn)).toEqual([['photo.png', 'chart.png'], [], ['chart.png']]);
  });

  test('a request that is bad without its files too fails with its own error', async () => {
    const { model } = compatible([failure(400, { message: 'First.' }), failure(400, { message: 'Later.' })]);
    expect(await run(model)).toMatchObject({ code: 'model_failed', message: expect.stringContaining('First.') });
  });

  test('a 400 that names no file, and does not come again, costs no file', async () => {
    const { model, requests } = compatible([failure(400, { message: 'Upstream error.' }), ask('look'), text('ok')]);
    expect(await run(model, [photo], [])).toMatchObject({ output: 'ok' });
    expect(requests.map(sentIn)).toEqual([['photo.png'], ['photo.png'], ['photo.png']]);
  });

  test('a damaged new file costs no earlier one, even if the API does not name it', async () => {
    const { model, requests } = refusing((names) => names.includes('chart.png'), failure(400, { message: 'Invalid.' }));
    expect(await run(model, [photo], [chart])).toMatchObject({ output: 'ok' });
    expect(sentIn(requests.at(-1))).toEqual(['photo.png']);
  });

  /** Gives the names of the files in each request that an API with a limit has accepted. */
  async function pastLimit(message, isOver, files, later = []) {
    const accepted = [];
    const { model } = compatible((request) => {
      const names = [...JSON.stringify(request).matchAll(/File \\"([\w.]+)\\":/g)].map(([, name]) => name);
      if (isOver(names)) return failure(400, { message });
      return accepted.push(names.join(' ')) > later.length ? text('ok') : ask('look', { page: accepted.length - 1 });
    });
    const tools = [spyTool('look', 'read', ({ page }) => withFiles('Seen.', [later[page]]))];
    await testRun(defineAgent({ name: 'a', instructions: '', model, tools }), 'Go.', { files });
    return accepted;
  }

  test.each(['image dimensions exceed max allowed size for many-image requests: 2000 pixels', 'Invalid request.'])(
    'the oldest files go first after "%s", though a newer one has the same bytes',
    async (message) => {
      const [a, b, ...later] = [...'abcdefg'].map((name) => ({ ...photo, name }));
      const accepted = await pastLimit(message, (names) => names.length > 4, [a, b], later);
      expect(accepted).toEqual(['a b', 'a b c', 'a b c d', 'c d e', 'c d e f', 'e f g']);
    },
  );

  test('a limit on PDFs costs the oldest PDF of a message, and no image', async () => {
    const files = [photo, ...[...'123456'].map((name) => pdf(name))];
    const isOver = (names) => names.filter(Number).length > 5;
    expect(await pastLimit("You can't include more than 5 documents in a request.", isOver, files)).toEqual([
      'photo.png 2 3 4 5 6',
    ]);
  });

  test('a server that is down loses no file', async () => {
    const { model, requests } = compatible([failure(503), text('ok')]);
    await run(model, [photo]);
    expect(requests.map(sentIn)).toEqual([['photo.png'], ['photo.png']]);
  });
});
