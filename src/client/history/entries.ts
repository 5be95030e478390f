/** What a history holds about a run, decoded: the input of `EventReader`. */
import type { ActivityName, RunEnding, RunInput } from '../../protocol';
import type { AttemptFailure, EventBase, RunEvent } from '../event-types';
import type { StoredCheckpoint } from './released';

export interface ActivityFailure extends AttemptFailure {
  /** True if an attempt that was lost had sent a heartbeat, and so may have begun. */
  begun?: boolean;
}

export type ActivityOutcome = { result: unknown } | { failure: ActivityFailure };

export type EntryBody =
  /** `previous` is the execution that this one continues or retries. `retryOf` is set too if that one had ended. */
  | {
      type: 'started';
      /** Of the execution that first had this event. A reset copies it. */
      executionId: string;
      input: RunInput;
      /** Apart from `input`, which events show to users. */
      context?: Record<string, unknown>;
      /** As they were given, and not checked. */
      options: Record<'limits' | 'onLimit' | 'allowTools' | 'autoApprove', unknown>;
      checkpoint?: StoredCheckpoint;
      previous?: string;
      retryOf?: string;
      /** Another run called it as a tool. A child of one of the user's own workflows is no sub-agent. */
      isSubAgent: boolean;
      /** It only undoes what the run did before. */
      isUndo: boolean;
      /** Of an undo of chosen calls alone. */
      undoRequestId?: string;
      wasReset: boolean;
    }
  | { type: 'scheduled'; name: ActivityName; activityId: string; input: unknown }
  /** `of` is the `eventId` of the activity's `scheduled` entry. */
  | { type: 'attempted'; of: number; attempt: number; lastFailure?: AttemptFailure }
  | { type: 'cancelling'; of: number }
  | ({ type: 'finished'; of: number } & ActivityOutcome)
  | ({ type: 'local'; name: ActivityName; attempt: number } & ActivityOutcome)
  | { type: 'child'; id: string; executionId: string }
  /** `by` is from the signal's second argument, which the run does not read. */
  | { type: 'signal'; name: string; value: unknown; by?: string }
  /** The run leaves its thread. It accepts no message that comes after this. */
  | { type: 'ending' }
  /** What comes before this was copied from the execution `of`, which was reset. */
  | { type: 'reset'; executionId: string; of: string }
  /** Whole steps before this were not read. */
  | { type: 'skipped' }
  | { type: 'continued'; executionId: string }
  /** With no `ending`, the ending is in the run's `end` note, or there is none. */
  | { type: 'closed'; ending?: RunEnding; terminated?: boolean; message: string };

export type Entry = EntryBody & { eventId: number; at: string };

type Without<Event, Field extends PropertyKey> = Event extends unknown ? Omit<Event, Field> : never;

/** An event before it has its run, time and cursor: the output of `EventReader`. */
export type EventBody = Without<RunEvent, keyof EventBase>;
