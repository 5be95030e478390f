// A worker dies after a key and a quota were granted, and before history has heard of that.
import { randomUUID } from 'node:crypto';
import { useFleet } from '../../support/fleet';
import { ask, text } from '../../support/model-server';

const fleet = useFleet();

const source = (order) => `
import { createRequire } from 'node:module';
const { prototype } = createRequire(${JSON.stringify(__filename)})('@temporalio/client').WorkflowClient;
const update = prototype.executeUpdateWithStart;
prototype.executeUpdateWithStart = async function (name, options) {
  const answer = await update.call(this, name, options);
  if (answer.type === 'granted' && !existsSync('released')) process.kill(process.pid, 'SIGKILL');
  return answer;
};
const quota = { by: () => '${order}', max: 1, per: '1h' };
export default agent([tool('pay', { key: () => '${order}', keyScope: 'global', quota })]);
`;

test.each([
  ['a cancel', (run) => run.cancel()],
  ['a message', (run) => run.send('Stop.')],
])('%s that comes before the task is retried frees both', async (_, interrupt) => {
  const order = randomUUID();
  const f = await fleet(source(order), ({ messages }) =>
    messages.at(-1).content === 'Go.' ? ask('pay') : text('Done.'),
  );
  const first = await f.worker();
  const run = await f.start();
  await first.ended;
  await interrupt(run);
  f.release();
  await f.worker();
  await run.result().catch(() => {});

  expect(await f.client.quota('pay', order)).toMatchObject({ used: 0 });
  expect(await (await f.start()).result()).toMatchObject({ status: 'completed' });
  expect(f.ledger()).toEqual(['pay']);
});
