import { scrub } from '../../src/secrets';

const VARIABLES = {
  SHOP_API_TOKEN: 'made/up"word+1',
  SHOP_DB_PASSWORD: 'walnut',
  SHOP_DATABASE: 'postgres://shop:chestnut@db/shop',
  SHOP_KEYS: 'first-of-two,second-of-two',
  SHOP_MAX_TOKENS: '10000000',
  SHOP_AUTH_MODE: 'required',
  SHOP_KEY_FILE: '/etc/shop/key.pem',
};
beforeAll(() => Object.assign(process.env, VARIABLES));
afterAll(() => Object.keys(VARIABLES).forEach((name) => delete process.env[name]));

test.each([
  ['GET https://shop:pw@bank/pay failed', 'GET https://[hidden]@bank/pay failed'],
  ['redis://:p@ss@a:1,redis://:p/s#s@b:2', 'redis://[hidden]@a:1,redis://[hidden]@b:2'],
  ['clone https://t0ken@git/x', 'clone https://[hidden]@git/x'],
  ['https://a/b?id=7&api_key=abc&sig=def', 'https://a/b?id=7&api_key=[hidden]&sig=[hidden]'],
  ['Server=db;Password=abc;Port=1', 'Server=db;Password=[hidden];Port=1'],
  ['Authorization: Bearer abc\nHost: a', 'Authorization: Bearer [hidden]\nHost: a'],
  ['authorization: Digest username="a", response="b"', 'authorization: Digest [hidden]'],
  ['"Basic YTpiYWJhYg==" is an invalid header value', '"Basic [hidden]" is an invalid header value'],
  ['Cookie: a=1; session=2\nHost: a', 'Cookie: [hidden]\nHost: a'],
  ["curl -H 'X-Api-Key: abc123def' a", "curl -H 'X-Api-Key: [hidden]' a"],
  ['{"x-api-key":"a b\\"cd","id":7}', '{"x-api-key":"[hidden]","id":7}'],
  ['"{\\"password\\":\\"open sesame\\",\\"id\\":7}"', '"{\\"password\\":\\"[hidden]\\",\\"id\\":7}"'],
  ["{ authorization: 'abcdef', id: 7 }", "{ authorization: '[hidden]', id: 7 }"],
  ['Command failed: sync --token abc123def --all', 'Command failed: sync --token [hidden] --all'],
  [`Wrong key sk-${'a'.repeat(30)}.`, 'Wrong key [hidden].'],
  ['as made/up"word+1, made%2Fup%22word%2B1 or made/up\\"word+1', 'as [hidden], [hidden] or [hidden]'],
  ['walnut, chestnut and second-of-two', '[hidden], [hidden] and [hidden]'],
])('%j loses its secret, and a second pass changes nothing', (text, scrubbed) => {
  expect([scrub(text), scrub(scrubbed)]).toEqual([scrubbed, scrubbed]);
});

test.each([
  'GET http://localhost:3000/users/ann@example.com failed',
  'at file:///app/node_modules/@scope/a.js:1:2',
  'token: Invalid input: expected string; password: Required',
  'Send a Bearer token. Basic authentication is off.',
  "Unexpected token '}'. Key (id)=(7) already exists.",
  'An amount of 10000000 is required by /etc/shop/key.pem',
])('%j stays as it is', (text) => {
  expect(scrub(text)).toBe(text);
});

test('known secrets that overlap are hidden whole, and a stand-in is not', () => {
  expect(scrub('1 abcdefgh', ['abcde', 'defgh', '1'])).toBe('1 [hidden]');
});

// A pattern that took quadratic time would not end within the test's timeout.
test.each(['a', ' ', '-', '://', '://a:', 'token:', 'token="\\', 'Bearer ', 'authorization: a ', 'cookie:a', 'walnut'])(
  'a megabyte of %j is scrubbed to its end',
  (unit) => {
    const text = `${unit.repeat(1_000_000 / unit.length)}\nhttps://a:b@c`;
    expect(scrub(text).endsWith('\nhttps://[hidden]@c')).toBe(true);
  },
);
