/** The text parts of a stream, sent while the model writes them. */

export type Chunk = { type: string } & Record<string, unknown>;

const id = 'text';
const delta = (text: string): Chunk[] => (text ? [{ type: 'text-delta', id, delta: text }] : []);

/**
 * AI SDK 6 cannot take a part back, and fails on the chunk that does so in 7. No request says which of them sent it. So
 * the part is ended with a notice and a mark, and `HoldfastChatTransport` turns the mark into that chunk where it can.
 */
const WITHDRAWAL: Chunk[] = [
  ...delta(' [This text was withdrawn.]'),
  { type: 'text-end', id, providerMetadata: { holdfast: { withdrawn: true } } },
];

export class LiveText {
  /** The text of the part that is open. */
  private shown = '';
  /** A draft begins its step before the model's reply says that there is one. */
  private isStepEarly = false;

  /** `text` is all that the attempt in flight has written. If it is empty, what was shown is withdrawn. */
  draft(text: string): Chunk[] {
    if (!text || this.isStepEarly) return this.show(text);
    this.isStepEarly = true;
    return [{ type: 'start-step' }, ...this.show(text)];
  }

  step(): Chunk[] {
    const chunks = this.isStepEarly ? [] : [{ type: 'start-step' }];
    this.isStepEarly = false;
    return chunks;
  }

  whole(text: string): Chunk[] {
    const rest = this.show(text);
    this.shown = '';
    return [...rest, { type: 'text-end', id }];
  }

  private show(text: string): Chunk[] {
    const before = this.shown;
    this.shown = text;
    if (before && text.startsWith(before)) return delta(text.slice(before.length));
    return [...(before ? WITHDRAWAL : []), ...(text ? [{ type: 'text-start', id }, ...delta(text)] : [])];
  }
}
