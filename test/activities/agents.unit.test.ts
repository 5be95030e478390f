import { agentTool, defineAgent } from '../../src';
import { Agents } from '../../src/activities/agents';
import { scriptedModel } from '../../src/testing';

const agent = (name, instructions, tools = []) => defineAgent({ name, instructions, model: scriptedModel([]), tools });
const tenant = (name) => agent(name, 'Work.', [agentTool(agent('helper', name), { description: 'Helps.' })]);

test("the bare name of a resolved agent's sub-agent finds it only while it means one agent", () => {
  const agents = new Agents([], (name) => (name.startsWith('tenant') ? tenant(name) : undefined));
  agents.find('tenant-1');
  expect(agents.find('helper').definition.instructions).toBe('tenant-1');
  agents.find('tenant-2');
  expect(agents.find('helper')).toBeUndefined();
});

test('a resolveAgent that throws for other names still gives an agent with a sub-agent', () => {
  const agents = new Agents([], (name) => {
    if (name !== 'tenant-1') throw new Error('No such tenant.');
    return tenant(name);
  });
  expect(agents.find('tenant-1 > helper').definition.instructions).toBe('tenant-1');
});
