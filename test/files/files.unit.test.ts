import fs from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { ModelError, ToolError, withFiles, workspaceTools } from '../../src';
import { checkFiles } from '../../src/files/input';
import { parseMessage } from '../../src/protocol';
import { scriptedModel } from '../../src/testing';
import { base64, pdf, png } from '../support/files';
import { play, spyTool } from '../support/play';

const MB = 2 ** 20;
const heic = Buffer.from('\0\0\0\x18ftypheic\0\0\0\0mif1heic');
const workbook = { name: 'a.xlsx', mediaType: 'application/vnd.ms-excel', data: Buffer.from('PK\x03\x04\x14\0\0\0') };
const look = { tool: 'look', args: {} };
const looks = (count) => Array.from({ length: count }, (_, page) => ({ tool: 'look', args: { page } }));
const namesIn = ({ messages }) => messages.flatMap(({ files = [] }) => files.map(({ name }) => name));
const textIn = ({ messages }) => messages.map(({ content }) => content).join('\n');
const firstMessage = async (files, definition = {}) =>
  (await play(definition, ['ok'], { files })).requests[0].messages[0];

describe('files that come in', () => {
  test.each([
    [png(), 'image/png', 'image', 1_600],
    [{ ...png(), mediaType: 'image/jpeg' }, 'image/png', 'image', 1_600],
    [{ name: 'a', mediaType: '', data: Buffer.from('ffd8ffe0', 'hex') }, 'image/jpeg', 'image', 1_600],
    [{ name: 'a', data: Buffer.from('GIF89a\0') }, 'image/gif', 'image', 1_600],
    [{ name: 'a', data: Buffer.from('RIFF\n\0\0\0WEBP') }, 'image/webp', 'image', 1_600],
    [pdf('a', 3), 'application/pdf', 'pdf', 6_000],
    [
      { name: 'a', data: Buffer.concat([Buffer.from('\uFEFF\r\n'), pdf('a', 3).data]) },
      'application/pdf',
      'pdf',
      6_000,
    ],
    [{ name: 'a', data: 'It starts with %PDF-1.7' }, 'text/plain', 'text', 6],
    [{ name: 'a.ts', mediaType: 'video/mp2t', data: 'let a;' }, 'video/mp2t', 'text', 2],
    [{ name: 'a', mediaType: 'Text/CSV; charset=utf-8', data: new Uint8Array([97]) }, 'text/csv', 'text', 1],
    [{ name: 'a', data: 'GIF89a is a format' }, 'text/plain', 'text', 5],
    [{ name: 'a.png', mediaType: 'text/plain', data: 'Text' }, 'text/plain', 'text', 1],
    [{ name: 'a', data: '' }, 'text/plain', 'text', 0],
    [png('photo.png', 200, [4032, 3024]), 'image/png', 'image', 14_364],
    [png('icon.png', 200, [64, 64]), 'image/png', 'image', 5],
    [png('huge.png', 200, [60_000, 60_000]), 'image/png', 'image', 36_000],
    [{ name: 'a', data: Buffer.from('GIF89a\x80\x02\xe0\x01\0', 'latin1') }, 'image/gif', 'image', 360],
  ])('file %# is known by its bytes', (file, mediaType, kind, tokens) => {
    expect(checkFiles([file])).toMatchObject([{ mediaType, kind, tokens }]);
  });

  test.each([
    ['too_large', /"big.png" is over the limit of 20 MB/, () => [png('big.png', 20 * MB + 1)]],
    ['too_large', /together are over the limit of 50 MB/, () => Array(3).fill(png('a', 17 * MB))],
    ['too_many', /21 files are over the limit of 20/, () => Array(21).fill(png())],
    ['invalid', /expected a list/, () => png()],
    ['invalid', /name: expected some text with no control/, () => [png('a\nb')]],
    ['invalid', /unknown option "mimeType"/, () => [{ ...png(), mimeType: 'image/png' }]],
    ['invalid', /mediaType: expected a media type/, () => [{ ...png(), mediaType: 'png' }]],
    ['invalid', /give its bytes/, () => [{ name: 'a', mediaType: 'image/png', data: base64(png()) }]],
    ['invalid', /"a" is empty/, () => [{ name: 'a', mediaType: 'image/png', data: Buffer.alloc(0) }]],
    ['invalid', /"a.PNG" is empty/, () => [{ name: 'a.PNG', data: Buffer.alloc(0) }]],
    ['invalid', /give its bytes/, () => [{ name: 'a.png', data: `data:image/png;base64,${base64(png())}` }]],
    ['invalid', /"a.pdf" holds text/, () => [{ name: 'a.pdf', data: Buffer.from('<h1>Sign in</h1>') }]],
    ['invalid', /"a.heic" is not a PNG.*Convert it/, () => [{ name: 'a.heic', data: heic }]],
    ['invalid', /no model can read it/, () => [{ name: 'a.heic', mediaType: 'image/heic', data: heic }]],
    ['invalid', /no model can read it/, () => [{ name: 'a.jpg', mediaType: 'image/jpeg', data: heic }]],
    ['invalid', /text as UTF-8/, () => [{ name: 'ru.csv', data: Buffer.from('cceef1eae2e03b31', 'hex') }]],
    ['invalid', /save a workbook as CSV/, () => [png(), workbook]],
  ])('%s: %s', (code, message, files) => {
    expect(() => checkFiles(files())).toThrow(
      expect.objectContaining({ name: 'FileError', code, message: expect.stringMatching(message) }),
    );
  });

  test.each([
    ['Windows-1252', 'Käse;12,50 €', Buffer.from('K\xe4se;12,50 \x80\r\n', 'latin1')],
    ['Windows-1252, with one sign', 'Tea,£3', Buffer.from('Tea,£3\r\n', 'latin1')],
    ['Windows-1252, late in a file', 'Zoë,3', Buffer.from(`${'Ann,1\r\n'.repeat(40_000)}Zoë,3\r\n`, 'latin1')],
    ['UTF-8, late in a file', 'Zoë,3', Buffer.from(`${'Ann,1\r\n'.repeat(40_000)}Zoë,3\r\n`)],
    ['UTF-8 that declares another encoding', 'Zoë', Buffer.from('<meta charset="windows-1252">Zoë')],
    ['UTF-8 with colours', '\x1b[31mé\x1b[0m', Buffer.from('\x1b[31mé\x1b[0m')],
    ['UTF-16', '€,茶', Buffer.from('\uFEFF€,茶\r\n', 'utf16le')],
    ['big-endian UTF-16', '€,茶', Buffer.from('\uFEFF€,茶\r\n', 'utf16le').swap16()],
  ])('text in %s is read', async (_, end, data) => {
    const { content } = await firstMessage([{ name: 'a.csv', mediaType: 'application/vnd.ms-excel', data }]);
    expect(content.slice(-end.length - 8)).toBe(`${end}\n</file>`);
    expect(content).not.toContain('\uFEFF');
  });

  test('a signal whose files are no references is refused', () => {
    const file = { name: 'a', mediaType: 'text/plain', kind: 'text', size: 1, tokens: 1, data: 'YQ==' };
    expect(parseMessage({ text: 'Hi', files: [file] })).toEqual({ text: 'Hi', files: [file] });
    for (const files of ['a', [null], [{ ...file, tokens: -1 }], [{ ...file, data: 'A'.repeat(70_000) }]])
      expect(parseMessage({ text: 'Hi', files })).toMatchObject({ because: 'malformed' });
  });

  test('an image of exactly 20 MB reaches the model whole', async () => {
    const file = png('big.png', 20 * MB);
    expect((await firstMessage([file])).files[0].data === base64(file)).toBe(true);
  });

  test.each(['é,b\n1,2\n', '\uFEFFé,b\r\n1,2\r\n', 'é,b\r1,2\r'])(
    'the text file %j joins the text of its message',
    async (data) => {
      expect(await firstMessage([{ name: 'a.csv', data }])).toEqual({
        role: 'user',
        content: 'Go.\n\n<file name="a.csv">\né,b\n1,2\n</file>',
      });
    },
  );

  test('a text file cannot close its own tag, and stays as it is', async () => {
    const data = '<file>a</file>\nb';
    const { content } = await firstMessage([{ name: 'a.xml', data }]);
    expect(/<(file-\w+) name="a.xml">\n([^]*)\n<\/\1>$/.exec(content)?.[2]).toBe(data);
  });

  test("a model of the user's own is told what it was not sent", async () => {
    const model = { ...scriptedModel(['ok']), accepts: undefined };
    await play({}, [], { model, files: [png(), { name: 'a.txt', data: 'Hello' }] });
    expect(namesIn(model.requests[0])).toEqual([]);
    expect(textIn(model.requests[0])).toMatch(/"chart.png" \(image\/png\) was left out[^]*Hello/);
  });

  test('files count by their tokens, in usage and against a limit', async () => {
    const files = [png('a.png', MB), pdf('b.pdf', 2)];
    const { usage } = await play({}, ['ok'], { files });
    expect(usage.inputTokens - 5_600).toBeGreaterThan(0);
    expect(usage.inputTokens - 5_600).toBeLessThan(100);
    const limited = { limits: { tokens: 5_000 }, onLimit: 'stop' };
    expect(await play(limited, ['ok'], { files })).toMatchObject({ reason: 'tokens', requests: [] });
  });
});

