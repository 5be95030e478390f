import type { Middleware, MiddlewareModelRequest } from '../../agent/middleware';
import type { Attempt } from '../attempt';
import { errorText } from '../classify';
import { MiddlewareError } from '../middleware';

/** How much of a streamed text one heartbeat carries. */
const STREAM_WINDOW = 16_000;
/** Filters read the whole text each time. Waiting until it has grown by this share keeps their work linear. */
const MIN_GROWTH = 0.001;

/** What one attempt shows of a reply while the model writes it. */
export class LiveText {
  /** A filter's crash. Nothing is shown after it. */
  failure?: MiddlewareError;
  private shown = '';
  private readonly filters: Middleware[];

  constructor(
    middleware: Middleware[],
    private readonly step: number,
    private readonly attempt: Attempt,
  ) {
    // As with a reply, the innermost has it first.
    this.filters = middleware.filter(({ filterLiveText }) => filterLiveText).reverse();
  }

  /** Takes the pieces of one request's reply. */
  listener(request: MiddlewareModelRequest): (delta: string) => void {
    let text = '';
    let filteredLength = 0;
    return (delta) => {
      text += delta;
      if (this.filters.length > 0 && text.length < filteredLength * (1 + MIN_GROWTH)) return;
      filteredLength = text.length;
      if (!this.failure) this.show(this.filtered(text, request));
    };
  }

  private filtered(text: string, request: MiddlewareModelRequest): string {
    for (const middleware of this.filters) {
      try {
        text = middleware.filterLiveText!(text, request);
        if (typeof text !== 'string') throw new TypeError('filterLiveText must return text, and cannot be async.');
      } catch (cause) {
        this.failure = new MiddlewareError(`Middleware "${middleware.name}" failed: ${errorText(cause)}`, { cause });
        return '';
      }
    }
    return text;
  }

  /** What was shown cannot be taken back, so only a text that goes on from it is shown. */
  private show(text: string): void {
    if (text.length <= this.shown.length || text.slice(0, this.shown.length) !== this.shown) return;
    this.shown = text;
    const offset = Math.max(0, text.length - STREAM_WINDOW);
    this.attempt.progress({ step: this.step, attempt: this.attempt.number, offset, text: text.slice(offset) });
  }
}
