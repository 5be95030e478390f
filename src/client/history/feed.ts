/** One reading of an execution: its history, and the model call that is under way. Each follower goes at its own pace. */
import type { StreamProgress } from '../../protocol';
import type { AttemptFailure } from '../event-types';
import type { CallOptions, Execution, Server } from '../transport/server';
import type { Entry } from './entries';
import { readFailure } from './read';
import { readOpeningAndFromStepOf } from './recent';
import { share, type Share } from './share';

/** What history does not hold yet of a model call. */
export interface PendingCall {
  attempt: number;
  failure?: AttemptFailure;
  progress?: StreamProgress;
}

export class Feed {
  private readonly history: AsyncGenerator<Entry>;
  private readonly entries: Promise<IteratorResult<Entry, unknown>>[] = [];
  private lastPoll?: { activityId: string; answer: Promise<PendingCall | undefined>; answeredAt: number };

  /**
   * A feed that has the step of history event `from`, and all that follows. Only followers share a feed. A reader of what
   * history holds now must not get what it held before.
   */
  static of(server: Server, execution: Required<Execution>, from: number, options: CallOptions): Share<Feed> {
    if (!options.wait) return { value: new Feed(server, execution, from, options), leave() {} };
    const make = (signal: AbortSignal, withdraw: () => void) =>
      new Feed(server, execution, from, { signal, wait: true }, withdraw);
    const usual = share(server, `feed ${execution.executionId}`, options, make);
    if (usual.value.from <= from) return usual;
    usual.leave();
    return share(server, `feed ${execution.executionId} from ${from}`, options, make);
  }

  private constructor(
    private readonly server: Server,
    private readonly execution: Required<Execution>,
    private readonly from: number,
    private readonly options: CallOptions,
    private readonly onFailure = () => {},
  ) {
    this.history = readOpeningAndFromStepOf(server, execution, from, options);
  }

  /** Ask for them in order, from 0. */
  entry(index: number): Promise<IteratorResult<Entry, unknown>> {
    if (index === this.entries.length) {
      const next = this.history.next();
      next.catch(this.onFailure);
      this.entries.push(next);
    }
    return this.entries[index]!;
  }

  /** Undefined once the activity has ended. It asks Temporal only if the last answer is older than `maxAgeMs`. */
  pending(activityId: string, maxAgeMs: number): Promise<PendingCall | undefined> {
    const last = this.lastPoll;
    if (last?.activityId === activityId && performance.now() - last.answeredAt < maxAgeMs) return last.answer;
    const answer = this.poll(activityId).finally(() => (poll.answeredAt = performance.now()));
    const poll = (this.lastPoll = { activityId, answer, answeredAt: Infinity });
    return answer;
  }

  private async poll(activityId: string): Promise<PendingCall | undefined> {
    const { server, execution } = this;
    const { pendingActivities } = await server.describe(execution, this.options);
    const pending = pendingActivities.find((each) => each.activityId === activityId);
    if (!pending) return undefined;
    const activity = { activityId, isLocal: false };
    const failure = pending.lastFailure && (await readFailure(server, pending.lastFailure, execution.id, activity));
    return {
      attempt: pending.attempt!,
      failure: failure ? { kind: failure.kind, message: failure.message } : undefined,
      progress: await server.decode<StreamProgress>(pending.heartbeatDetails?.payloads?.[0], execution.id, activity),
    };
  }
}