describe('files of tools', () => {
  const returning = (value, effect = 'read', rest = {}) => ({ tools: [spyTool('look', effect, value, rest)] });

  test('they go with the result, which undo and middleware get alone', async () => {
    const [file, undo, seen] = [png(), jest.fn(), []];
    const middleware = [{ name: 'm', wrapToolCall: async (_, next) => (seen.push(await next()), 'Changed.') }];
    const tools = returning(() => withFiles({ id: Promise.resolve(7) }, [file]), 'write', { undo });
    const { requests } = await play({ ...tools, middleware, onFailure: 'undo' }, [look]);
    expect(requests[1].messages.at(-1)).toMatchObject({ content: 'Changed.', files: [{ data: base64(file) }] });
    expect(seen).toEqual([{ id: 7 }]);
    expect(undo.mock.calls[0][1].result).toEqual({ id: 7 });
  });

  test.each([
    ['gives others', (result) => withFiles(result, [pdf()]), ['bill.pdf']],
    ['gives none', (result) => withFiles(result, []), []],
    ['throws', () => Promise.reject(new ToolError('permission_denied', 'No.')), []],
  ])('middleware that %s replaces them', async (_, change, names) => {
    const middleware = [{ name: 'm', wrapToolCall: async (_, next) => change(await next()) }];
    const { requests } = await play({ ...returning(() => withFiles('ok', [png()]), 'write'), middleware }, [
      look,
      'ok',
    ]);
    expect(namesIn(requests[1])).toEqual(names);
  });

  test.each([
    [() => [png('big.png', 20 * MB + 1), pdf()], 1, /left out "big.png".*over the limit of 20 MB/],
    [() => [null, pdf()], 1, /left out "number 1".*Invalid file/],
    [() => Array.from({ length: 22 }, (_, index) => png(`${index}`)), 20, /left out "20", "21".*limit of 20/],
  ])('a write with a file that is refused has happened: %#', async (files, kept, notice) => {
    const definition = returning(() => withFiles('Sent.', files()), 'write', { key: () => 'k' });
    const { results, requests } = await play(definition, [look, look, 'ok']);
    expect(results[0]).toMatch(/^Sent\.\n\[The call succeeded/);
    expect(results[0]).toMatch(notice);
    expect(results[1]).toMatch(/already done/);
    expect(namesIn(requests[1])).toHaveLength(kept);
    expect(definition.tools[0].calls).toHaveLength(1);
  });

  test.each([
    ['a late result', 'late_commit', {}],
    ['reconcile', 'lost_worker', { reconcile: () => ({ happened: true, result: withFiles('ok', [png()]) }) }],
  ])('they come from %s too', async (_, type, rest) => {
    const definition = returning(() => withFiles('ok', [png()]), 'write', rest);
    const { requests } = await play(definition, [look, 'ok'], { faults: [{ type, tool: 'look' }] });
    expect(namesIn(requests[1])).toEqual(['chart.png']);
  });

  test('the model is told of a workbook that a tool returns', async () => {
    const { requests } = await play(
      returning(() => withFiles('Made.', [workbook])),
      [look, 'ok'],
    );
    expect(textIn(requests[1])).toContain('"a.xlsx" (application/vnd.ms-excel) was left out: you cannot be sent');
  });

  test('a call is a repeat only if its files are the same too', async () => {
    const same = png();
    const script = [look, look, look, 'ok'];
    expect(
      (
        await play(
          returning(() => withFiles('ok', [png()])),
          script,
        )
      ).results,
    ).toEqual(['ok', 'ok', 'ok']);
    expect(
      (
        await play(
          returning(() => withFiles('ok', [same])),
          script,
        )
      ).results[2],
    ).toMatch(/^Error \(repeated\)/);
  });

  test('inside another value they are not given as numbers', async () => {
    const { results } = await play(
      returning(() => [withFiles('ok', [png()])]),
      [look, 'ok'],
    );
    expect(results).toEqual(['[{"result":"ok","files":"[Left out: withFiles has to be the whole result.]"}]']);
  });

  test('read_file gives an image and a PDF, and refuses one that is too large', async () => {
    const root = fs.mkdtempSync(join(os.tmpdir(), 'holdfast-files-'));
    const files = [png(), pdf(), png('big.png')];
    for (const { name, data } of files) fs.writeFileSync(join(root, name), data);
    fs.truncateSync(join(root, 'big.png'), 20 * MB + 1);
    const reads = files.map(({ name }) => ({ tool: 'read_file', args: { path: name } }));
    const { requests } = await play({ tools: workspaceTools({ root }) }, [reads, 'ok']);
    fs.rmSync(root, { recursive: true });
    expect(requests[1].messages.slice(-3)).toMatchObject([
      { files: [{ kind: 'image', data: base64(files[0]) }] },
      { files: [{ kind: 'pdf', data: base64(files[1]) }] },
      { content: expect.stringMatching(/^Error.*over the limit/) },
    ]);
  });
});

describe('making room', () => {
  const within = (contextWindow) => ({ model: { ...scriptedModel([]), contextWindow } });

  test('compaction drops the oldest files before it shortens any text', async () => {
    const tools = [spyTool('look', 'read', ({ page }) => withFiles(`${page} `.repeat(300), [png(`${page}`)]))];
    const { requests, results } = await play({ ...within(16_000), tools }, [...looks(9), 'ok'], {
      files: [png('task')],
    });
    expect(requests).toHaveLength(10);
    expect(namesIn(requests[5])).toEqual(['task', '0', '1', '2', '3', '4']);
    expect(namesIn(requests[9])).toEqual(['4', '5', '6', '7', '8']);
    expect(textIn(requests[9])).toContain('"task" (image/png) was left out: it was removed to save space');
    for (const [page, result] of results.entries()) expect(result).toContain(`${page} `.repeat(300));
  });

  test('a text file that is larger than the window is cut, between two characters', async () => {
    const { content } = await firstMessage([{ name: 'a.log', data: '€'.repeat(6 * MB) }], within(16_000));
    expect(content).toMatch(
      />\n€{5000,15000}\n<\/file>\n⟦Holdfast⟧ \[Cut to fit: these are the first \d+ of 18874368 bytes/,
    );
  });

  test('a new PDF is sent whatever its estimate, and dropped only when the model has no room', async () => {
    const script = (request) => {
      if (namesIn(request).length > 0) throw new ModelError('context_overflow', 'Too long.');
      return 'ok';
    };
    const { output, requests } = await play(within(16_000), script, { files: [pdf('book.pdf', 50)] });
    expect(output).toBe('ok');
    expect(requests.map(namesIn)).toEqual([['book.pdf'], []]);
    expect(textIn(requests[1])).toContain('was left out: it is too large to send');
  });

  test('a request carries at most 20 MB of earlier files, and changes its start seldom', async () => {
    const { data } = png('', 3 * MB);
    const tools = [spyTool('look', 'read', ({ page }) => withFiles('ok', [{ name: `${page}`, data }]))];
    const { requests } = await play({ tools }, [...looks(8), 'ok']);
    expect(requests.slice(6).map((each) => namesIn(each).join(''))).toEqual(['012345', '456', '4567']);
    expect(textIn(requests[8])).toContain('"0" (image/png) was left out');
  });
});
