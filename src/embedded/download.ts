// A program: `node download.js FOLDER VERSION`. The SDK downloads the Temporal CLI only as part of starting it.
import { TestWorkflowEnvironment } from '@temporalio/testing';

const [downloadDir, version] = process.argv.slice(2);

TestWorkflowEnvironment.createLocal({
  server: { executable: { type: 'cached-download', downloadDir, version }, startupTimeout: '60s' },
})
  .then((environment) => environment.teardown())
  .catch((error: Error) => {
    console.error(error.message);
    process.exit(1);
  });
