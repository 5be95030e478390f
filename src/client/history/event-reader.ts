/**
 * Turns the entries of one execution into events. It is pure: the same history always gives the same events.
 *
 * Frozen: it infers events from activities as release 0.1 scheduled them, and stored runs must go on reading the same.
 * To show a new fact, add a type of note to `protocol/notes.ts` and to `RunEvent`. The note becomes an event as it is.
 */
import {
  addUsage,
  filesField,
  type Json,
  NO_USAGE,
  type Note,
  parseHandBack,
  type RunEnding,
  SIGNALS,
  type UnknownOutcome,
  usageOfCall,
} from '../../protocol';
import { isObject } from '../../text';
import type { AttemptFailure, ToolEvent } from '../event-types';
import type { ActivityOutcome, Entry, EventBody } from './entries';
import {
  type CallResult,
  callsOf,
  failedResult,
  problemOf,
  resultOfFailure,
  resultOfOutcome,
  type StoredEffect,
  type StoredModelCall,
  type StoredOpening,
  type StoredPolicy,
  type StoredPreparedCall,
  type StoredReply,
  type StoredToolCall,
  type StoredToolOutcome,
  unknownOutcomesOf,
  unknownResult,
} from './released';

type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;

interface Attempts {
  attempts: number;
  lastFailure?: AttemptFailure;
}

/** A model call that has no reply yet. */
export interface OpenModelCall extends Attempts, Pick<StoredModelCall, 'step' | 'purpose'> {
  model: string;
  /** False if the call is known to give no live text. */
  mayStream: boolean;
  activityId: string;
  /** Of the history event that scheduled it. */
  eventId: number;
}

/** A call, or the undo of one, that has no result yet. */
interface OpenToolCall extends Attempts, Pick<ToolEvent, 'callId' | 'tool' | 'args' | 'undo' | 'callRunId' | 'ms'> {
  effect?: StoredEffect;
  local?: boolean;
  /** Its activity was scheduled, or its sub-agent started. */
  running?: boolean;
  since?: string;
  /** A worker gave it back unbegun, for lack of room or for a pause, after its `tool_start`. */
  handedBack?: boolean;
  /** Of an unknown outcome, which a later note reports. */
  thrownAt?: string;
}

export class EventReader {
  agent = '';
  modelCall?: OpenModelCall;
  policy?: StoredPolicy;
  private readonly calls = new Map<string, OpenToolCall>();
  /** Tool activities, by the event that scheduled them. */
  private readonly activities = new Map<number, OpenToolCall>();
  /** The attempts of local reads that failed. History does not say whose they are, but their notes follow in order. */
  private readonly failedLocally: number[] = [];
  /** The sub-agents that have not handed back. */
  private readonly children = new Set<string>();
  /** Who sent each message that the run has not noted yet, by its `requestId`. */
  private readonly senders = new Map<unknown, string>();
  private editedArgs?: Json;
  private ending?: RunEnding;
  /** A terminated run records no ending, so its usage and unknown outcomes are added up here. */
  private usage = NO_USAGE;
  private unknownOutcomes: UnknownOutcome[] = [];
  private hasSkipped = false;

  constructor(private readonly runId: string) {}

  /** The ending of a terminated run is added up from all of its steps, so a reader that skipped some cannot give it. */
  canRead(entry: Entry): boolean {
    return !this.hasSkipped || entry.type !== 'closed' || Boolean(entry.ending ?? this.ending);
  }

  read(entry: Entry): EventBody[] {
    switch (entry.type) {
      case 'started':
        return this.started(entry);
      case 'scheduled':
        return this.scheduled(entry);
      case 'finished':
        return this.finished(entry);
      case 'local':
        return this.local(entry);
      case 'closed':
        return this.closed(entry);
      case 'signal':
        return this.signalled(entry);
      default:
        this.remember(entry);
        return [];
    }
  }

  private started({ input: { agent, input, files, thread }, checkpoint }: EntryOf<'started'>): EventBody[] {
    this.agent = agent;
    if (!checkpoint) return [{ type: 'start', input, ...filesField(files), thread }];
    this.policy = checkpoint.state.policy;
    this.usage = checkpoint.state.usage;
    this.unknownOutcomes = unknownOutcomesOf(checkpoint, this.runId);
    for (const { id, tool, args = {}, policy } of checkpoint.state.calls?.left ?? [])
      this.calls.set(id, { callId: id, tool, args, attempts: 0, local: policy?.local });
    return [];
  }

