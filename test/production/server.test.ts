import { useHarness } from '../support/harness';

const h = useHarness();

test('these tests run on Temporal with PostgreSQL', async () => {
  expect(await h.client.temporal.workflowService.getClusterInfo({})).toMatchObject({
    persistenceStore: 'postgres12',
    visibilityStore: 'postgres12',
  });
});
