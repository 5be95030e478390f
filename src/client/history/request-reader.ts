/** Makes the requests of one execution again from its entries. It is pure, as `EventReader` is. */
import {
  filesField,
  type Message,
  messagesOf,
  type ModelCall,
  type ModelMessage,
  type ModelOutcome,
  type StoredPrompt,
  type ThreadMemory,
  type ToolOutcome,
  type ToolSpec,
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

export class RequestReader {
  /** The last step that was begun. */
  lastStep = 0;
  /** As of the last model call. It has gaps where history holds too little. */
  private transcript: (Message | undefined)[] = [];
  private epoch = 0;
  private gap: MissingRequest = 'not_stored';
  private readonly refs = new Map<string, Message>();
  /** Instructions, tools and lists of failures, by their digests. */
  private readonly parts = new Map<string, unknown>();
  private readonly scheduled = new Map<number, { name: string; input: unknown }>();

  constructor(private readonly step: number) {}

  /** Returns something only for the reply to the step. */
  read(entry: Entry): StepRequest | MissingRequest | undefined {
    if (entry.type === 'started') {
      this.transcript = entry.checkpoint?.messages ?? [];
      this.lastStep = entry.checkpoint?.state.step ?? 0;
    } else if (entry.type === 'scheduled') {
      this.scheduled.set(entry.eventId, entry);
      if (entry.name === 'holdfast.model') this.follow(entry.input as ModelCall);
    } else if ('result' in entry) {
      const activity = entry.type === 'local' ? { name: entry.name, input: undefined } : this.scheduled.get(entry.of);
      if (activity?.name === 'holdfast.model')
        return this.replied(activity.input as ModelCall, entry.result as ModelOutcome);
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
    // A run that is retried reads its thread too, but goes on from its own messages.
    if (activity === 'holdfast.readThread' && this.transcript.length === 0)
      this.transcript = (result as ThreadMemory).messages;
  }

  private follow({ step, pieces, transcript: { epoch, length, tail } }: ModelCall): void {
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

  private replied(call: ModelCall, outcome: ModelOutcome): StepRequest | MissingRequest | undefined {
    const { model, message, ref, prompt, usage } = outcome;
    if (ref) this.refs.set(ref, message);
    if (typeof prompt === 'object') this.keep(prompt, call);
    if (call.step !== this.step) return undefined;
    if (typeof prompt !== 'object') return prompt ?? (usage ? 'not_stored' : 'not_made');

    const { digests, toolChoice, closing } = prompt;
    const transcript = Array.from({ length: call.transcript.length }, (_, index) => this.transcript[index]);
    if (!transcript.every((each) => each !== undefined)) return this.gap;
    const failures = this.parts.get(digests.failures) as string[];
    return {
      step: call.step,
      model,
      ...(call.purpose && { purpose: call.purpose }),
      instructions: this.parts.get(digests.instructions) as string,
      tools: this.parts.get(digests.tools) as ToolSpec[],
      ...(toolChoice && { toolChoice }),
      messages: messagesOf(transcript, { failures, closing }, call),
    };
  }

  private keep({ digests, instructions, tools, failures = [], keepsFailures }: StoredPrompt, call: ModelCall): void {
    if (instructions !== undefined) this.parts.set(digests.instructions, instructions);
    if (tools) this.parts.set(digests.tools, tools);
    const kept = keepsFailures ? (this.parts.get(call.stored!.failures!) as string[]) : [];
    this.parts.set(digests.failures, [...kept, ...failures]);
  }
}
