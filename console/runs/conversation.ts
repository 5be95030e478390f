/** Folds a run's events into the entries that its page shows. */
import type { Approval, ModelEvent, RunEnding, UndoReport, Wait, WaitEndedEvent } from '../../src/client';
import type { ListedFile, ServedEvent } from '../../src/http/types';
import type { Json } from '../../src/protocol';
import { addUsage, NO_USAGE, usageOfCall } from '../../src/protocol/usage';
import { count, words } from '../format';
import { decisionReport, type Report, waitSubject } from '../wording';

export type Result = Extract<ServedEvent, { type: 'tool' }>;

/** What became of the latest attempt to undo a call. */
export interface Reversal {
  status: keyof UndoReport;
  cause?: string;
  /** It stands because another run was told that it is done. */
  isReliedOn?: boolean;
}

type Body =
  /** `isTask`: the run's input. `isUnread`: the run ended before its model could read the message. */
  | { type: 'person'; text: string; files?: ListedFile[]; by?: string; isTask?: true; isUnread?: boolean }
  /** `reply` is absent while the model is still writing. */
  | { type: 'step'; step: number; text: string; reply?: ModelEvent; retryAfter?: string }
  | {
      type: 'call';
      callId: string;
      tool: string;
      args: Json;
      undo?: true;
      phase: 'asked' | 'held' | 'paused' | 'running';
      result?: Result;
      reversal?: Reversal;
    }
  | { type: 'question'; text: string }
  | ({ type: 'note' } & Report)
  | { type: 'end'; ending: RunEnding };

export type Entry = Body & Pick<ServedEvent, 'runId' | 'agent' | 'at'> & { key: string };
export type EntryOf<Type extends Entry['type']> = Extract<Entry, { type: Type }>;

const WAIT_ENDINGS: Record<WaitEndedEvent['outcome'], string> = {
  over: '',
  timeout: ', but the time ran out',
  woken: ', but a message came first',
  dropped: ', but the run ended first',
};

const AFTER_UNDO = { done: 'undone', failed: 'notUndone', unknown: 'unknown' } as const;

export class Conversation {
  /** In order. An entry that changes keeps its place. */
  readonly #entries = new Map<string, Entry>();
  #serial = 0;
  /** With sub-agents. */
  readonly spent = { steps: 0, ...NO_USAGE };

  /** Of the run itself, and not of a sub-agent. */
  phase: 'open' | 'cancelling' | 'undoing' | 'ended' = 'open';
  readonly endings: RunEnding[] = [];
  /** What became of each message, by its id. */
  readonly deliveries = new Map<string | undefined, { refusal?: string }>();
  #runId?: string;
  /** The messages that have come since the model was last asked. */
  #unread: EntryOf<'person'>[] = [];
  /** A run undoes one call at a time. This names the row of the undo that is under way. */
  #openUndo?: string;

