/** Picks out of one execution's entries the calls that act on the world, and their undos. It is pure. */
import { type KeptFile, outcomeIdOf, type ToolCall, type ToolOutcome, undoOutcomeIdOf } from '../../protocol';
import type { ToolEvent } from '../event-types';
import type { Entry, EventBody } from './entries';
import { EventReader } from './event-reader';

/** A call that is no read, or the undo of one, with what became of it. */
export interface Action {
  /** As its activity was given it. */
  call: ToolCall;
  status: ToolEvent['status'];
  /** ISO 8601: when it was scheduled. */
  since: string;
  /** What a file tool kept to restore the file with. */
  file?: KeptFile;
}

/** The id that an unknown outcome of `call` is filed under. `runId` is the run that made the call, not its undo. */
export const outcomeIdOfCall = ({ execution = '', callId, undo }: ToolCall, runId: string): string =>
  undo ? undoOutcomeIdOf(execution, { runId, callId }) : outcomeIdOf(execution, callId);

export class ActionReader {
  private readonly events: EventReader;
  /** The scheduled calls that may have acted, by call id. */
  private readonly open = new Map<string, Omit<Action, 'status'>>();

  constructor(runId: string) {
    this.events = new EventReader(runId);
  }

  /** The entry's events, and the actions that they end. */
  read(entry: Entry): { events: EventBody[]; actions: Action[] } {
    if (entry.type === 'scheduled' && entry.name === 'holdfast.tool') {
      const call = entry.input as ToolCall;
      if (call.effect !== 'read') this.open.set(call.callId, { call, since: entry.at });
    }
    const outcome =
      entry.type === 'finished' && 'result' in entry ? (entry.result as ToolOutcome | undefined) : undefined;
    if (outcome?.callId && !mayHaveActed(outcome)) this.open.delete(outcome.callId);
    const file = outcome?.type === 'done' ? outcome.kept : undefined;

    const events = this.events.read(entry);
    const actions = events.flatMap((event) => {
      const begun = event.type === 'tool' && this.open.get(event.callId);
      return begun ? { ...begun, status: event.status, file } : [];
    });
    return { events, actions };
  }
}

const mayHaveActed = (outcome: ToolOutcome): boolean =>
  outcome.type === 'unknown' || (outcome.type === 'done' && !outcome.bypassed);