  private scheduled({ name, input, activityId, eventId }: EntryOf<'scheduled'>): EventBody[] {
    if (name === 'holdfast.model') {
      const { step, purpose, model: index } = input as StoredModelCall;
      const { name: model = '', stream = true } = this.policy?.models[index] ?? {};
      const mayStream = stream && purpose !== 'summary';
      this.modelCall = { eventId, activityId, step, purpose, model, mayStream, attempts: 0 };
      return [{ type: 'model_start', step, purpose, model }];
    }
    if (name !== 'holdfast.tool') return [];
    const { callId, tool, args, effect, undo } = input as StoredToolCall;
    const callRunId = undo?.runId === this.runId ? undefined : undo?.runId;
    const named = { callId, tool, args, undo: undo && (true as const), callRunId };
    const call = { ...named, effect, attempts: 0, running: true };
    const wasAnnounced = this.calls.get(nameOf(call))?.handedBack;
    this.calls.set(nameOf(call), call);
    this.activities.set(eventId, call);
    if (!undo) this.countToolCalls(1);
    return wasAnnounced ? [] : [{ type: 'tool_start', ...named }];
  }

  private signalled(entry: EntryOf<'signal'>): EventBody[] {
    const { name, value, by } = entry;
    if (name === SIGNALS.cancelledBy && typeof value === 'string') return [{ type: 'cancel_requested', by: value }];
    if (by && isObject(value) && value.requestId) this.senders.set(value.requestId, by);
    this.remember(entry);
    return [];
  }

  private remember(entry: Entry): void {
    if (entry.type === 'attempted') {
      const attempted = this.modelCall?.eventId === entry.of ? this.modelCall : this.activities.get(entry.of);
      Object.assign(attempted ?? {}, { attempts: entry.attempt, lastFailure: entry.lastFailure, since: entry.at });
    } else if (entry.type === 'cancelling') {
      // The run waits for neither a model nor a read once it has cancelled them, so a late result counts for nothing.
      if (this.modelCall?.eventId === entry.of) this.modelCall = undefined;
      if (this.activities.get(entry.of)?.effect === 'read') this.activities.delete(entry.of);
    } else if (entry.type === 'skipped') {
      this.hasSkipped = true;
      this.calls.clear();
    } else if (entry.type === 'child') {
      this.children.add(entry.id);
      // A sub-agent's id is the run's, a slash and the call's.
      const call = this.calls.get(entry.id.slice(this.runId.length + 1));
      Object.assign(call ?? {}, { effect: 'write', running: true, since: entry.at, ms: undefined });
    } else if (entry.type === 'signal' && entry.name === 'handBack') {
      // A reset applies earlier hand-backs again, so each sub-agent that was started counts once.
      const ending = parseHandBack(entry.value)?.ending;
      if (!ending || !this.children.delete(ending.runId)) return;
      this.usage = addUsage(this.usage, ending.usage);
      this.unknownOutcomes.push(...ending.unknownOutcomes);
    }
  }

  private finished(entry: EntryOf<'finished'>): EventBody[] {
    const { modelCall } = this;
    if (modelCall?.eventId === entry.of) {
      this.modelCall = undefined;
      return [this.modelFinished(modelCall, entry)];
    }
    const call = this.activities.get(entry.of);
    this.activities.delete(entry.of);
    if (!call) return [];
    if ('result' in entry) return this.toolReturned(call, entry.result as StoredToolOutcome, entry.at);
    call.ms = msBetween(call.since, entry.at);
    // A note says what the run made of a call's failure. An undo has none.
    return call.undo ? this.finishCall(call, resultOfFailure(entry.failure, call.effect!), entry.at) : [];
  }

  private modelFinished(call: OpenModelCall, outcome: ActivityOutcome): EventBody {
    const { step, purpose, attempts, lastFailure } = call;
    if ('failure' in outcome) {
      const { kind, message } = outcome.failure;
      return { type: 'model_failure', step, purpose, model: call.model, attempts, kind, message };
    }
    const reply = outcome.result as StoredReply;
    const { model, usage, ms } = reply;
    if (usage) this.usage = addUsage(this.usage, usageOfCall(usage));
    // Neither a last answer nor a summary offers tools, so their calls never run.
    const calls = (purpose ? [] : callsOf(step, reply)).map(({ id, tool, args, local, from }) => {
      this.calls.set(id, { callId: id, tool, args, attempts: 0, local });
      return { id, tool, args, ...(from && { from }) };
    });
    const text = reply.message.content;
    const problem = problemOf(reply);
    return { type: 'model', step, purpose, model, text, calls, usage, ms, attempts, lastFailure, problem };
  }

