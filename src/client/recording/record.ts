/** Reads a run's recording from its history, with no worker. */
import { runInput } from '../../agent/run-options';
import { readFile } from '../../files/store';
import {
  addUsage,
  type FileRef,
  type Message,
  NO_USAGE,
  type RunEnding,
  type Usage,
  usageOfCall,
} from '../../protocol';
import type { RecordedEnding, RecordedFile, RecordedMessage, RecordedStep, Recording } from '../../rehearsal/recording';
import type { Entry } from '../history/entries';
import { EventReader } from '../history/event-reader';
import { readHistory } from '../history/read';
import { type Execution, ignoreGone, isLostBlob, type Server } from '../transport/server';
import { EarlierReader } from './earlier-reader';
import { markAnswers, StepReader } from './step-reader';

type Start = Extract<Entry, { type: 'started' }>;

const GAPS = {
  open: 'The run is still open.',
  terminated: 'The run was terminated.',
  reset: 'The run was reset, and what it did after the point of the reset is left out.',
  undone: 'A person undid some of its calls while it ran, and what the model was told of that is left out.',
  expired: "A part of the run's history was deleted, or has passed the namespace's retention.",
};

const recordedOptions = runInput.pick({ limits: true, onLimit: true, allowTools: true, autoApprove: true });

export async function recordingOf(server: Server, id: string): Promise<Recording> {
  const recording = await new Recorder(server, id).record((await server.describe({ id })).executionId);
  // The round trip drops undefined fields, so that a recording equals its JSON.
  return JSON.parse(JSON.stringify(recording)) as Recording;
}

/** Records one run or sub-agent, across its executions. */
class Recorder {
  private readonly gaps = new Set<string>();
  private readonly unreadFiles: { refs: FileRef[]; into: RecordedFile[] }[] = [];
  private readonly steps = new StepReader((files) => this.filesOf(files));
  private readonly earlier = new EarlierReader();
  private readonly executions = new Set<string>();
  private first?: Start;
  private last?: Start;
  private ending?: RunEnding;
  private retries = 0;

  constructor(
    private readonly server: Server,
    private readonly id: string,
  ) {}

  /** `executionId` can be any of the run's executions. */
  async record(executionId: string): Promise<Recording> {
    await this.read(executionId).catch((error: unknown) => {
      if (!this.first) throw error;
      this.noteLoss(error);
    });
    const { at, input, context, checkpoint } = this.first!;
    const { steps, before } = this.steps;
    const { ending } = this;
    this.steps.dropModelCall();
    steps.forEach(markAnswers);
    if (!ending && this.gaps.size === 0) this.gaps.add(GAPS.open);
    if (ending && 'code' in ending && ending.code === 'terminated') this.gaps.add(GAPS.terminated);

    const files = this.filesOf(input.files);
    const earlier = input.thread === undefined || checkpoint ? [] : await this.earlierMessages();
    await this.readFiles();
    return {
      version: 1,
      runId: this.id,
      agent: input.agent,
      startedAt: at,
      incomplete: [...this.gaps].join(' ') || undefined,
      input: input.input,
      files,
      context,
      labels: input.labels,
      thread: input.thread,
      // A worker has refused a run whose options are invalid, and its ending says so.
      options: recordedOptions.safeParse(this.last!.options).data ?? {},
      earlier: unlessEmpty(earlier),
      before: unlessEmpty(before),
      steps: steps.map((step) => ({ ...step, then: unlessEmpty(step.then) })),
      retries: this.retries || undefined,
      ending: ending && endingOf(ending),
      usage: ending?.usage ?? usageOf(steps),
    };
  }

