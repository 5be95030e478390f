/** What is said of an error: to the model, in history and in logs. */
import { ToolError } from '../agent/errors';
import { MAX_BYTES } from '../protocol';
import { scrub } from '../secrets';
import { clipBytes } from '../text';
import { chainOf } from './error-chain';
import { statusOf } from './error-signs';
import { resultText } from './tool/result';

/**
 * The messages of an error and its causes, with no stack trace and no secret.
 * A ToolError's own message is all that is meant.
 */
export function errorText(error: unknown, maxBytes: number = MAX_BYTES.error): string {
  const links = error instanceof ToolError ? [error] : chainOf(error);
  const parts = links.map((link) => {
    const status = statusOf(link);
    return typeof link.message === 'string' ? link.message : status ? `HTTP ${status}` : '';
  });
  const fresh = parts.filter((part, index) => part && !parts.slice(0, index).some((outer) => outer.includes(part)));
  const text = fresh.join(': ') || (error instanceof Error ? error.name : resultText(error));
  const withoutStack = scrub(text)
    .slice(0, maxBytes * 4)
    .replace(/\n[ \t]+at .*(:\d+\)?|\))(?=\r?\n|$)/g, '');
  return clipBytes(withoutStack, maxBytes, '[The message was cut.]').toWellFormed();
}

/** The first line of an error's stack that is in no package, as `agents.ts:12`. A ToolError is no bug, and has none. */
export function placeOf(error: unknown): string | undefined {
  if (error instanceof ToolError) return undefined;
  const frames = String((error as Error | undefined)?.stack).split('\n');
  const own = frames.find((frame) => /^ +at .*:\d+:\d+/.test(frame) && !/node:|node_modules/.test(frame));
  return own?.slice(-200).match(/([^/\\]+:\d+):\d+\)?$/)?.[1];
}
