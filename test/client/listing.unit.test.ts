import { BlobError } from '../../src/client';
import { skipForeign } from '../../src/client/listing';

test("a listing skips another application's run whose data is in a store, and no run of its own", () => {
  const error = new BlobError('no_store', 'No store.');
  expect(skipForeign({ taskQueue: 'theirs' }, 'ours')(error)).toBeUndefined();
  expect(() => skipForeign({ taskQueue: 'ours' }, 'ours')(error)).toThrow(error);
  expect(() => skipForeign({ taskQueue: 'theirs' }, 'ours')(new BlobError('unavailable', 'Down.'))).toThrow('Down.');
});
