import {
  type Cut,
  type Earlier,
  type Facts,
  factsField,
  type Failure,
  type Message,
  type ModelCall,
  type PromptDigests,
  type TranscriptDelta,
  type TranscriptPage,
  withMark,
} from '../../protocol';
import { jsonBytes } from '../../text';
import { sizeOf, weightOf } from '../policy/files';
import type { Rules } from '../rules';
import { Pieces } from './pieces';

/** The worker reads a larger tail with a query. */
const MAX_TAIL_BYTES = 32_000;
const PAGE_BYTES = 500_000;

/** As many of the first messages as one query gives. */
export function pageOf(messages: Message[]): Message[] {
  let bytes = 0;
  const end = messages.findIndex((message, index) => (bytes += jsonBytes(message)) >= PAGE_BYTES && index > 0);
  return end < 0 ? messages : messages.slice(0, end);
}

/** The conversation, and how much of it the workers have been sent. */
export class Transcript {
  /** With the earlier messages. */
  bytes: number;
  /** The thread's messages, which come before `messages`. The run takes them in only to change them. */
  earlier?: Earlier;
  /** Names the last prompt that this execution's history holds. */
  storedPrompt: Partial<PromptDigests> = {};
  private epoch = 0;
  private readonly pieces = new Pieces();
  private tail: TranscriptDelta['tail'];

  constructor(
    public messages: Message[],
    /** How many of the first messages are the thread's, and unchanged. */
    public fromThread = 0,
    /** Those that wait for the last result of a reply. */
    readonly notices: string[] = [],
    /** The run's, which it learns only when it opens. */
    private readonly rules: () => Pick<Rules, 'marksNotices' | 'untrusted'> = () => ({}),
  ) {
    this.bytes = sizeOf(messages);
    this.tail = [...messages];
    this.pieces.startFrom(messages);
  }

  startWithThread(messages: Message[]): void {
    for (const message of messages) this.add(message);
    this.fromThread = messages.length;
    this.pieces.startFrom(this.messages);
  }

  startAfter(earlier: Earlier): void {
    this.earlier = earlier;
    this.bytes += earlier.bytes;
  }

  /** Goes on from the first of the thread's messages alone. It is for a run that has made no request yet. */
  keepEarlier(kept: Cut['kept']): void {
    if (!this.earlier) return;
    const { thread, bytes, digest: cutFrom } = this.earlier;
    this.bytes += kept.bytes - bytes;
    this.earlier = kept.length > 0 ? { thread, ...kept, cutFrom } : undefined;
  }

  /** `messages` are those that `earlier` names. */
  takeIn(messages: Message[]): void {
    const all = [...messages, ...this.messages];
    this.pieces.prepend(messages.length, all);
    this.messages = all;
    this.fromThread += messages.length;
    this.earlier = undefined;
  }

  /** `ref` is the name under which a worker has kept this very message. */
  append(given: Message, ref?: string): void {
    const message = withMark(given, this.rules().untrusted);
    this.add(message, message === given ? ref : undefined);
  }

  private add(message: Message, ref?: string): void {
    this.messages.push(message);
    this.bytes += weightOf(message);
    this.tail.push(ref ?? message);
    if (ref) this.pieces.name(message, ref);
    if (this.notices.length > 0 && !this.awaitsResults) this.tell(this.notices.splice(0).join('\n'));
  }

  /** Whether a call of the last reply has no result yet. */
  get awaitsResults(): boolean {
    const index = this.messages.findLastIndex(({ role }) => role !== 'tool');
    const reply = this.messages[index];
    return reply?.role === 'assistant' && (reply.calls?.length ?? 0) > this.messages.length - 1 - index;
  }

  /** Tells the model of a fact that is no call's result, such as an undo. Nothing comes between a call and its result. */
  tell(content: string): void {
    if (this.awaitsResults) this.notices.push(content);
    else this.append({ role: 'user', content, ...(this.rules().marksNotices && { notice: true, lasts: true }) });
  }

  /** Tells the model of a failure. The worker words it. */
  appendFailure(role: 'user' | 'tool', { message, ...error }: Failure, facts?: Facts): void {
    this.append({ role, content: message, error, ...factsField(facts) });
  }

  /** Removes a user's message that came after the last reply. It is for a run that makes no further request. */
  takeBack(content: string): void {
    const index = this.messages.findLastIndex(
      (each) => each.role !== 'user' || each.task || (!each.notice && each.content === content),
    );
    const message = this.messages[index];
    if (message?.role !== 'user' || message.task) return;
    this.messages = this.messages.toSpliced(index, 1);
    this.bytes -= weightOf(message);
  }

  rewrite(messages: Message[]): void {
    this.messages = messages;
    this.bytes = sizeOf(messages);
    this.tail = [];
    this.fromThread = 0;
    this.epoch++;
  }

  /** What a model call needs in order to see the first `length` messages. */
  takeDelta(length = this.messages.length): Pick<ModelCall, 'transcript' | 'pieces'> {
    const tail = this.tail;
    this.tail = [];
    const fits = length === this.messages.length && jsonBytes(tail) <= MAX_TAIL_BYTES;
    const pieces = fits && this.pieces.hasOnlyGrown(this.messages) ? undefined : this.pieces.of(this.messages);
    this.pieces.startFrom(this.messages);
    const { epoch, earlier } = this;
    return { transcript: { epoch, length: (earlier?.length ?? 0) + length, tail: fits ? tail : [], earlier }, pieces };
  }

  /** Empty when the epoch is over, and for earlier messages. */
  page({ epoch, from, to }: TranscriptPage & { epoch?: number }): Message[] {
    const start = this.earlier?.length ?? 0;
    return epoch === this.epoch && from >= start ? pageOf(this.messages.slice(from - start, to - start)) : [];
  }
}
