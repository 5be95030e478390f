/** Makes the requests of one execution again from its entries. It is pure, as `EventReader` is. */
import { withRecordedNotices } from '../../files/messages';
import {
  filesField,
  type Earlier,
  failuresIn,
  type Message,
  messagesOf,
  type ModelCall,
  type ModelMessage,
  type ModelOutcome,
  type Opened,
  type StoredPrompt,
  taskMessage,
  type ThreadMemory,
  type ToolOutcome,
  type ToolSpec,
  usualWording,
} from '../../protocol';
import type { Entry } from './entries';

/** What a step asked of its model, before middleware. */
export interface StepRequest {
  step: number;
  /** The model that replied. */
  model: string;
  /** Absent for an ordinary step. */
  purpose?: 'last_answer' | 'summary';
  instructions: string;
  tools: ToolSpec[];
  toolChoice?: 'none';
  messages: ModelMessage[];
}

export type MissingRequest = 'no_such_step' | 'no_reply' | 'not_made' | 'not_stored' | 'too_large' | 'expired';

/** A request that begins with a thread's messages, which only the thread's history holds. */
export interface RequestOnThread {
  earlier: Earlier;
  after(messages: Message[]): StepRequest;
}

/** Undefined stands for the usual wording. */
type Wordings = (string | undefined)[];
type Found = StepRequest | RequestOnThread | MissingRequest;
type StoredCall = NonNullable<ModelOutcome['call']>;

export class RequestReader {
  /** The last step that was begun. */
  lastStep = 0;
  /** As of the last model call, without the earlier messages. It has gaps where history holds too little. */
  private transcript: (Message | undefined)[] = [];
  private earlier?: Earlier;
  private task?: Message;
  /** What the run has read of its thread since the last model call. */
  private ofThread: Message[] = [];
  private epoch = 0;
  private gap: MissingRequest = 'not_stored';
  private readonly refs = new Map<string, Message>();
  /** Instructions, tools and lists of failures, by their digests. */
  private readonly parts = new Map<string, unknown>();
  private readonly scheduled = new Map<number, { name: string; input: unknown }>();

  constructor(private readonly step: number) {}

  /** Returns something only for the reply to the step. */
  read(entry: Entry): Found | undefined {
    if (entry.type === 'started') {
      this.transcript = entry.checkpoint?.messages ?? [];
      this.task = taskMessage(entry.input);
      this.earlier = entry.checkpoint?.earlier;
      this.lastStep = entry.checkpoint?.state.step ?? 0;
    } else if (entry.type === 'scheduled') {
      this.scheduled.set(entry.eventId, entry);
      if (entry.name === 'holdfast.model') this.follow(entry.input as ModelCall);
    } else if ('result' in entry) {
      const activity = entry.type === 'local' ? { name: entry.name, input: undefined } : this.scheduled.get(entry.of);
      if (activity?.name === 'holdfast.model') {
        const outcome = entry.result as ModelOutcome;
        if (outcome.call) this.follow(outcome.call);
        return this.replied(outcome.call ?? (activity.input as ModelCall), outcome);
      }
      this.returned(activity?.name, entry.result);
    }
    return undefined;
  }

  private returned(activity: string | undefined, result: unknown): void {
    if (activity === 'holdfast.tool') {
      const outcome = result as ToolOutcome;
      if (outcome.type === 'done' && outcome.ref)
        this.refs.set(outcome.ref, { role: 'tool', content: outcome.content, ...filesField(outcome.files) });
    }
    const taskRef = activity === 'holdfast.open' && (result as Opened).taskRef;
    if (taskRef) this.refs.set(taskRef, this.task!);
    if (activity === 'holdfast.readThread') this.ofThread = (result as ThreadMemory).messages;
  }

  private follow({ step, pieces, transcript: delta }: StoredCall): void {
    const { epoch, tail, earlier } = delta;
    const length = delta.length - (earlier?.length ?? 0);
    // A run that is retried may read its thread too, but goes on from its own messages.
    if (this.earlier && !earlier)
      this.transcript = [...this.ofThread.slice(0, this.earlier.length), ...this.transcript];
    else if (!earlier && this.transcript.length === 0) this.transcript = this.ofThread;
    this.ofThread = [];
    this.earlier = earlier;
    const before = this.transcript;
    const resolve = (message: Message | string) => (typeof message === 'string' ? this.refs.get(message) : message);
    const range = ([from, to]: [number, number]) => Array.from({ length: to - from }, (_, at) => before[from + at]);
    if (Array.isArray(pieces))
      this.transcript = pieces.flatMap((piece) => (Array.isArray(piece) ? range(piece) : [resolve(piece)]));
    else if (epoch !== this.epoch) this.transcript = [];
    if (pieces === 'too_large') this.gap = pieces;
    for (const [index, message] of tail.entries()) this.transcript[length - tail.length + index] = resolve(message);
    this.epoch = epoch;
    this.lastStep = step;
  }

  private replied(call: StoredCall, outcome: ModelOutcome): Found | undefined {
    const { model, message, ref, prompt, usage } = outcome;
    if (ref) this.refs.set(ref, message);
    if (typeof prompt === 'object') this.keep(prompt, call);
    if (call.step !== this.step) return undefined;
    if (typeof prompt !== 'object') return prompt ?? (usage ? 'not_stored' : 'not_made');

    const { digests, toolChoice, closing, marksNotices, leftOut } = prompt;
    const { earlier, length } = call.transcript;
    const own = Array.from({ length: length - (earlier?.length ?? 0) }, (_, index) => this.transcript[index]);
    if (!own.every((each) => each !== undefined)) return this.gap;
    const after = (messages: Message[]): StepRequest => {
      const transcript = [...messages, ...own];
      const stored = this.parts.get(digests.failures) as Wordings;
      const failures = failuresIn(transcript).map((failure, index) => stored[index] ?? usualWording(failure));
      return {
        step: call.step,
        model,
        ...(call.purpose && { purpose: call.purpose }),
        instructions: this.parts.get(digests.instructions) as string,
        tools: this.parts.get(digests.tools) as ToolSpec[],
        ...(toolChoice && { toolChoice }),
        messages: withRecordedNotices(messagesOf(transcript, { failures, closing, marksNotices }, call), leftOut),
      };
    };
    return earlier ? { earlier, after } : after([]);
  }

  private keep(prompt: StoredPrompt, call: StoredCall): void {
    const { digests, instructions, tools, failures = [], keepsFailures, usualFailures = 0 } = prompt;
    if (instructions !== undefined) this.parts.set(digests.instructions, instructions);
    if (tools) this.parts.set(digests.tools, tools);
    const before = keepsFailures
      ? (this.parts.get(call.stored!.failures!) as Wordings)
      : Array.from({ length: usualFailures }, () => undefined);
    this.parts.set(digests.failures, [...before, ...failures]);
  }
}
