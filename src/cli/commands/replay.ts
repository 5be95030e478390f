import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { resolveConnection } from '../../connection';
import { WORKFLOWS } from '../../protocol';
import { workflowCode } from '../../worker/bundle';
import { EXIT } from '../exit';
import { count, line } from '../render/format';
import { withRuns } from '../session/temporal';
import { print, printJson, printLines } from '../render/terminal';

const TYPES = Object.values(WORKFLOWS).map((type) => `'${type}'`);
const OPEN = `ExecutionStatus = 'Running' AND WorkflowType IN (${TYPES.join(', ')})`;

export const replay = ({ json }: { json?: boolean }): Promise<void> =>
  withRuns(async ({ temporal }, { address }) => {
    // Each failure is reported below, so the SDK's log would say it twice.
    Runtime.install({ logger: new DefaultLogger('ERROR', () => {}), telemetryOptions: { logging: { forward: {} } } });
    const { dataConverter } = await resolveConnection({ address });
    const histories = temporal.workflow.list({ query: OPEN }).intoHistories();
    const results = Worker.runReplayHistories({ ...workflowCode(dataConverter), dataConverter }, histories);

    let replayed = 0;
    const failures = [];
    for await (const { workflowId, error } of results) {
      replayed++;
      if (error) failures.push({ id: workflowId, error: error.message });
    }
    if (failures.length > 0) process.exitCode = EXIT.failed;
    if (json) return printJson({ replayed, failures });
    printLines(failures.map(({ id, error }) => line(`✗ ${id}: ${error}`, 'red')));
    print(`Open workflows replayed against this release: ${replayed}, with ${count(failures.length, 'failure')}.`);
  });
