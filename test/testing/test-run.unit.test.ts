import { defineAgent } from '../../src';
import { scriptedModel, testRun } from '../../src/testing';

class OwnModel {
  #usdPerCall = 0.25;
  retry = { attempts: 1, initialMs: 1, maxMs: 1 };
  get name() {
    return 'own';
  }
  get timeoutMs() {
    return 5_000;
  }
  cost() {
    return this.#usdPerCall;
  }
  async complete() {
    return { text: `It costs ${this.#usdPerCall}.`, calls: [] };
  }
}

test.each([
  ['its own replies', undefined, 'It costs 0.25.'],
  ['scripted replies', scriptedModel(['Done.']), 'Done.'],
])('a model that is a class keeps its price with %s', async (_, model, output) => {
  const agent = defineAgent({ name: 'agent', instructions: 'Work.', model: new OwnModel() });
  expect(await testRun(agent, 'Go.', { model })).toMatchObject({ output, usage: { costUsd: 0.25 } });
});
