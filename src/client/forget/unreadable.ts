import { skipForeign } from '../listing';
import type { Description } from '../transport/server';

/**
 * What a search could not decode, so that it cannot tell whose it is. On the client's own task queue that is an error.
 * Another task queue may be another application's, with its own keys.
 */
export class Unreadable {
  /** The first error on each task queue. */
  private readonly errors = new Map<string, Error>();

  constructor(private readonly taskQueue: string) {}

  skip(info: Description['info']) {
    return (error: unknown): undefined => {
      skipForeign(info, this.taskQueue)(error);
      if (!this.errors.has(info.taskQueue!)) this.errors.set(info.taskQueue!, error as Error);
    };
  }

  throwIfAny(): void {
    for (const error of this.errors.values()) throw error;
  }

  get places(): string[] {
    return [...this.errors].map(
      ([taskQueue, { message }]) => `what cannot be decoded on task queue ${JSON.stringify(taskQueue)}: ${message}`,
    );
  }
}
