/** What a history holds about a run, decoded: the input of `Story`. */
import type { RunEnding, RunInput } from '../../protocol';
import type { ActivityName } from '../../workflows/host/host';
import type { Checkpoint } from '../../workflows/run/state';
import type { AttemptFailure } from '../event-types';

export interface ActivityFailure extends AttemptFailure {
  /** Of a lost attempt: it had sent a heartbeat. */
  begun?: boolean;
}

export type ActivityOutcome = { result: unknown } | { failure: ActivityFailure };

export type Happening =
  | { type: 'started'; input: RunInput; checkpoint?: Checkpoint; previous?: string; wasReset: boolean }
  | { type: 'scheduled'; name: ActivityName; activityId: string; input: unknown }
  /** `of` is the `eventId` of the activity's `scheduled` entry. */
  | { type: 'attempted'; of: number; attempt: number; lastFailure?: AttemptFailure }
  | { type: 'cancelling'; of: number }
  | ({ type: 'finished'; of: number } & ActivityOutcome)
  | ({ type: 'local'; name: ActivityName; attempt: number } & ActivityOutcome)
  | { type: 'child'; id: string; executionId: string }
  | { type: 'signal'; name: string; value: unknown }
  /** What comes before this was copied from the execution that was reset. */
  | { type: 'reset'; executionId: string }
  | { type: 'continued'; executionId: string }
  /** With no `ending`, the run's own account is in its `end` note, or there is none. */
  | { type: 'closed'; ending?: RunEnding; terminated?: boolean; message: string };

export type Entry = Happening & { eventId: number; at: string };
