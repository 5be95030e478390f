/** `holdfast/testing`: an agent's failure scenarios in milliseconds, under any test runner. */
import { z } from 'zod';
import { createActivities } from './activities';
import { Agents } from './activities/agents';
import { withListedTools } from './activities/listed-tools';
import { type Agent, unknownTools } from './agent/agent';
import { check, DefinitionError } from './agent/definition';
import type { Model } from './agent/model';
import { checkFiles, type FileInput } from './files/input';
import { storeFiles } from './files/store';
import {
  type Approval,
  type Decision,
  filesField,
  parseEvent,
  parseMessage,
  type RunEnding,
  type RunOptions,
  type SentEvent,
  type ThreadMessage,
  type Wait,
} from './protocol';
import { threadMessages } from './agent/run-options';
import { type Fault, fault, Faults, type MadeCall } from './testing/faults';
import { memoryBlobs } from './testing/memory-blobs';
import { MemoryHost, type World } from './testing/memory-host';
import { MemoryShared, type SharedState, sharedState } from './testing/shared-state';

export { type Fault, type MadeCall, type SharedState, sharedState };
export { RecordingError } from './rehearsal/check-recording';
export type * from './rehearsal/recording';
export { rehearse, type RehearseOptions } from './rehearsal/rehearse';
export type * from './rehearsal/report';
export { readRecordings } from './rehearsal/recording-files';
export { type ScriptedCall, scriptedModel, type ScriptedModel, type ScriptedReply } from './testing/scripted-model';

export interface TestRunOptions extends RunOptions {
  /** Replies in place of the agent's models, its fallbacks and those of its sub-agents. Their prices still apply. */
  model?: Model;
  /** They come with the input. Every file is kept in memory, as if there were a blob store. */
  files?: FileInput[];
  faults?: Fault[];
  /** They answer the approvals in order, and text is sent as a message instead. An approval that finds none expires. */
  decisions?: (Decision | string)[];
  /** They answer the questions in order. A question that finds none left times out. */
  answers?: string[];
  /** They have all come when the run starts. */
  events?: Omit<SentEvent, 'requestId'>[];
  /** The conversation before the run, as a thread would hold it. */
  messages?: ThreadMessage[];
  /** From `sharedState()`. Without it, the run has its keys, quotas and budgets to itself. */
  shared?: SharedState;
}

/** A failed run is a result here, not a rejection. `calls`, `approvals` and `waits` are all that there were. */
export type TestResult<Output> = RunEnding<Output> & { calls: MadeCall[]; approvals: Approval[]; waits: Wait[] };

/** Runs the real loop with the agent's real tools, in memory. Backoff and waits take no time. */
export async function testRun<Output>(
  agent: Agent<Output>,
  input: string,
  options: TestRunOptions = {},
): Promise<TestResult<Output>> {
  const { model, faults: given = [], decisions = [], answers = [], events = [], messages, ...rest } = options;
  const { shared = sharedState(), files: attached, ...runOptions } = rest;
  if (!(shared instanceof MemoryShared)) throw new DefinitionError('Invalid shared: expected what sharedState() gave.');
  const planned = check('faults', z.array(fault), given);
  const agents = new Agents(agent).all.map(withListedTools);
  const tools = agents.flatMap((each) => [...each.tools.keys()]);
  const [unknown] = unknownTools(
    'faults',
    planned.flatMap(({ tool }) => tool ?? []),
    tools,
  );
  // Any name may be that of a tool whose server is still down.
  if (unknown && !agents.some(({ unlisted }) => unlisted)) throw new DefinitionError(`Invalid ${unknown}.`);
  const texts = [...answers, ...decisions.filter((each) => typeof each === 'string')];
  for (const parsed of [...texts.map((text) => parseMessage(text)), ...events.map((event) => parseEvent(event))]) {
    if ('because' in parsed) throw new DefinitionError(`Invalid options of testRun. ${parsed.message}`);
  }

  const faults = new Faults(planned, model);
  const activities = faults.hurry(createActivities(new Agents(faults.inject(agent))));
  const world: World = {
    activities,
    shared,
    faults,
    blobs: memoryBlobs(),
    decisions: [...decisions],
    answers: [...answers],
    messages: check('messages', threadMessages, messages ?? []),
    approvals: [],
    waits: [],
    skippedMs: shared.advancedMs,
  };
  const thread = options.thread ?? (messages && 'test-thread');
  const runId = shared.nextRunId();
  const files = filesField(await storeFiles(checkFiles(attached), world.blobs, { runId }));
  const host = new MemoryHost(world, runId, { ...runOptions, agent: agent.name, input, ...files, thread });
  for (const event of events) await host.receive('emit', event);
  const { ending } = await host.runToEnd();
  await Promise.all(host.hooks);
  return { ...ending, calls: faults.calls, approvals: world.approvals, waits: world.waits } as TestResult<Output>;
}
