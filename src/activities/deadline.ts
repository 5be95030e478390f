import { ToolError } from '../agent/errors';

export interface Deadline {
  readonly signal: AbortSignal;
  shorten(ms: number): void;
}

/**
 * Gives `work` a signal that aborts after `timeoutMs`, and rejects then even if `work` ignores it.
 * `abandonOn` does the same earlier. `interruptOn` only aborts the signal, so the result still counts.
 */
export async function within<Value>(
  timeoutMs: number,
  { abandonOn, interruptOn, name = 'The call' }: { abandonOn?: AbortSignal; interruptOn?: AbortSignal; name?: string },
  work: (deadline: Deadline) => Promise<Value>,
): Promise<Value> {
  abandonOn?.throwIfAborted();
  const controller = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  try {
    return await new Promise<Value>((resolve, reject) => {
      const abandon = (reason: Error) => (reject(reason), controller.abort(reason));
      const expire = () => abandon(new ToolError('timeout', `${name} timed out after ${timeoutMs / 1000} s.`));
      const shorten = (ms: number) => void timers.push(setTimeout(expire, Math.min(ms, timeoutMs)));
      shorten(timeoutMs);
      abandonOn?.addEventListener('abort', () => abandon(abandonOn.reason as Error));
      interruptOn?.addEventListener('abort', () => controller.abort(interruptOn.reason));
      work({ signal: controller.signal, shorten }).then(resolve, reject);
    });
  } finally {
    timers.forEach(clearTimeout);
  }
}

/** How long a user's function may take, if it does not run within the `timeout` of a tool or of a model. */
export const PATIENCE_MS = {
  /** It answers a question, as `needsApproval`, `key` or a schema does. */
  question: 10_000,
  /** It is told of something, as `onApproval` is. The workflow gives its attempt 30 s, so this ends just before. */
  hook: 29_000,
  close: 10_000,
};

/** Calls a user's function, and gives it up after `timeoutMs` with an error that says its `name`. */
export function callUserCode<Value>(
  name: string,
  timeoutMs: number,
  code: () => Value | PromiseLike<Value>,
): Promise<Value> {
  return within(timeoutMs, { name }, async () => code());
}