  private toolReturned(call: OpenToolCall, outcome: StoredToolOutcome, at: string): EventBody[] {
    call.ms = outcome.ms;
    if (outcome.type === 'unknown') call.thrownAt = outcome.thrownAt;
    if (call.undo || outcome.type === 'done' || outcome.type === 'failed')
      return this.finishCall(call, resultOfOutcome(outcome), at);
    if (outcome.type === 'reset' || outcome.type === 'busy' || outcome.type === 'held') {
      Object.assign(call, { attempts: 0, running: false, since: undefined, ms: undefined });
      call.handedBack = outcome.type !== 'reset' && !call.local;
      this.countToolCalls(-1);
    }
    return [];
  }

  private local(entry: EntryOf<'local'>): EventBody[] {
    if (entry.name === 'holdfast.tool') this.countToolCalls(1);
    if ('failure' in entry) {
      if (entry.name === 'holdfast.tool' && entry.failure.kind !== 'cancelled') this.failedLocally.push(entry.attempt);
      return [];
    }
    switch (entry.name) {
      case 'holdfast.open': {
        const opened = entry.result as StoredOpening;
        if (opened.type === 'opened') this.policy = opened.policy;
        return [];
      }
      case 'holdfast.model': {
        const { name, result, eventId, at } = entry;
        const input = (result as StoredReply).call;
        const begun = this.scheduled({ type: 'scheduled', name, input, activityId: '', eventId, at });
        this.modelCall!.attempts = entry.attempt;
        return [...begun, ...this.finished({ type: 'finished', of: eventId, result, eventId, at })];
      }
      case 'holdfast.checkEdit': {
        const checked = entry.result as StoredPreparedCall;
        this.editedArgs = 'error' in checked ? undefined : checked.args;
        return [];
      }
      case 'holdfast.tool': {
        const outcome = entry.result as StoredToolOutcome;
        const call = this.calls.get(outcome.callId);
        return call ? this.toolReturned(Object.assign(call, { attempts: entry.attempt }), outcome, entry.at) : [];
      }
      case 'holdfast.note':
        return (entry.result as Note[]).flatMap((note) => this.noted(note, entry.at));
      default:
        return [];
    }
  }

  private noted(note: Note, at: string): EventBody[] {
    switch (note.type) {
      case 'end':
        this.ending = note.ending;
        return [];
      case 'tool': {
        const call = this.calls.get(note.callId);
        if (!call) return [];
        const { status, content, files, kind, via } = note;
        if (call.local && (kind === 'timeout' || kind === 'transient')) call.attempts = this.failedLocally.shift() ?? 1;
        return this.finishCall(call, { status, content, ...filesField(files), kind, via, thrownAt: call.thrownAt }, at);
      }
      case 'message': {
        const by = this.senders.get(note.requestId);
        this.senders.delete(note.requestId);
        return [{ ...note, by }];
      }
      case 'model_cut_off':
        this.usage = addUsage(this.usage, usageOfCall(note.usage));
        return [note];
      case 'decision': {
        const call = this.calls.get(note.callId);
        if (call && note.decision.type === 'edit') call.args = this.editedArgs ?? note.decision.args;
        return [note];
      }
      default:
        // Also a note from a newer worker. Passing it on keeps cursors the same for clients of every version.
        return [note];
    }
  }

  private finishCall(call: OpenToolCall, result: CallResult, at: string): EventBody[] {
    const { callId, tool, args, undo, callRunId, attempts, lastFailure, since, ms = msBetween(since, at) } = call;
    if (!this.calls.delete(nameOf(call))) return [];
    if (result.status === 'unknown')
      this.unknownOutcomes.push({ runId: this.runId, callId, tool, args, cause: result.content });
    return [{ type: 'tool', callId, tool, args, undo, callRunId, ...result, attempts, lastFailure, ms }];
  }

  private closed({ ending = this.ending, message, at }: EntryOf<'closed'>): EventBody[] {
    const unfinished = [...this.calls.values()].flatMap((call) => {
      const result =
        call.running && call.effect !== 'read'
          ? unknownResult('The run ended while the call was in flight.')
          : failedResult('not_run', 'The run ended before the call had a result.');
      return this.finishCall(call, result, at);
    });
    const { runId, usage, unknownOutcomes } = this;
    this.modelCall = undefined;
    ending ??= { runId, status: 'failed', code: 'terminated', message, usage, unknownOutcomes };
    return [...unfinished, { type: 'end', ending }];
  }

  private countToolCalls(toolCalls: number): void {
    this.usage = addUsage(this.usage, { ...NO_USAGE, toolCalls });
  }
}

/** The undo of a sub-agent's call can have the id of an open call of the run itself. */
const nameOf = ({ callId, undo }: OpenToolCall): string => (undo ? `undo ${callId}` : callId);

const msBetween = (from: string | undefined, to: string) => (from ? Date.parse(to) - Date.parse(from) : undefined);
