import { z } from 'zod';
import type { Backoff, Duration } from '../protocol';
import { options, timeout } from './definition';

export interface RetryOptions {
  /** Counts the first attempt. */
  attempts?: number;
  /** Doubles after each attempt. */
  initialDelay?: Duration;
  /** Also caps a Retry-After. */
  maxDelay?: Duration;
}

export const retryOptions = options({
  attempts: z.int().min(1).max(100).optional(),
  initialDelay: timeout.optional(),
  maxDelay: timeout.optional(),
});

export function toBackoff(defaults: Backoff, retry: z.output<typeof retryOptions> = {}): Backoff {
  const maxMs = retry.maxDelay ?? Math.max(defaults.maxMs, retry.initialDelay ?? 0);
  const initialMs = Math.min(retry.initialDelay ?? defaults.initialMs, maxMs);
  return { attempts: retry.attempts ?? defaults.attempts, initialMs, maxMs };
}

/** The wait before the next attempt, or undefined when `attempt` was the last. */
export function nextDelay(backoff: Backoff, attempt: number, retryAfterMs = 0): number | undefined {
  if (attempt >= backoff.attempts) return undefined;
  // Jitter keeps runs that failed together from coming back together.
  const exponential = backoff.initialMs * 2 ** (attempt - 1) * (1 + Math.random() / 5);
  return Math.ceil(Math.min(Math.max(exponential, retryAfterMs), backoff.maxMs));
}

/** Reads Retry-After, as seconds or a date, and `retry-after-ms`, from fetch's Headers or a plain object. */
export function retryAfterMs(headers: unknown): number | undefined {
  if (typeof headers !== 'object' || headers === null) return undefined;
  const entries = Symbol.iterator in headers ? [...(headers as Iterable<[string, unknown]>)] : Object.entries(headers);
  const header = (name: string) => String(entries.find(([key]) => key.toLowerCase() === name)?.[1]).trim();
  const amount = (text: string) => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : NaN);
  const value = header('retry-after');
  // HTTP dates start with a weekday and are all GMT, though the asctime form does not say so.
  const date = /^[a-z]{3}/i.test(value) ? Date.parse(value.replace(/( GMT)?$/, ' GMT')) : NaN;
  return [amount(header('retry-after-ms')), amount(value) * 1000, date - Date.now()].find((wait) => wait >= 0);
}
