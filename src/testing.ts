/** `holdfast/testing`: an agent's failure scenarios in milliseconds, under any test runner. */
import { z } from 'zod';
import { createActivities } from './activities';
import { Agents } from './activities/agents';
import { type Agent, unknownTools } from './agent/agent';
import { check, DefinitionError } from './agent/definition';
import type { Model } from './agent/model';
import type { Approval, Decision, RunFailure, RunOptions, RunResult } from './protocol';
import { type Fault, fault, Faults } from './testing/faults';
import { MemoryHost, type World } from './testing/memory-host';

export type { Fault };
export { type ScriptedCall, scriptedModel, type ScriptedModel, type ScriptedReply } from './testing/scripted-model';

export interface TestRunOptions extends Omit<RunOptions, 'thread'> {
  /** Replies in place of the agent's models, its fallbacks and those of its sub-agents. Their prices still apply. */
  model?: Model;
  faults?: Fault[];
  /** They answer the approvals in order. An approval that finds none left expires. */
  decisions?: Decision[];
}

/** A failed run is a result here, not a rejection. `approvals` are all that were asked for. */
export type TestResult<Output> = (RunResult<Output> | (RunFailure & { output?: undefined })) & {
  approvals: Approval[];
};

/** Runs the real loop with the agent's real tools, in memory. Backoff and waits for approval take no time. */
export async function testRun<Output>(
  agent: Agent<Output>,
  input: string,
  options: TestRunOptions = {},
): Promise<TestResult<Output>> {
  const { model, faults: given = [], decisions = [], ...runOptions } = options;
  const planned = check('faults', z.array(fault), given);
  const tools = new Agents(agent).all.flatMap((each) => [...each.tools.keys()]);
  const [unknown] = unknownTools(
    'faults',
    planned.flatMap(({ tool }) => tool ?? []),
    tools,
  );
  if (unknown) throw new DefinitionError(`Invalid ${unknown}.`);

  const faults = new Faults(planned, model);
  const activities = faults.hurry(createActivities(new Agents(faults.inject(agent))));
  const world: World = { activities, faults, decisions: [...decisions], approvals: [], skippedMs: 0 };
  const { ending } = await new MemoryHost(world, 'test-run', { ...runOptions, agent: agent.name, input }).runToEnd();
  return { ...ending, approvals: world.approvals } as TestResult<Output>;
}
