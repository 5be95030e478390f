import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileNameOf } from '../../src/rehearsal/recording-files';
import { readRecordings, RecordingError } from '../../src/testing';

// Users have committed files like this one. Never change it to make a test pass.
const VERSION_1 = path.join(__dirname, 'version-1');
const text = fs.readFileSync(path.join(VERSION_1, 'refund-4.json'), 'utf8');

const root = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-cases-'));
afterAll(() => fs.rmSync(root, { recursive: true }));

function folderWith(files: Record<string, string | Buffer>): string {
  const folder = fs.mkdtempSync(path.join(root, 'cases-'));
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), content);
  }
  return folder;
}

test('a file of version 1 opens whole', () => {
  const [recording] = readRecordings(VERSION_1);
  expect(recording).toEqual(JSON.parse(text));
  expect(recording!.steps[2]!.calls).toMatchObject([{ args: { cents: 500 }, askedArgs: { cents: 900 }, amount: 500 }]);
});

test.each([
  ['a byte order mark and CRLF', `\uFEFF${text.replaceAll('\n', '\r\n')}`],
  ['UTF-16', Buffer.from(`\uFEFF${text}`, 'utf16le')],
])('a file that was saved with %s reads the same', (_, content) => {
  expect(readRecordings(folderWith({ 'a.json': content }))).toEqual([JSON.parse(text)]);
});

test('cases in folders below are read, and hidden files and other kinds are not', () => {
  const folder = folderWith({ 'a.json': text, 'old/B.JSON': text, '._a.json': '\0', 'README.md': 'Cases.' });
  expect(readRecordings(folder)).toHaveLength(2);
});

test.each([
  ['empty', '\n', 'It is empty.'],
  ['cut short', text.slice(0, 900), 'cannot be read as a recording'],
  ['foreign', '{ "name": "shop", "version": "1.0.0" }', 'is not a recording'],
  ['newer', '{ "version": 2, "runId": "r" }', 'Upgrade Holdfast.'],
  ['misspelt', text.replace('"approvals"', '"aprovals"'), 'steps[2].calls[0]: Unrecognized key: "aprovals"'],
  ['without its ending', JSON.stringify({ ...JSON.parse(text), ending: undefined }), 'needs `incomplete`'],
  ['damaged in a file', text.replace('iVBOR', '?'), 'files[0].data: expected base64'],
])('a file that is %s is an error that names it', (_, content, cause) => {
  const read = () => readRecordings(folderWith({ 'a.json': text, 'bad.json': content }));
  for (const expected of [RecordingError, 'bad.json', cause]) expect(read).toThrow(expected);
});

test('a folder with no cases is an error', () => {
  expect(() => readRecordings(folderWith({ 'README.md': 'Cases.' }))).toThrow('has no recordings');
  expect(() => readRecordings(path.join(root, 'nowhere'))).toThrow(/^No folder .*nowhere/);
});

test('every run id gets a plain file name of its own, also where case does not count', () => {
  const long = 'é'.repeat(9) + 'a'.repeat(200);
  const ids = ['a-b', 'A-b', 'a/b', 'a b', '../a-b', '..', '.a', '-a', 'con', 'con.x', '注文', '注', long, `${long}b`];
  const names = ids.map(fileNameOf);
  expect(names[0]).toBe('a-b.json');
  expect(new Set(names).size).toBe(ids.length);
  for (const name of names) expect(name).toMatch(/^(?!con\.)[a-z\d_][a-z\d_~.-]{0,120}\.json$/);
});
