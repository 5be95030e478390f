/** Which failure is this, and does it prove that nothing happened? Decided by an error and its causes. */
import { ToolError } from '../agent/errors';
import { retryAfterMs } from '../agent/retry';
import { MAX_BYTES, type ToolErrorKind } from '../protocol';
import { scrub } from '../secrets';
import { clipBytes } from '../text';
import { chainOf } from './error-chain';
import { type Link, type Sign, statedSign, suggestedSign } from './error-signs';
import { errorText } from './error-text';
import { followsAnotherRequest, isRefusal } from './refusals';
import type { SentRequests } from './tool/sent-requests';

export interface Classified {
  kind: ToolErrorKind;
  message: string;
  hint?: string;
  retryAfterMs?: number;
}

/** What an error shows of a side effect. Only `refused` proves that nothing happened. */
export type Evidence = 'refused' | 'no_answer' | 'not_the_only_request' | 'other_traffic' | 'none';

export function classify(error: unknown): Classified {
  const chain = chainOf(error);
  const first = signsOf(chain).find((sign) => sign !== 'garbled') ?? 'failed';
  const own = chain.find((link) => link instanceof ToolError);
  const waits = chain.map(({ headers, response }) => retryAfterMs(headers ?? response?.headers));
  return {
    kind: first === 'dropped' ? 'transient' : first,
    message: errorText(error),
    hint: own?.hint && clipBytes(scrub(String(own.hint)), MAX_BYTES.error / 4, ''),
    retryAfterMs: own?.retryAfterMs ?? waits.find((wait) => wait !== undefined),
  };
}

/** `sent` is what was seen of the call's requests. */
export function evidenceOf(error: unknown, sent?: SentRequests): Evidence {
  const chain = chainOf(error);
  // A chain follows only the first error of an AggregateError.
  const others = chain.flatMap(({ errors }) => (Array.isArray(errors) ? errors.slice(1).map(chainOf) : []));
  const chains = [chain, ...others];
  if (chains.flatMap(signsOf).some((sign) => sign === 'timeout' || sign === 'dropped' || sign === 'garbled'))
    return 'no_answer';
  if (sent?.hasTriedAgain || chains.flat().some(followsAnotherRequest)) return 'not_the_only_request';
  // The tool's author knows what else the tool has sent.
  if (error instanceof ToolError) return 'refused';
  const saysNo = (link: Link) => link instanceof ToolError || isRefusal(link);
  // The `errors` of an API's own refusal are its reasons, not further failures.
  const isEveryBranchRefused =
    !chain.some((link) => link instanceof AggregateError) || others.every((each) => each.some(saysNo));
  if (!chain.some(saysNo) || !isEveryBranchRefused) return 'none';
  if (sent?.mayHaveActed) return 'not_the_only_request';
  return sent?.hasOtherTraffic ? 'other_traffic' : 'refused';
}

function signsOf(chain: Link[]): Sign[] {
  // A type says less than the code of its cause: an APIConnectionError may never have connected.
  const deepest = chain.findLastIndex(statedSign);
  return chain.flatMap((link, index) => (index <= deepest ? statedSign(link) : suggestedSign(link)) ?? []);
}

/** Whether the same request may work later, as it may after a refused connection, a 503, a 429 or a timeout. */
export const isPassing = (error: unknown): boolean =>
  ['transient', 'rate_limited', 'timeout'].includes(classify(error).kind);
