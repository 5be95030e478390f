import { logLine } from '../../src/worker/log-line';

const lineOf = (message, meta) => logLine({ level: 'ERROR', message, timestampNanos: 0n, meta });
const EVENT = 'HistoryEvent { event_id: 1, input: Some(Payloads { payloads: [Payload { data: b"card 4242" }] }) }';

test('the events of a workflow task that could not be read stay out of the log', () => {
  const line = lineOf('We expected more events', { current_events: `[${EVENT.repeat(5_000)}]`, run_id: 'r' });
  expect(JSON.parse(line)).toEqual({
    time: '1970-01-01T00:00:00.000Z',
    level: 'ERROR',
    message: 'We expected more events',
    run_id: 'r',
  });
});

test.each([
  ['the message', `Bad event: ${EVENT}`, {}],
  ['an error', 'Failed', { error: new Error(`Bad event: ${EVENT}`) }],
  ['a nested field', 'Failed', { failure: { causes: [`Bad event: ${EVENT}`] } }],
])('an event in %s is cut off, and the words before it stay', (_, message, meta) => {
  const line = lineOf(message, meta);
  expect(line).toContain('Bad event: [omitted]');
  expect(line).not.toContain('4242');
});

test('a task and its token are left out', () => {
  expect(lineOf('Failed', { task: '{"input":"4242"}', taskEncoded: '4242', taskToken: '4242' })).not.toContain('4242');
});

test('a long text is shortened, and a line that is still too long loses its largest field', () => {
  const meta = { runId: 'r', cause: 'x'.repeat(1e6), events: Array.from({ length: 10_000 }, (_, id) => ({ id })) };
  const { runId, cause, events } = JSON.parse(lineOf('Failed', meta));
  expect([runId, cause.length, events]).toEqual(['r', 4_000, undefined]);
});
