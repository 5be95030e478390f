import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { play, spyTool } from '../../support/play';

async function resultOf(effect, run, rest) {
  const { results } = await play({ tools: [spyTool('act', effect, run, rest)] }, [{ tool: 'act' }, 'done']);
  return results[0];
}

async function* steps() {
  yield await Promise.resolve('copying');
  return 'copied';
}

class Secretive {}

test.each([
  [
    'an error',
    () => ({ failure: new RangeError('Too far.') }),
    '{"failure":{"name":"RangeError","message":"Too far."}}',
  ],
  [
    'an error with a secret',
    () => [Object.assign(new Error('No.'), { toJSON: () => ({ headers: { Authorization: 'Bearer abc123456' } }) })],
    JSON.stringify(['{"headers":{"Authorization":"[hidden]"}}']),
  ],
  ['a generator', steps, '["copying","copied"]'],
  ['an iterator', () => new Map([['a', 1]]).keys(), '["a"]'],
  ['a stream of text', () => Readable.from(['a', 'b']), 'ab'],
  ['a character in two chunks', () => Readable.from([Buffer.from([0xc3]), Buffer.from([0xa9])]), 'é'],
  ['a web stream', () => new Blob(['web']).stream(), 'web'],
  ['promises in a list', () => ({ rows: [Promise.resolve(1)] }), '{"rows":[1]}'],
  ['a pattern', () => ({ pattern: /a+/ }), '{"pattern":"/a+/"}'],
  ['headers', () => new Headers({ a: 'b' }), '[["a","b"]]'],
  ['an object that shows nothing', () => new Secretive(), '"[Secretive: content not shown]"'],
  ['an empty object', () => ({}), '{}'],
])('a result with %s shows what it holds', async (_, run, text) => {
  expect(await resultOf('write', run)).toBe(text);
});

test('a generator that throws is like a tool that throws', async () => {
  function* breaks() {
    yield 'started';
    throw new Error('No space.');
  }
  expect(await resultOf('write', breaks)).toMatch(/^Error \(unknown_outcome\).* No space\./);
});

test("a generator is stopped at the tool's timeout", async () => {
  let closed = false;
  async function* endless() {
    try {
      for (;;) yield await sleep(5, 'more');
    } finally {
      closed = true;
    }
  }
  expect(await resultOf('write', endless, { timeout: 50 })).toMatch(/^Error \(unknown_outcome\).*timed out/);
  while (!closed) await sleep(5);
});

test('a read stops when its result is full, and a write runs to its end', async () => {
  const made = { read: 0, write: 0 };
  for (const effect of ['read', 'write']) {
    const pages = function* () {
      while (++made[effect] < 1_000) yield 'x'.repeat(1_000);
    };
    expect(await resultOf(effect, pages)).toContain('[Cut:');
  }
  expect(made.read).toBeLessThan(300);
  expect(made.write).toBe(1_000);
});
