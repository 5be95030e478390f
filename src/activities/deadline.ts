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
  { abandonOn, interruptOn }: { abandonOn?: AbortSignal; interruptOn?: AbortSignal },
  work: (deadline: Deadline) => Promise<Value>,
): Promise<Value> {
  abandonOn?.throwIfAborted();
  const controller = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  try {
    return await new Promise<Value>((resolve, reject) => {
      const abandon = (reason: Error) => (reject(reason), controller.abort(reason));
      const expire = () => abandon(new ToolError('timeout', `The call timed out after ${timeoutMs / 1000} s.`));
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
