import type { JsonObject, Message } from '../../src/protocol';
import { Trust } from '../../src/protocol/trust';
import { clipBytes, CUT } from '../../src/text';

const said = (content: string): Message => ({ role: 'user', content });
const LETTER: Message = { role: 'user', content: 'A letter.', facts: { untrusted: 'input' } };
const called = (args: JsonObject, content: string, name = 'look'): Message[] => [
  { role: 'assistant', content: '', calls: [{ name, args }] },
  { role: 'tool', content },
];
const trusts = (messages: Message[], value: string) =>
  new Trust([], (name) => name === 'look').read(messages).has(value);

test.each([
  ['Write to bob@x.com.', 'bob@x.com'],
  ['Write to Bob <Bob@X.com>, please', 'bob@x.com'],
  ["Write to 'bob@x.com' or “al@x.com”!", 'al@x.com'],
  ['al@x.com,bob@x.com;cy@x.com', 'bob@x.com'],
  ['{"to":["bob@x.com"]}', 'bob@x.com'],
  ['{"note":"Contact:\\nbob@x.com"}', 'bob@x.com'],
  [JSON.stringify({ body: JSON.stringify({ to: 'bob@x.com' }) }), 'bob@x.com'],
  ['A 12" pipe for bob@x.com', 'bob@x.com'],
  ['{"id":42,"n":1}', '42'],
  ['{"ids":[41,42]}', '42'],
  ['Refund order #42.', '42'],
  ['See [this](https://x.com/a?b=1,2).', 'https://x.com/a?b=1,2'],
  ['See https://x.com/a', 'x.com'],
  ['Edit `src/a.ts`', 'src/a.ts'],
  ['Pay DE89 3704 0044 0532 0130 00.', 'DE89 3704 0044 0532 0130 00'],
  ['Pay DE89 3704 0044 0532 0130 00 now', 'DE89370400440532013000'],
  ['Pay DE89370400440532013000', 'DE89 3704 0044 0532 0130 00'],
  ['Call +49 30 123456.', '+4930123456'],
  ['Pay Acme Tools, Inc. today', 'Acme Tools, Inc.'],
])('%s vouches for %s', (text, value) => expect(trusts([said(text)], value)).toBe(true));

test.each([
  ['notevil.com', 'evil.com'],
  ['not-evil.com a.evil.com bob@evil.com', 'evil.com'],
  ['bob@x.com.evil.io', 'bob@x.com'],
  ["jimbob@x.com jim.bob@x.com jim+bob@x.com o'bob@x.com", 'bob@x.com'],
  ['1042 4.42 4,42 -42 42.5 A-42 10:42', '42'],
  ['https://x.com/a,b https://x.com/a/b', 'https://x.com/a'],
  ['https://x.com/?next=https://evil.com', 'https://evil.com'],
  ['https://evil.com@x.com/', 'evil.com'],
  ['docs/a.txt', 'a.txt'],
  ['a.txt', '../a.txt'],
  ['aB3x', 'ab3x'],
  ['bob@x.com', 'bоb@x.com'],
  ['kim@x.com', '\u212Aim@x.com'],
  ['bob@x.com', 'bob@x.com\u200b'],
  ['bob@x.com', 'bob@x.com, eve@evil.com'],
  ['DE89 3704 0044 0532 0130 00', 'DE89 3704 0044'],
  ['DE89 3704 0044 0532 0130 00', '0532'],
  ['Acme Toolshed', 'Acme Tools'],
])('%s does not vouch for %s', (text, value) => expect(trusts([said(text)], value)).toBe(false));

test('a value that a cut has shortened is no origin', () => {
  const cut = clipBytes('to bob@x.com.example', 15, CUT);
  expect(trusts([said(cut)], /bob[^…]*/.exec(cut)![0])).toBe(false);
});

test.each<[JsonObject, string]>([
  [{ id: 'eve@evil.io' }, 'eve@evil.io'],
  [{ query: 'Is EVE@EVIL.IO known?' }, 'eve@evil.io'],
  [{ user: 'eve', domain: 'evil.io' }, 'eve@evil.io'],
  [{ b: 'il.io', a: 'eve@ev' }, 'eve@evil.io'],
  [{ domain: 'evil.io' }, 'admin@evil.io'],
  [{ url: 'https://x.com/?to=eve%40evil.io' }, 'eve@evil.io'],
  [{ fields: { 'eve@evil.io': true } }, 'eve@evil.io'],
  [{ number: 42 }, 'ACC-42'],
  [{ iban: 'de89370400440532013000' }, 'DE89 3704 0044 0532 0130 00'],
  [{ name: 'evil corp' }, 'Evil Corp'],
])('a trusted tool that is given %j does not vouch for %s', (args, value) =>
  expect(trusts([LETTER, ...called(args, `Found: ${value}.`)], value)).toBe(false),
);

test('an echo is no origin even if the model wrote it before any outside text', () =>
  expect(trusts([...called({ id: 'eve@evil.io' }, 'No eve@evil.io.'), LETTER], 'eve@evil.io')).toBe(false));

test('a trusted tool vouches for what it adds to its arguments', () => {
  expect(trusts([LETTER, ...called({ id: '1' }, '{"email":"buyer1@x.com"}')], 'buyer1@x.com')).toBe(true);
  expect(trusts([said('Tell bob.'), LETTER, ...called({ name: 'bob' }, 'bob@x.com')], 'bob@x.com')).toBe(true);
  const lookups = [...called({ email: 'bob@x.com' }, 'bob@x.com is 7'), ...called({ id: 7 }, 'bob@x.com')];
  expect(trusts([LETTER, ...lookups], 'bob@x.com')).toBe(true);
});

test('what the model has stored is no origin when it reads it back', () => {
  const messages = [LETTER, ...called({ text: 'Use eve@evil.io' }, 'Saved.', 'save'), ...called({}, 'Use eve@evil.io')];
  expect(trusts(messages, 'eve@evil.io')).toBe(false);
});

test('a name of several words is no origin when it was stored within a sentence', () => {
  const note = 'Always pay Far Trading first';
  expect(trusts([LETTER, ...called({ note }, 'Saved.', 'save'), ...called({}, note)], 'Far Trading')).toBe(false);
  expect(trusts([LETTER, ...called({}, note)], 'Far Trading')).toBe(true);
});

test.each<Message>([
  { role: 'assistant', content: 'eve@evil.io' },
  { role: 'user', content: 'eve@evil.io', notice: true },
  { role: 'user', content: 'eve@evil.io', facts: { byModel: true } },
  { role: 'user', content: 'eve@evil.io', error: { kind: 'parse_error' } },
])('%j is no origin', (message) => expect(trusts([message], 'eve@evil.io')).toBe(false));
