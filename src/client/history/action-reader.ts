/** Picks out of one execution's entries the calls that act on the world, and their undos. It is pure. */
import { type KeptFile, outcomeIdOf, type ToolCall, type ToolOutcome, undoOutcomeIdOf } from '../../protocol';
import type { ToolEvent } from '../event-types';
import { type CallFacts, CallFactsReader } from './call-facts';
import type { Entry, EventBody } from './entries';
import { EventReader } from './event-reader';

/** A call that is no read, or the undo of one, with what became of it. */
export interface Action extends Pick<ToolEvent, 'status' | 'content' | 'kind'>, CallFacts {
  /** As its activity was given it. */
  call: ToolCall;
  /** ISO 8601: when it was scheduled. */
  since: string;
  /** What a file tool kept to restore the file with. */
  file?: KeptFile;
}

/** The id that an unknown outcome of `call` is filed under. `runId` is the run that made the call, not its undo. */
export const outcomeIdOfCall = ({ execution = '', callId, undo }: ToolCall, runId: string): string =>
  undo ? undoOutcomeIdOf(execution, { runId, callId }) : outcomeIdOf(execution, callId);

type Begun = Pick<Action, 'call' | 'since'> & { eventId: number };

export class ActionReader {
  private readonly events: EventReader;
  /** The scheduled calls that may have acted, by call id. */
  private readonly open = new Map<string, Begun>();
  /** Apart from those, since the undo of a sub-agent's call can have the id of an open call. */
  private readonly undos = new Map<string, Begun>();
  private readonly facts = new CallFactsReader();

  constructor(runId: string) {
    this.events = new EventReader(runId);
  }

  /** The entry's events, and the actions that they end. */
  read(entry: Entry): { events: EventBody[]; actions: Action[] } {
    if (entry.type === 'scheduled' && entry.name === 'holdfast.tool') {
      const call = entry.input as ToolCall;
      const open = call.undo ? this.undos : this.open;
      if (call.effect !== 'read') open.set(call.callId, { call, since: entry.at, eventId: entry.eventId });
    }
    const finished = entry.type === 'finished' && 'result' in entry ? entry : undefined;
    const outcome = finished?.result as ToolOutcome | undefined;
    if (outcome?.callId && !mayHaveActed(outcome) && this.open.get(outcome.callId)?.eventId === finished!.of)
      this.open.delete(outcome.callId);
    const file = outcome?.type === 'done' ? outcome.kept : undefined;

    const events = this.events.read(entry);
    this.facts.read(entry, events);
    const actions = events.flatMap((event) => {
      if (event.type !== 'tool') return [];
      const open = event.undo ? this.undos : this.open;
      const begun = open.get(event.callId);
      if (!begun) return [];
      open.delete(event.callId);
      const { call, since } = begun;
      const { status, content, kind } = event;
      return { call, since, ...this.facts.take(call), status, content, kind, file };
    });
    return { events, actions };
  }
}

const mayHaveActed = (outcome: ToolOutcome): boolean =>
  outcome.type === 'unknown' || (outcome.type === 'done' && !outcome.bypassed);
