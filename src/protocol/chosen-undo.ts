/** Undoing some of a run's side effects and leaving the others. */
import { hash } from '../text';
import type { UndoOptions } from './run';

/** A call id alone can come again under the same run id, so `action` says which action is meant. */
export interface ChosenCall {
  runId: string;
  callId: string;
  /** A hash of the action that the call's idempotency key is made from, or of the id of the file that it kept. */
  action: string;
}

export const chosenCall = (runId: string, callId: string, action: string): ChosenCall => ({
  runId,
  callId,
  action: hash(action),
});

export interface Choice {
  /** The note `undo_finished` with this id reports on the calls. */
  requestId: string;
  calls: ChosenCall[];
}

/** The signal `undoCalls`: a person's request to an open run, or a notice from its caller or its thread of what was undone there. */
export type UndoSignal = (Choice & UndoOptions) | { notice: string; undone?: string[] };
