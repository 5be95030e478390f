import { createHash } from 'node:crypto';
import { defineAgent } from '../../src';
import { MAX_BYTES, REVISION } from '../../src/protocol';
import { scriptedModel } from '../../src/testing';
import { switchesOf } from '../../src/workflows/revisions';
import { rulesOf } from '../../src/workflows/rules';
import { Run } from '../../src/workflows/run/run';
import { checkVersion, STATE_VERSIONS } from '../../src/workflows/versions';
import { worldOf } from '../support/world';

const agent = defineAgent({ name: 'agent', instructions: 'Do it.', model: scriptedModel(['Done.']) });

test.each(Object.entries(STATE_VERSIONS))('a %s from a newer release is left for a newer worker', (kind, newest) => {
  expect(() => checkVersion(kind, { version: newest + 1 })).toThrow('Upgrade this worker');
  expect(() => checkVersion(kind, {})).not.toThrow();
});

test('a run checks the version of its checkpoint and of its inheritance', async () => {
  const { host } = worldOf(agent);
  expect(() => new Run(host, {}, { version: 99 })).toThrow('checkpoint has version 99');
  await expect(host.runToEnd({ version: 99 })).rejects.toThrow('inheritance has version 99');
});

test('rules from a newer release are left for a newer worker', () => {
  expect(() => rulesOf({ rules: 99 })).toThrow('Upgrade this worker');
});

test('a run of a newer revision is left for a newer worker, and one with none has every switch off', () => {
  expect(() => switchesOf({ revision: REVISION + 1 })).toThrow('Upgrade this worker');
  expect(new Set(Object.values(switchesOf({})))).toEqual(new Set([false]));
  expect(new Set(Object.values(switchesOf({ revision: REVISION })))).toEqual(new Set([true]));
});

test('clients and activities check the sizes of the newest rules', () => {
  const { message, reply, result, resultsOfReply, transcript, thread } = rulesOf({ rules: 1 }).maxBytes;
  const threadWithStore = rulesOf({ rules: 2 }).maxBytes.thread;
  expect(MAX_BYTES).toMatchObject({ message, reply, result, resultsOfReply, transcript, thread, threadWithStore });
});

// Stored runs replay with these. To change a size or a word, add a version of the rules.
test.each([
  [1, 'b2fb48eac436ad9d'],
  [2, 'c64fc5e6257644f4'],
])('the rules of version %d never change', (rules, digest) => {
  const text = JSON.stringify(rulesOf({ rules }));
  expect(createHash('sha256').update(text).digest('hex').slice(0, 16)).toBe(digest);
});
