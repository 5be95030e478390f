import { enteredResult } from '../src/entered-result';

test('a JSON object or list reaches an undo as the tool would have returned it', () => {
  expect(enteredResult(' { "id": "re_7", "amount": 79.00 }')).toEqual({ id: 're_7', amount: 79 });
  expect(enteredResult('["re_7"]')).toEqual(['re_7']);
});

test.each(['receipt 7', '77', 'null', '{ id: 7', '{"id":9007199254740993}'])('%s stays text', (text) => {
  expect(enteredResult(text)).toBe(text);
});
