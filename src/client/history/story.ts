/** Turns the entries of one execution into events. It is pure: the same history always tells the same story. */
import {
  type Json,
  type ModelCall,
  type ModelOutcome,
  type Note,
  type PreparedCall,
  type RunEnding,
  type RunPolicy,
  SIGNALS,
  type ToolCall,
  type ToolOutcome,
  type ToolVerdict,
  type UnknownOutcome,
} from '../../protocol';
import { toCalls } from '../../workflows/calls/call';
import { verdictOf } from '../../workflows/calls/execute';
import type { HandBack, OutputOf } from '../../workflows/host/host';
import { unknownOutcomes } from '../../workflows/policy/effects';
import { addUsage, NO_USAGE, usageOfCall } from '../../workflows/policy/limits';
import type { ActivityOutcome, Entry } from './entries';
import type { AttemptFailure, EventBase, RunEvent, ToolEvent } from '../event-types';

type Without<Event, Field extends PropertyKey> = Event extends unknown ? Omit<Event, Field> : never;
export type Told = Without<RunEvent, keyof EventBase>;
type Of<Type extends Entry['type']> = Extract<Entry, { type: Type }>;
type Result = Pick<ToolEvent, 'status' | 'content' | 'kind' | 'via' | 'thrownAt'>;

interface Attempts {
  attempts: number;
  lastFailure?: AttemptFailure;
}

/** A model call that has no reply yet. */
export interface Question extends Attempts, Pick<ModelCall, 'step' | 'purpose'> {
  model: string;
  activityId: string;
}

/** A call, or the undo of one, that has no result yet. */
interface OpenCall extends Attempts, Pick<ToolEvent, 'callId' | 'tool' | 'args' | 'undo' | 'ms'> {
  effect?: ToolCall['effect'];
  local?: boolean;
  /** Its activity was scheduled, or its sub-agent started. */
  running?: boolean;
  since?: string;
}

export class Story {
  agent = '';
  question?: Question & { eventId: number };
  private policy?: RunPolicy;
  private readonly calls = new Map<string, OpenCall>();
  /** Tool activities, by the event that scheduled them. */
  private readonly activities = new Map<number, OpenCall>();
  /** The attempts of local reads that failed. History does not say whose they are, but their notes follow in order. */
  private readonly failedLocally: number[] = [];
  private editedArgs?: Json;
  private ending?: RunEnding;
  /** A terminated run gives no account of itself, so the story keeps one. */
  private usage = NO_USAGE;
  private doubts: UnknownOutcome[] = [];

  constructor(private readonly runId: string) {}

