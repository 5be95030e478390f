/** The writes that this worker is running, also past their timeout, and how those that outlasted it ended. */
import { LRUCache } from 'lru-cache';
import type { ToolCall } from '../../protocol';
import type { Attempt } from '../attempt';
import type { Finished } from './files';

export interface RunningWrite {
  /** Resolves once `ended` is set. */
  readonly end: Promise<void>;
  /** With no `result`, the tool threw. */
  ended?: { result?: Finished };
}

const keyOf = ({ callId, action }: ToolCall, { execution }: Attempt) => `${execution} ${callId} ${action}`;

export class RunningWrites {
  /** A write that is dropped from here is like one on another worker: nobody has seen it end. */
  private readonly writes = new LRUCache<string, RunningWrite>({ max: 1_000 });

  track(call: ToolCall, attempt: Attempt, ending: Promise<Finished | undefined>): void {
    const end = ending.catch(() => undefined).then((result) => void (write.ended = { result }));
    const write: RunningWrite = { end };
    this.writes.set(keyOf(call, attempt), write);
  }

  find(call: ToolCall, attempt: Attempt): RunningWrite | undefined {
    return this.writes.get(keyOf(call, attempt));
  }

  forget(call: ToolCall, attempt: Attempt): void {
    this.writes.delete(keyOf(call, attempt));
  }
}
