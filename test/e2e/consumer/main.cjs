const { AgentClient } = require('holdfast/client');
const { createWorker } = require('holdfast/worker');
const agent = require('./agent.cjs');

Promise.all([createWorker({ agents: agent }), AgentClient.connect()]).then(async ([worker, client]) => {
  const result = await worker.runUntil(async () => (await client.start('sums', 'Divide.')).result());
  await client.close();
  console.log(JSON.stringify(result));
});
