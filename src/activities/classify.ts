/** Which failure is this? Decided by the signs of an error and its causes. */
import { ToolError } from '../agent/errors';
import { retryAfterMs } from '../agent/retry';
import { MAX_BYTES, type ToolErrorKind } from '../protocol';
import { clipBytes } from '../text';
import { chainOf } from './error-chain';
import { isOfFile, statedSign, suggestedSign } from './error-signs';
import { errorText } from './error-text';

export interface Classified {
  kind: ToolErrorKind;
  message: string;
  hint?: string;
  retryAfterMs?: number;
  /** The request may have been acted on. */
  uncertain: boolean;
  /** The service or the tool said no, or the request never left. An error can be neither this nor uncertain. */
  refused: boolean;
}

export function classify(error: unknown): Classified {
  const chain = chainOf(error);
  // A type says less than the code of its cause: an APIConnectionError may never have connected.
  const deepest = chain.findLastIndex(statedSign);
  const signs = chain.flatMap((link, index) => (index <= deepest ? statedSign(link) : suggestedSign(link)) ?? []);
  const first = signs.find((sign) => sign !== 'garbled') ?? 'failed';
  const uncertain = signs.some((sign) => sign === 'timeout' || sign === 'dropped' || sign === 'garbled');
  const own = chain.find((link) => link instanceof ToolError);
  const waits = chain.map(({ headers, response }) => retryAfterMs(headers ?? response?.headers));
  return {
    kind: first === 'dropped' ? 'transient' : first,
    message: errorText(error),
    hint: own?.hint && clipBytes(String(own.hint), MAX_BYTES.error / 4, ''),
    retryAfterMs: own?.retryAfterMs ?? waits.find((wait) => wait !== undefined),
    uncertain,
    refused: !uncertain && signs.length > 0 && (own !== undefined || !chain.some(isOfFile)),
  };
}

/** Whether the same request may work later, as it may after a refused connection, a 503, a 429 or a timeout. */
export const isPassing = (error: unknown): boolean =>
  ['transient', 'rate_limited', 'timeout'].includes(classify(error).kind);
