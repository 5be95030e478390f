/** Which failure is this? Decided by the signs of an error and its causes. */
import { ToolError } from '../agent/errors';
import { retryAfterMs } from '../agent/retry';
import { MAX_BYTES, type ToolErrorKind } from '../protocol';
import { clipBytes } from '../text';
import { isOfFile, type Link, statedSign, statusOf, suggestedSign } from './error-signs';
import { resultText } from './tool/result';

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

/** mssql, Sequelize and TypeORM each have their own word for `cause`. */
type Wrapper = Partial<Record<'cause' | 'originalError' | 'original' | 'driverError', unknown>> & {
  errors?: unknown[];
};

function chainOf(error: unknown): Link[] {
  const chain: Link[] = [];
  for (let link = error; typeof link === 'object' && link && !chain.includes(link) && chain.length < 10;) {
    chain.push(link);
    const { cause, originalError, original, driverError, errors } = link as Wrapper;
    link = cause ?? originalError ?? original ?? driverError ?? errors?.[0];
  }
  return chain;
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

/** The messages of an error and its causes, with no stack trace. A ToolError's own message is all that is meant. */
export function errorText(error: unknown, maxBytes: number = MAX_BYTES.error): string {
  const links = error instanceof ToolError ? [error] : chainOf(error);
  const parts = links.map((link) => {
    const status = statusOf(link);
    return typeof link.message === 'string' ? link.message : status ? `HTTP ${status}` : '';
  });
  const fresh = parts.filter((part, index) => part && !parts.slice(0, index).some((outer) => outer.includes(part)));
  const text = fresh.join(': ') || (error instanceof Error ? error.name : resultText(error));
  const withoutStack = text.slice(0, maxBytes * 4).replace(/\n[ \t]+at .*(:\d+\)?|\))(?=\r?\n|$)/g, '');
  return clipBytes(withoutStack, maxBytes, '[The message was cut.]').toWellFormed();
}

/** The first line of an error's stack that is in no package, as `agents.ts:12`. A ToolError is no bug, and has none. */
export function placeOf(error: unknown): string | undefined {
  if (error instanceof ToolError) return undefined;
  const frames = String((error as Error | undefined)?.stack).split('\n');
  const own = frames.find((frame) => /^ +at .*:\d+:\d+/.test(frame) && !/node:|node_modules/.test(frame));
  return own?.slice(-200).match(/([^/\\]+:\d+):\d+\)?$/)?.[1];
}
