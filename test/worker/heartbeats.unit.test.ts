import { DEFAULT_HEARTBEAT_MS, Heartbeats, Pace } from '../../src/worker/heartbeats';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

function start(intervalMs = DEFAULT_HEARTBEAT_MS) {
  const sent = [];
  const heartbeats = new Heartbeats((details) => sent.push(details), new Pace(intervalMs), 'alive');
  return { sent, heartbeats, show: (text) => heartbeats.show({ step: 1, attempt: 1, offset: 0, text }) };
}

test.each([
  [DEFAULT_HEARTBEAT_MS, 2],
  [500, 10],
])('at an interval of %d ms, a call of 5 s sends %d heartbeats', (intervalMs, count) => {
  const { sent } = start(intervalMs);
  jest.advanceTimersByTime(5_050);
  expect(sent).toEqual(Array(count).fill('alive'));
});

test('a worker with over 100 attempts stretches the interval up to 5 s, until they have ended', () => {
  const pace = new Pace(DEFAULT_HEARTBEAT_MS);
  const all = [];
  const intervalWith = (attempts) => {
    while (all.length < attempts) all.push(new Heartbeats(() => {}, pace, 'alive'));
    while (all.length > attempts) all.pop().stop();
    return pace.intervalMs;
  };
  expect([100, 150, 500, 1].map(intervalWith)).toEqual([2_000, 3_000, 5_000, 2_000]);
});

test('5 s of streaming send 17 heartbeats: the first piece at once, and then the newest text', () => {
  const { sent, show } = start();
  for (let piece = 1; piece <= 500; piece++) {
    show('x'.repeat(piece));
    jest.advanceTimersByTime(10);
  }
  expect(sent.map(({ text }) => text.length)).toEqual([1, ...Array.from({ length: 16 }, (_, at) => 30 * (at + 1))]);
});

test('text that was held back is sent though no more follows, and then repeated at the interval', () => {
  const { sent, show } = start();
  show('One');
  jest.advanceTimersByTime(10);
  show('One two');
  jest.advanceTimersByTime(2_500);
  expect(sent.map(({ text }) => text)).toEqual(['One', 'One two', 'One two']);
});

test('a heartbeat carries only the end of a long text', () => {
  const { sent, show } = start();
  show('a'.repeat(4_000) + 'b'.repeat(16_000));
  jest.advanceTimersByTime(1);
  expect(sent).toMatchObject([{ offset: 4_000, text: 'b'.repeat(16_000) }]);
});

test('nothing is sent after the attempt, even for a model that goes on writing', () => {
  const { sent, show, heartbeats } = start();
  heartbeats.stop();
  show('Late.');
  jest.advanceTimersByTime(10_000);
  expect(sent).toEqual([]);
});
