import type { ModelEvent, RunEvent, TextEvent } from '../../client';
import { say, sayPart } from './terminal';

export interface TextWriter {
  write(text: string): void;
  /** The reply is over. */
  end?(): void;
}

/** Writes a model's text as it arrives, and each part of it once. */
export class LiveText {
  private written = '';
  /** The last reply that was shown. */
  shown?: string;

  constructor(private readonly writer: TextWriter = { write: sayPart }) {}

  take(event: RunEvent): void {
    if (event.type === 'text') this.stream(event);
    else if (event.type === 'model') this.finish(event);
    else if (event.type === 'retry' || event.type === 'model_failure') this.discard();
  }

  private stream({ offset, text }: TextEvent): void {
    // Text after a gap in the stream is not shown now. It is shown when the whole reply arrives.
    if (offset > this.written.length) return;
    const unwritten = text.slice(this.written.length - offset);
    this.writer.write(unwritten);
    this.written += unwritten;
  }

  /** An answer that was not streamed is left to be printed as the result. */
  private finish({ text, calls }: ModelEvent): void {
    if (!text.startsWith(this.written)) this.discard();
    this.shown = this.written || calls.length > 0 ? text : undefined;
    if (this.shown?.trim()) this.writer.write(text.slice(this.written.length));
    this.writer.end?.();
    this.written = '';
  }

  private discard(): void {
    this.writer.end?.();
    if (this.written) say('(that reply broke off and is discarded)', 'dim');
    this.written = '';
  }
}
