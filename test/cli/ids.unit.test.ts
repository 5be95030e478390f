import { pickId } from '../../src/cli/session/ids';

const IDS = ['run-ab12', 'run-ac34', 'order-42', 'order-5', 'order-55', 'f00d-1.10'];

test.each([
  ['run-ab', 'run-ab12'],
  ['run-ac3', 'run-ac34'],
  ['order-5', 'order-5'],
  ['f00d', 'f00d-1.10'],
  ['absent', 'absent'],
])('%s stands for %s', (given, id) => {
  expect(pickId('run', given, IDS, false)).toBe(id);
});

test('the start of several ids is refused, and they are named', () => {
  expect(() => pickId('run', 'run-a', IDS, true)).toThrow('more than one run: run-ab12, run-ac34.');
});

test('a number that is cut short is completed only by a command that changes nothing', () => {
  expect(pickId('run', 'order-4', IDS, true)).toBe('order-42');
  expect(() => pickId('run', 'order-4', IDS, false)).toThrow('If you mean order-42');
  expect(() => pickId('outcome', 'f00d-1.1', IDS, false)).toThrow('No outcome "f00d-1.1"');
});