  /** Reads the executions before this one, then this one, and then those that continue it. */
  private async read(executionId: string): Promise<void> {
    if (this.executions.has(executionId)) return;
    this.executions.add(executionId);
    const reader = new EventReader(this.id);
    for await (const entry of readHistory(this.server, { id: this.id, executionId }, {})) {
      if (entry.type === 'started') {
        if (entry.previous) await this.read(entry.previous).catch((error: unknown) => this.noteLoss(error));
        this.first ??= entry;
        this.last = entry;
        // An undo after the end is a person's act, and changes neither the run's steps nor its ending.
        if (entry.isUndo) return;
        if (entry.retryOf) this.retries++;
        this.ending = undefined;
      }
      const events = reader.read(entry);
      this.steps.read(entry, events);
      this.earlier.read(entry);
      for (const event of events) {
        if (event.type === 'end') this.ending = event.ending;
        if (event.type === 'undo_requested' && event.whileOpen) this.gaps.add(GAPS.undone);
      }
      if (entry.type === 'reset') this.gaps.add(GAPS.reset);
      if (entry.type === 'child') await this.readSubAgent(entry);
      if (entry.type === 'continued') await this.read(entry.executionId);
    }
  }

  private async readSubAgent({ id, executionId }: Required<Execution>): Promise<void> {
    const subAgent = await new Recorder(this.server, id)
      .record(executionId)
      .catch((error: unknown) => this.noteLoss(error));
    // A sub-agent's id is the run's, a slash and the call's.
    const call = this.steps.callWithId(id.slice(this.id.length + 1));
    if (call && subAgent) call.subAgent = subAgent;
    if (subAgent?.incomplete && subAgent.incomplete !== GAPS.open)
      this.gaps.add(`Its sub-agent ${id} is incomplete. ${subAgent.incomplete}`);
    else if (subAgent?.incomplete) this.gaps.add(GAPS.open);
  }

  private async earlierMessages(): Promise<RecordedMessage[]> {
    const { messages, gap } = await this.earlier.result(this.server);
    if (gap) this.gaps.add(gap);
    return messages.map((message) => this.messageOf(message));
  }

  private messageOf(message: Message): RecordedMessage {
    if (message.role !== 'assistant') return { ...message, files: this.filesOf(message.files) };
    const { native, ...rest } = message;
    return rest;
  }

  /** `readFiles` fills the list. */
  private filesOf(refs: FileRef[] | undefined): RecordedFile[] | undefined {
    if (!refs?.length) return undefined;
    const into: RecordedFile[] = [];
    this.unreadFiles.push({ refs, into });
    return into;
  }

  private async readFiles(): Promise<void> {
    for (const { refs, into } of this.unreadFiles) {
      for (const ref of refs) {
        const bytes = await readFile(ref, this.server.blobs).catch((error: unknown) => this.noteLoss(error));
        const { blob, ...file } = ref;
        if (bytes) into.push({ ...file, data: bytes.toString('base64') });
      }
    }
  }

  /** What is lost for good is a gap. Any other error, such as a store that is down or not set, is thrown again. */
  private noteLoss(error: unknown): undefined {
    ignoreGone(error);
    this.gaps.add(isLostBlob(error) ? error.message : GAPS.expired);
    return undefined;
  }
}

const unlessEmpty = <Item>(items?: Item[]): Item[] | undefined => (items?.length ? items : undefined);

const endingOf = (ending: RunEnding): RecordedEnding =>
  'code' in ending
    ? { status: ending.status, code: ending.code, message: ending.message, reason: ending.reason }
    : { status: ending.status, reason: ending.reason, output: ending.output };

/** For a run that has no ending to state it. */
function usageOf(steps: RecordedStep[]): Usage {
  const calls = steps.flatMap((step) => step.calls);
  const toolCalls = calls.filter(({ outcome }) => outcome !== 'not_run' && outcome !== 'open').length;
  const ofModel = steps.flatMap(({ usage }) => (usage ? usageOfCall(usage) : []));
  const ofSubAgents = calls.flatMap(({ subAgent }) => subAgent?.usage ?? []);
  return [...ofModel, ...ofSubAgents].reduce(addUsage, { ...NO_USAGE, toolCalls });
}