  tell(entry: Entry): Told[] {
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
      default:
        this.remember(entry);
        return [];
    }
  }

  private started({ input: { agent, input, thread }, checkpoint }: Of<'started'>): Told[] {
    this.agent = agent;
    if (!checkpoint) return [{ type: 'start', input, thread }];
    const { policy, usage, ledger } = checkpoint.state;
    Object.assign(this, { policy, usage, doubts: unknownOutcomes(ledger, this.runId) });
    return [];
  }

  private scheduled({ name, input, activityId, eventId }: Of<'scheduled'>): Told[] {
    if (name === 'holdfast.model') {
      const { step, purpose, model: index } = input as ModelCall;
      const model = this.policy?.models[index]?.name ?? '';
      this.question = { eventId, activityId, step, purpose, model, attempts: 0 };
      return [{ type: 'model_start', step, purpose, model }];
    }
    if (name !== 'holdfast.tool') return [];
    const { callId, tool, args, effect, undo } = input as ToolCall;
    const named = { callId, tool, args, undo: undo && (true as const) };
    const call = { ...named, effect, attempts: 0, running: true };
    this.calls.set(callId, call);
    this.activities.set(eventId, call);
    if (!undo) this.count(1);
    return [{ type: 'tool_start', ...named }];
  }

  private remember(entry: Entry): void {
    if (entry.type === 'attempted') {
      const attempted = this.question?.eventId === entry.of ? this.question : this.activities.get(entry.of);
      Object.assign(attempted ?? {}, { attempts: entry.attempt, lastFailure: entry.lastFailure, since: entry.at });
    } else if (entry.type === 'cancelling') {
      // The run waits for neither a model nor a read once it has cancelled them, so a late result counts for nothing.
      if (this.question?.eventId === entry.of) this.question = undefined;
      if (this.activities.get(entry.of)?.effect === 'read') this.activities.delete(entry.of);
    } else if (entry.type === 'child') {
      const call = this.calls.get(entry.id.slice(this.runId.length + 1));
      Object.assign(call ?? {}, { effect: 'write', running: true, since: entry.at, ms: undefined });
    } else if (entry.type === 'signal' && entry.name === SIGNALS.handBack) {
      const ending = (entry.value as Partial<HandBack> | undefined)?.ending;
      this.usage = addUsage(this.usage, ending?.usage ?? NO_USAGE);
      this.doubts.push(...(ending?.unknownOutcomes ?? []));
    }
  }

  private finished(entry: Of<'finished'>): Told[] {
    const { question } = this;
    if (question?.eventId === entry.of) {
      this.question = undefined;
      return [this.answered(question, entry)];
    }
    const call = this.activities.get(entry.of);
    this.activities.delete(entry.of);
    if (!call) return [];
    if ('result' in entry) return this.returned(call, entry.result as ToolOutcome, entry.at);
    call.ms = msBetween(call.since, entry.at);
    // A note says what the run made of a call's failure. An undo has none.
    if (!call.undo) return [];
    const { kind, message, begun = false } = entry.failure;
    const failure =
      kind === 'lost' ? { type: 'lost' as const, message, begun } : { type: 'error' as const, kind, message };
    return this.settle(call, resultOf(verdictOf(failure, call.effect!)), entry.at);
  }

  private answered({ step, purpose, model, attempts, lastFailure }: Question, outcome: ActivityOutcome): Told {
    if ('failure' in outcome) {
      const { kind, message } = outcome.failure;
      return { type: 'model_failure', step, purpose, model, attempts, kind, message };
    }
    const { model: replied, message, verdict, usage, ms } = outcome.result as ModelOutcome;
    if (usage) this.usage = addUsage(this.usage, usageOfCall(usage));
    const prepared = verdict.type === 'calls' && !purpose ? toCalls(step, message, verdict.calls) : [];
    const calls = prepared.map((call, index) => {
      const { id, tool } = call;
      const { args } = 'error' in call ? message.calls![index]! : call;
      this.calls.set(id, { callId: id, tool, args, attempts: 0, local: 'policy' in call && call.policy.local });
      return { id, tool, args };
    });
    const problem =
      'message' in verdict
        ? { kind: 'kind' in verdict ? verdict.kind : verdict.code, message: verdict.message }
        : undefined;
    const text = message.content;
    return { type: 'model', step, purpose, model: replied, text, calls, usage, ms, attempts, lastFailure, problem };
  }

  private returned(call: OpenCall, outcome: ToolOutcome, at: string): Told[] {
    call.ms = outcome.ms;
    if (call.undo || outcome.type === 'done' || outcome.type === 'failed')
      return this.settle(call, resultOf(outcome), at);
    if (outcome.type === 'reset') {
      Object.assign(call, { attempts: 0, running: false, since: undefined, ms: undefined });
      this.count(-1);
    }
    return [];
  }

  private local(entry: Of<'local'>): Told[] {
    if (entry.name === 'holdfast.tool') this.count(1);
    if ('failure' in entry) {
      if (entry.name === 'holdfast.tool' && entry.failure.kind !== 'cancelled') this.failedLocally.push(entry.attempt);
      return [];
    }
    switch (entry.name) {
      case 'holdfast.open': {
        const opened = entry.result as OutputOf<'holdfast.open'>;
        if (opened.type === 'opened') this.policy = opened.policy;
        return [];
      }
      case 'holdfast.checkEdit': {
        const checked = entry.result as PreparedCall;
        this.editedArgs = 'error' in checked ? undefined : checked.args;
        return [];
      }
      case 'holdfast.tool': {
        const outcome = entry.result as ToolOutcome;
        const call = this.calls.get(outcome.callId);
        return call ? this.returned(Object.assign(call, { attempts: entry.attempt }), outcome, entry.at) : [];
      }
      case 'holdfast.note':
        return (entry.result as Note[]).flatMap((note) => this.noted(note, entry.at));
      default:
        return [];
    }
  }

  private noted(note: Note, at: string): Told[] {
    if (note.type === 'end') {
      this.ending = note.ending;
      return [];
    }
    const call = 'callId' in note ? this.calls.get(note.callId) : undefined;
    if (note.type !== 'tool') {
      if (call && note.type === 'decision' && note.decision.type === 'edit')
        call.args = this.editedArgs ?? note.decision.args;
      return [note];
    }
    if (!call) return [];
    const { status, content, kind, via } = note;
    if (call.local && (kind === 'timeout' || kind === 'transient')) call.attempts = this.failedLocally.shift() ?? 1;
    return this.settle(call, { status, content, kind, via }, at);
  }

  private settle(call: OpenCall, result: Result, at: string): Told[] {
    const { callId, tool, args, undo, attempts, lastFailure, since, ms = msBetween(since, at) } = call;
    if (!this.calls.delete(callId)) return [];
    if (result.status === 'unknown') this.doubts.push({ runId: this.runId, callId, tool, args, cause: result.content });
    return [{ type: 'tool', callId, tool, args, undo, ...result, attempts, lastFailure, ms }];
  }

  private closed({ ending = this.ending, message, at }: Of<'closed'>): Told[] {
    const unfinished = [...this.calls.values()].flatMap((call) => {
      const verdict: ToolVerdict =
        call.running && call.effect !== 'read'
          ? { type: 'unknown', cause: 'The run ended while the call was in flight.' }
          : { type: 'failed', error: { kind: 'not_run', message: 'The run ended before the call had a result.' } };
      return this.settle(call, resultOf(verdict), at);
    });
    const { runId, usage, doubts } = this;
    this.question = undefined;
    ending ??= { runId, status: 'failed', code: 'terminated', message, usage, unknownOutcomes: doubts };
    return [...unfinished, { type: 'end', ending }];
  }

  private count(toolCalls: number): void {
    this.usage = addUsage(this.usage, { ...NO_USAGE, toolCalls });
  }
}

const msBetween = (from: string | undefined, to: string) => (from ? Date.parse(to) - Date.parse(from) : undefined);

function resultOf(verdict: ToolVerdict): Result {
  switch (verdict.type) {
    case 'done':
      return { status: 'done', content: verdict.content };
    case 'failed':
      return { status: 'failed', kind: verdict.error.kind, content: verdict.error.message, thrownAt: verdict.thrownAt };
    case 'unknown':
      return { status: 'unknown', kind: 'unknown_outcome', content: verdict.cause };
    default:
      return { status: 'failed', kind: 'not_run', content: 'The call did not run: the run was reset.' };
  }
}
