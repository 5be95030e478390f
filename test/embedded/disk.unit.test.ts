import fs from 'node:fs';
import { fullDiskMessage } from '../../src/embedded/disk';

afterEach(() => jest.restoreAllMocks());

test.each([
  ['no room', { blocks: 1_000, bfree: 3, bavail: 3 }, expect.stringMatching(/disk that holds here is full.*Free/)],
  ['room', { blocks: 9_000, bfree: 5_000, bavail: 5_000 }, undefined],
  ['no figures', { blocks: 0, bfree: 0, bavail: 0 }, undefined],
])('only a full disk gets a message: one with %s', (_, figures, message) => {
  jest.spyOn(fs, 'statfsSync').mockReturnValue({ bsize: 4_096, ...figures });
  expect(fullDiskMessage('here')).toEqual(message);
});
