import { decisionsCsv, sideEffectsCsv } from '../src/csv';

/** The `reason` of a decision that has no other field, as it stands in the file. */
const cellOf = (reason) => /\r\n,{10}([^]*),{6}\r\n$/.exec(decisionsCsv([{ reason }]))[1];

test('a file has a byte order mark and a header, also with no rows', () => {
  expect(sideEffectsCsv([])).toMatch(/^\uFEFF"time","runId",.*"undoneBy"\r\n$/);
});

test('amounts stay numbers, and objects become JSON', () => {
  const csv = sideEffectsCsv([{ args: { to: 'Zoë' }, amount: -9.5, canUndo: true }]);
  expect(csv.split('\r\n')[1]).toBe(',,,,,,,"{""to"":""Zoë""}",,,,,-9.5,"true",,,,');
});

test.each([
  ['=1+1', `"'=1+1"`],
  ['+1', `"'+1"`],
  ['-1', `"'-1"`],
  ['@SUM(A1)', `"'@SUM(A1)"`],
  [' =1+1', `"' =1+1"`],
  ['\n=1+1', `"'\n=1+1"`],
  ['a;=1+1', '"a;=1+1"'],
  ['4242424242424242424', `"'4242424242424242424"`],
  ['007', `"'007"`],
  ['1.10', `"'1.10"`],
  ['12e345', `"'12e345"`],
  ['3/4', `"'3/4"`],
  ['2025-01-31T10:00:00.000Z', '"2025-01-31T10:00:00.000Z"'],
  ['say "no",\nplease', '"say ""no"",\nplease"'],
  ['a\x1b[2J\u202e', '"a\\u001b[2J\\u202e"'],
])('the text %j stays text', (text, cell) => {
  expect(cellOf(text)).toBe(cell);
});

test('a text that would spill out of its cell is cut', () => {
  expect(cellOf('x'.repeat(40_000))).toBe(`"${'x'.repeat(31_999)}…"`);
});
