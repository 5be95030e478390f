import { MAX_BYTES, type Message, type ModelCall, type TranscriptPiece } from '../../protocol';
import { jsonBytes } from '../../text';

/** Describes a transcript by what history holds already, so that a reader needs no worker. It decides no command. */
export class Pieces {
  /** History holds the first `length` of these. Only a rewrite gives the transcript another array. */
  private known = { messages: [] as Message[], length: 0 };
  private readonly refs = new Map<Message, string>();

  startFrom(messages: Message[]): void {
    this.known = { messages, length: messages.length };
    this.refs.clear();
  }

  /** History has come to hold the first `count` of these too, and the others are those that it had. */
  prepend(count: number, messages: Message[]): void {
    this.known = { messages, length: count + this.known.length };
  }

  /** An activity's result holds this message under `ref`. */
  name(message: Message, ref: string): void {
    this.refs.set(message, ref);
  }

  hasOnlyGrown(messages: Message[]): boolean {
    return messages === this.known.messages;
  }

  of(messages: Message[]): ModelCall['pieces'] {
    const known = new Map(this.known.messages.slice(0, this.known.length).map((message, index) => [message, index]));
    const pieces: TranscriptPiece[] = [];
    for (const message of messages) {
      const index = known.get(message);
      const last = pieces.at(-1);
      if (index === undefined) pieces.push(this.refs.get(message) ?? message);
      else if (Array.isArray(last) && last[1] === index) last[1]++;
      else pieces.push([index, index + 1]);
    }
    return jsonBytes(pieces) <= MAX_BYTES.withRequest ? pieces : 'too_large';
  }
}
