import { AgentClient } from 'holdfast/client';
import { createWorker } from 'holdfast/worker';
import agent from './agent.mjs';

const [worker, client] = await Promise.all([createWorker({ agents: agent }), AgentClient.connect()]);
const result = await worker.runUntil(async () => (await client.start('sums', 'Divide.')).result());
await client.close();
console.log(JSON.stringify(result));
