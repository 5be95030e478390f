/** Plays today's agent on one recording: the real loop and the real activities, with no side effect. */
import { createActivities } from '../activities';
import { Agents } from '../activities/agents';
import { errorText } from '../activities/error-text';
import type { Agent } from '../agent/agent';
import type { Blobs } from '../blobs';
import { type Message, NO_USAGE } from '../protocol';
import { Faults } from '../testing/faults';
import { memoryBlobs } from '../testing/memory-blobs';
import type { World } from '../testing/memory-host';
import { MemoryShared } from '../testing/shared-state';
import { Case } from './case';
import { defuse } from './defuse';
import { storedFiles } from './files';
import { RehearsalHost } from './host';
import { modelsOf } from './models';
import { withTodaysMarks } from './outside-text';
import type { Played, PlayOptions } from './played';
import type { Recording } from './recording';

export { writesIn } from './script';

/** An error is a result here: the case has `stopped`. */
export async function play(agent: Agent, recording: Recording, options: PlayOptions = {}): Promise<Played> {
  const played = new Case(recording, options);
  let host: RehearsalHost | undefined;
  let usage = NO_USAGE;
  try {
    const { liveReads, recordedReplies } = options;
    const how = { liveReads, recordedReplies, writes: played.writes };
    played.agents = new Agents(defuse(agent, { ...how, modelsOf: (each) => modelsOf(each, played) }));
    const world = await worldOf(played.agents, played.agents.find(agent.name)!, recording);
    const { runId, input, context, labels, earlier } = recording;
    const thread = recording.thread ?? (earlier && 'rehearsal');
    const files = await storedFiles(recording.files, world.blobs);
    const start = { ...recording.options, agent: agent.name, input, context, labels, thread, ...files };
    host = new RehearsalHost(world, runId, start, { played, place: '', recording });
    ({ usage } = (await host.runToEnd()).ending);
  } catch (error) {
    played.stop('error', errorText(error));
  }

  const { effects, acts, approvals, liveReads, spentUsd, doubt } = played;
  const { unmatched } = played.script;
  const differs = unmatched.length > 0 || host?.ending?.status !== recording.ending?.status;
  if (doubt && differs) played.stop(doubt.because, doubt.message);
  if (recording.incomplete ?? !recording.ending)
    played.stop('recording_ended', recording.incomplete ?? 'The recorded run had not ended.');
  const end = played.stopped ? { stopped: played.stopped } : { ending: host!.ending };
  return { effects, acts, unmatched, approvals, liveReads, steps: host?.steps ?? [], ...end, usage, spentUsd };
}

async function worldOf(agents: Agents, agent: Agent, { earlier = [] }: Recording): Promise<World> {
  const real = createActivities(agents);
  const blobs = memoryBlobs();
  return {
    // It lacks those that call a hook, reconcile or restore a file.
    activities: {
      'holdfast.open': real['holdfast.open'],
      'holdfast.model': real['holdfast.model'],
      'holdfast.tool': real['holdfast.tool'],
      'holdfast.checkEdit': real['holdfast.checkEdit'],
      'holdfast.checkEvent': real['holdfast.checkEvent'],
      'holdfast.note': real['holdfast.note'],
    },
    shared: new MemoryShared(),
    faults: new Faults([]),
    blobs,
    messages: withTodaysMarks(agent, await Promise.all(earlier.map((message) => storedMessage(message, blobs)))),
    ...{ decisions: [], answers: [], approvals: [], waits: [], skippedMs: 0 },
  };
}

async function storedMessage(message: NonNullable<Recording['earlier']>[number], blobs: Blobs): Promise<Message> {
  if (message.role === 'assistant') return message;
  const { files, ...rest } = message;
  return { ...rest, ...(await storedFiles(files, blobs)) };
}
