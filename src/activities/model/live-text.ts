import type { Middleware, MiddlewareModelRequest } from '../../agent/middleware';
import type { Attempt } from '../attempt';
import { errorText } from '../error-text';
import { MiddlewareError } from '../middleware';

/** A check reads the whole text. Waiting until that has grown by this share keeps the work of all checks linear. */
const MIN_GROWTH = 0.001;

/** The lists of middleware, one for each agent, about which the log has said that they show no live text. */
const explained = new WeakSet<Middleware[]>();

/** What one attempt shows of a reply while the model writes it. */
export class LiveText {
  /** A filter's crash. Nothing is shown after it. */
  failure?: MiddlewareError;
  private shown = '';
  private readonly filters: Middleware[];

  constructor(
    private readonly middleware: Middleware[],
    private readonly step: number,
    private readonly attempt: Attempt,
  ) {
    // As with a reply, the innermost has it first.
    this.filters = middleware.filter(({ filterLiveText }) => filterLiveText).reverse();
  }

  /** Takes the pieces of one request's reply. */
  listener(request: MiddlewareModelRequest): (delta: string) => void {
    // `wrapModelCall` may be there to redact the reply, which it gets only after the live text has left.
    const wrapper = this.middleware.find(({ wrapModelCall }) => wrapModelCall);
    if (wrapper && this.filters.length === 0) return () => this.explainOnce(wrapper);
    let text = '';
    let checkedLength = 0;
    return (delta) => {
      // Usually these are the very same string, so nothing is read.
      const needsNoCheck = this.filters.length === 0 && text === this.shown;
      text += delta;
      if (needsNoCheck) return delta ? this.show(text) : undefined;
      if (this.failure || text.length < checkedLength * (1 + MIN_GROWTH)) return;
      checkedLength = text.length;
      const filtered = this.filtered(text, request);
      // What was shown cannot be taken back, so only a text that goes on from it is shown.
      if (filtered.length > this.shown.length && filtered.slice(0, this.shown.length) === this.shown)
        this.show(filtered);
    };
  }

  private explainOnce({ name }: Middleware): void {
    if (explained.has(this.middleware)) return;
    explained.add(this.middleware);
    this.attempt.log.warn(
      `Live text is off, because middleware "${name}" has wrapModelCall and may redact replies. To turn it on, ` +
        'give the middleware a filterLiveText that hides the same, or `filterLiveText: (text) => text` if it hides nothing.',
    );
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

  private show(text: string): void {
    this.shown = text;
    this.attempt.progress({ step: this.step, attempt: this.attempt.number, offset: 0, text });
  }
}
