// Worker processes (`holdfast worker`) that a test can kill, freeze and replace. Each fleet has its own folder and queue.
const { randomUUID } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { AgentClient } = require('../../src/client');
const { useCli } = require('./cli');
const { until } = require('./harness');
const { startModelServer } = require('./model-server');

/** What every agents file of a fleet starts with. `held` waits until the test calls `release`. */
const PRELUDE = `
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, defineTool, openai, ToolError } from 'holdfast';
import { z } from 'zod';

const log = (line) => (appendFileSync('ledger', line + '\\n'), line);
const held = async () => { while (!existsSync('released')) await sleep(20); };
const tool = (name, rest) => defineTool({ name, description: '', input: z.looseObject({}), run: () => log(name), ...rest });
const agent = (tools, { model, ...rest } = {}) =>
  defineAgent({ name: 'clerk', instructions: 'Work.', tools, model: openai(process.env.MODEL, model), ...rest });
`;

function useFleet() {
  const folder = useCli();
  const models = startModelServer();
  const clients = [];
  afterAll(async () => {
    await Promise.all(clients.map((client) => client.close()));
    await (await models).close();
  });

  return async function fleet(source, script, address = process.env.TEST_TEMPORAL_ADDRESS) {
    const taskQueue = `fleet-${randomUUID()}`;
    const { url, add } = await models;
    const model = add(script);
    const env = { TEMPORAL_ADDRESS: address, HOLDFAST_TASK_QUEUE: taskQueue, OPENAI_BASE_URL: url, MODEL: model.name };
    const home = folder({ 'agents.ts': PRELUDE + source, ledger: '' }, env);
    const client = await AgentClient.connect({ address, taskQueue });
    clients.push(client);
    const write = (name, content) => fs.writeFileSync(path.join(home.dir, name), content);
    const ledger = () => home.read('ledger').split('\n').slice(0, -1);
    return {
      client,
      home,
      model,
      taskQueue,
      ledger,
      logged: (line) => until(() => ledger().includes(line)),
      release: () => write('released', ''),
      deploy: (next) => write('agents.ts', PRELUDE + next),
      start: (options) => client.start('clerk', 'Go.', options),
      async worker(...flags) {
        const worker = home.start('worker', ...flags);
        await worker.shows(/Serving/);
        return worker;
      },
    };
  };
}

module.exports = { useFleet };
