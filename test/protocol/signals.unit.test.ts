import { defaultPayloadConverter } from '@temporalio/common';
import { historyFromJSON } from '@temporalio/common/lib/proto-utils';
import fc from 'fast-check';
import {
  addUsage,
  NO_USAGE,
  parseAdjustment,
  parseHandBack,
  parseKeyNews,
  parseThreadLeave,
  parseThreadTurn,
} from '../../src/protocol';
import { fromRecord } from '../../src/workflows/effects/side-effect';
import { Counter } from '../../src/workflows/shared/counter';
import { Key } from '../../src/workflows/shared/key';
import { Measure } from '../../src/workflows/thread/measure';
import { repairedMemory } from '../../src/workflows/thread/repair';
import { executionsOf, names } from '../support/histories';

const PARSERS = {
  leave: parseThreadLeave,
  turn: parseThreadTurn,
  handBack: parseHandBack,
  keyNews: parseKeyNews,
  adjust: parseAdjustment,
};
const SEEDED = { seed: 23, numRuns: 1_000 };

/** What workflows sent one another in the recorded histories. */
const sent = names
  .flatMap(executionsOf)
  .flatMap(({ history }) => historyFromJSON(history).events)
  .flatMap(({ signalExternalWorkflowExecutionInitiatedEventAttributes: signal }) => {
    const payload = signal?.input?.payloads?.[0];
    const value = payload && defaultPayloadConverter.fromPayload(payload);
    return value ? { name: signal.signalName, value } : [];
  });
const recorded = (name) => sent.filter((each) => each.name === name).map(({ value }) => value);

const pathsIn = (value) =>
  Object.entries(typeof value === 'object' && value ? value : {}).flatMap(([field, inner]) => [
    [field],
    ...pathsIn(inner).map((path) => [field, ...path]),
  ]);

/** A recorded payload in which one field, at any depth, is missing or holds any other JSON. */
const damaged = (name) =>
  fc
    .tuple(fc.constantFrom(...recorded(name)), fc.nat(), fc.option(fc.jsonValue({ maxDepth: 2 }), { nil: undefined }))
    .map(([original, choice, junk]) => {
      const copy = structuredClone(original);
      const paths = pathsIn(copy);
      const path = paths[choice % paths.length];
      path.slice(0, -1).reduce((inner, field) => inner[field], copy)[path.at(-1)] = junk;
      return JSON.parse(JSON.stringify(copy));
    });

function expectToAddUp(usage) {
  const { estimated, unpriced, ...counts } = addUsage(NO_USAGE, usage);
  expect(Object.values(counts).every(Number.isFinite)).toBe(true);
}

/** What the receiver does with each signal. */
const READERS = {
  leave({ memory, said = [] }) {
    expect(new Measure().of([...(memory?.messages ?? []), ...said]).bytes).toBeGreaterThanOrEqual(0);
    if (!memory) return;
    // What the thread takes in must be fit to hand to its next run.
    const conversation = new Measure().of(memory.messages);
    expect(
      parseThreadTurn({ conversation, usage: addUsage(NO_USAGE, memory.usage), doubts: memory.doubts }),
    ).toBeDefined();
  },
  turn({ usage, doubts }) {
    expectToAddUp(usage);
    doubts.forEach(fromRecord);
  },
  handBack({ ending, ledger, waitedMs }) {
    expectToAddUp(ending.usage);
    expect(ledger.map(fromRecord).every(({ runId }) => typeof runId === 'string')).toBe(true);
    expect(waitedMs).toEqual(expect.any(Number));
  },
  keyNews(news) {
    const key = new Key({ now: () => 0, uuid: () => 'action' });
    key.state.done = { token: news.hold?.token, brief: '', result: '' };
    key.hear(news);
    if (key.state.hold) key.loseHolder(key.state.hold);
    expect(key.state.hold).toBeUndefined();
  },
  adjust(adjustment) {
    const counter = new Counter(() => 0, { shares: [{ amount: 3, until: 1 }] });
    counter.adjust(adjustment);
    expect(counter.state.shares).toEqual([{ amount: 3, until: 1 }]);
  },
};

describe.each(Object.entries(PARSERS))('%s', (name, parse) => {
  test('every recorded signal is accepted as it is', () => {
    expect(recorded(name)).not.toEqual([]);
    expect(recorded(name).map(parse)).toEqual(recorded(name));
  });

  test('arbitrary values are refused', () => {
    fc.assert(
      fc.property(fc.anything(), (value) => parse(value) === undefined),
      SEEDED,
    );
  });

  test('a damaged signal is refused, or else its receiver can use it', () => {
    fc.assert(
      fc.property(damaged(name), (value) => void (parse(value) && READERS[name](value))),
      SEEDED,
    );
  });

  test('a signal that is nested too deep to be stored again is refused', () => {
    const deep = JSON.parse('['.repeat(50_000) + ']'.repeat(50_000));
    expect(parse({ ...recorded(name)[0], deep })).toBeUndefined();
  });
});

test("a thread's stored state loses what a malformed leave put there, and nothing else", () => {
  const message = { role: 'user', content: 'Hello.' };
  const unknown = { runId: 'run', callId: '1', tool: 'pay', brief: '{}', doubt: 'It timed out.' };
  const stored = {
    messages: [null, message],
    usage: { ...NO_USAGE, tokens: '0many' },
    doubts: [unknown, { doubt: 1 }],
  };
  expect(repairedMemory(stored)).toEqual({ messages: [message], usage: NO_USAGE, doubts: [unknown] });
});