  callOf({ runId, callId }: { runId: string; callId: string }): EntryOf<'call'> | undefined {
    return this.#entries.get(`call ${callId} ${runId}`) as EntryOf<'call'> | undefined;
  }

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  add(event: ServedEvent): void {
    const { runId, agent, at } = event;
    const isOwn = runId === (this.#runId ??= runId);
    const keyOf = (name: string) => `${name} ${runId}`;
    const get = <Type extends Entry['type']>(type: Type, id: string | number) =>
      this.#entries.get(keyOf(`${type} ${id}`)) as EntryOf<Type> | undefined;
    const put = (body: Body, id: string | number = `#${this.#serial++}`) => {
      const key = keyOf(`${body.type} ${id}`);
      this.#entries.set(key, { ...body, runId, agent, at, key });
    };
    const note = (tone: Report['tone'], text: string, id?: string) => put({ type: 'note', tone, text }, id);
    const setPhase = (callId: string, phase: EntryOf<'call'>['phase']) => {
      const call = get('call', callId);
      if (call) put({ ...call, phase }, callId);
    };
    const dropStep = (step: number) => this.#entries.delete(keyOf(`step ${step}`));

    switch (event.type) {
      case 'start':
        return put({ type: 'person', text: event.input, files: event.files, isTask: true });
      case 'message': {
        // A sub-agent gets a copy of each message to its caller.
        if (!isOwn && !event.requestId) return;
        const id = `#${this.#serial++}`;
        put({ type: 'person', text: event.text, files: event.files, by: event.by }, id);
        this.deliveries.set(event.id, {});
        if (isOwn) this.#unread.push(get('person', id)!);
        return;
      }
      case 'model_start':
        if (isOwn) for (const message of this.#unread.splice(0)) message.isUnread = false;
        return put({ type: 'step', step: event.step, text: '' }, event.step);
      case 'retry':
        return put({ type: 'step', step: event.step, text: '', retryAfter: event.failure?.message }, event.step);
      case 'text': {
        const text = (get('step', event.step)?.text ?? '').slice(0, event.offset) + event.text;
        return put({ type: 'step', step: event.step, text }, event.step);
      }
      case 'model':
        this.#count(event);
        put({ type: 'step', step: event.step, text: event.text, reply: event }, event.step);
        for (const { id, tool, args } of event.calls) put({ type: 'call', callId: id, tool, args, phase: 'asked' }, id);
        return;
      case 'model_failure':
        dropStep(event.step);
        return note('warn', `${event.model} gave no reply in ${count(event.attempts, 'attempt')}: ${event.message}`);
      case 'approval': {
        const { callId, tool, args } = event.approval;
        return put({ type: 'call', callId, tool, args, phase: 'held' }, callId);
      }
      case 'tool_start':
      case 'tool': {
        const { callId, tool, args, undo } = event;
        const result = event.type === 'tool' ? event : undefined;
        const call = { type: 'call', callId, tool, args, undo, phase: 'running', result } as const;
        if (!undo) return put(call, callId);
        const row = this.#openUndo ?? `#${this.#serial++}`;
        this.#openUndo = result ? undefined : row;
        const original = this.callOf({ runId: event.callRunId ?? runId, callId });
        // An undo of release 0.2.0 does not say which sub-agent made the call. The report at the end does.
        if (result && original?.tool === tool && JSON.stringify(original.args) === JSON.stringify(args))
          original.reversal = { status: AFTER_UNDO[result.status], cause: result.content };
        return put(call, row);
      }
      case 'approved':
        return note(
          'good',
          `${words(event.approval.tool)} · ${decisionReport(event.decision).text} ${tally(event.approval)}`,
        );
      case 'decision': {
        setPhase(event.callId, 'asked');
        const { tone, text } = decisionReport(event.decision);
        return note(tone, `${words(event.tool)} · ${text}`);
      }
      case 'decision_ignored':
        return note('plain', `A decision${event.by ? ` by ${event.by}` : ''} did not count: ${event.message}`);
      case 'signal_refused':
        if (event.because === 'duplicate') return;
        this.deliveries.set(event.id, { refusal: event.message });
        return note('warn', `${event.signal === 'send' ? 'A message' : 'An event'} was refused: ${event.message}`);
      case 'message_forwarded':
        return note('info', `A message came as the run ended, and went to run ${event.to}.`);
      case 'model_cut_off':
        this.#spend(event.usage);
        return note('plain', `The request to ${event.model} was cut off, and counts by estimate.`);
      case 'emitted':
        return note('info', `The event “${event.event}” arrived.`);
      case 'event_ignored':
        return note('warn', `The event “${event.event}” was ignored: ${event.message}`);
      case 'wait':
        if (event.wait.type === 'paused') setPhase(event.wait.callId, 'paused');
        if (event.wait.type === 'question') put({ type: 'question', text: event.wait.question });
        return note('warn', waiting(event.wait), event.wait.id);
      case 'wait_ended':
        if (event.wait.type === 'paused') setPhase(event.wait.callId, 'asked');
        return note('plain', `Waited ${waitSubject(event.wait)}${WAIT_ENDINGS[event.outcome]}.`, event.wait.id);
      case 'compacted':
        return note('plain', 'The earlier conversation was shortened to fit the model.');
      case 'cancel_requested':
        if (isOwn) this.phase = 'cancelling';
        return note('info', `${event.by} asked to cancel the run.`);
      case 'retried':
        this.phase = 'open';
        return note('info', `The run was retried${event.by ? ` by ${event.by}` : ''}, and goes on from here.`);
      case 'undo_requested':
        if (!event.whileOpen) this.phase = 'undoing';
        return note('info', `${event.by ?? 'Somebody'} asked to undo what the run had done.`);
      case 'undo_finished':
        return this.#recordUndo(event.report);
      case 'end':
        // A reply that was being written will never come.
        for (const [key, entry] of this.#entries) {
          if (entry.type === 'step' && !entry.reply && entry.runId === runId) this.#entries.delete(key);
        }
        if (event.ending.undo) this.#recordUndo(event.ending.undo);
        if (isOwn && this.phase === 'undoing') note('plain', 'The undo has finished.');
        else put({ type: 'end', ending: event.ending });
        if (isOwn) this.#end(event.ending);
    }
  }

  #end(ending: RunEnding): void {
    this.phase = 'ended';
    this.endings.push(ending);
    for (const message of this.#unread) message.isUnread = true;
  }

  /** The report also has restored files, and undos that never began. */
  #recordUndo(report: UndoReport): void {
    for (const status of ['undone', 'notUndone', 'unknown'] as const) {
      for (const { cause, reliedOnBy, ...named } of report[status]) {
        const call = this.callOf(named);
        if (call) call.reversal = { status, cause, isReliedOn: reliedOnBy !== undefined };
      }
    }
  }

  #count({ usage }: ModelEvent): void {
    this.spent.steps++;
    if (usage) this.#spend(usage);
  }

  #spend(usage: NonNullable<ModelEvent['usage']>): void {
    Object.assign(this.spent, addUsage(this.spent, usageOfCall(usage)));
  }
}

const waiting = (wait: Wait) => `Waiting ${waitSubject(wait)}.`;

const tally = ({ approvers, approvedBy = [] }: Approval) => `That makes ${approvedBy.length} of ${approvers}.`;
