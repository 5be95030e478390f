import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { eventsOf, spyTool, useHarness } from '../../support/harness';
import { asks, text, toolResults } from '../../support/model-server';

const blobStore = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-large-'));
const h = useHarness({ blobStore });
afterAll(() => fs.rmSync(blobStore, { recursive: true }));

const page = spyTool('page', 'read', ({ n }) => `Page ${n}. `.padEnd(60_000, 'x'));

/** Reads six pages a step. It keeps only the last request, since all of them would take gigabytes. */
function reader(steps, options) {
  const model = h.model((request, index) => {
    model.seen.requests.fill(undefined, 0, index);
    if (!request.tools || index >= steps) return text('Done.');
    return asks(...[0, 1, 2, 3, 4, 5].map((n) => ['page', { n: index * 6 + n }]));
  }, options);
  return { seen: model.seen, agent: h.agent({ model, tools: [page], limits: { modelCalls: 100 } }) };
}

test('with a store, 15 MB reach the model whole: across continue-as-new, and on the thread', async () => {
  const thread = randomUUID();
  const { agent, seen } = reader(42, { contextWindow: 10_000_000 });
  const run = await h.start(agent, 'Read.', { thread });
  const { executionId } = await run.describe();
  await run.result();
  expect((await run.describe()).executionId).not.toBe(executionId);

  await h.client.thread(thread).append([{ role: 'assistant', content: 'The desk.' }]);
  await h.run(agent, 'And now?', { thread });
  expect(toolResults(seen.requests.at(-1)).map(({ length }) => length)).toEqual(Array(252).fill(60_000));
}, 240_000);

test('a model whose window is not known is sent no more than without a store', async () => {
  const run = await h.start(reader(4).agent);
  await run.result();
  expect(await eventsOf(run, 'compacted')).toMatchObject([{ method: 'shrink' }]);
});

test('with a store, an imported chat of several megabytes is kept whole', async () => {
  const thread = h.client.thread(randomUUID());
  for (const letter of 'abc') await thread.append([{ role: 'user', content: letter.repeat(900_000) }]);
  expect((await thread.messages()).map(({ content }) => content[0])).toEqual(['a', 'b', 'c']);
});
