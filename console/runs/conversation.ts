/** Folds a run's events into the entries that its page shows. */
import type { Approval, ModelEvent, RunEnding, Wait, WaitEndedEvent } from '../../src/client';
import type { ListedFile, ServedEvent } from '../../src/http/types';
import type { Json } from '../../src/protocol';
import { addUsage, NO_USAGE, usageOfCall } from '../../src/protocol/usage';
import { count, words } from '../format';
import { decisionReport, type Report, waitSubject } from '../wording';

export type Result = Extract<ServedEvent, { type: 'tool' }>;

type Body =
  | { type: 'person'; text: string; files?: ListedFile[] }
  /** `reply` is absent while the model is still writing. */
  | { type: 'step'; step: number; text: string; reply?: ModelEvent }
  | { type: 'call'; tool: string; args: Json; undo?: true; phase: 'asked' | 'held' | 'running'; result?: Result }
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

export class Conversation {
  /** In order. An entry that changes keeps its place. */
  readonly #entries = new Map<string, Entry>();
  #serial = 0;
  /** With sub-agents. */
  readonly spent = { steps: 0, ...NO_USAGE };

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  add(event: ServedEvent): void {
    const { runId, agent, at } = event;
    const keyOf = (name: string) => `${name} ${runId}`;
    const get = <Type extends Entry['type']>(type: Type, id: string | number) =>
      this.#entries.get(keyOf(`${type} ${id}`)) as EntryOf<Type> | undefined;
    const put = (body: Body, id: string | number = `#${this.#serial++}`) => {
      const key = keyOf(`${body.type} ${id}`);
      this.#entries.set(key, { ...body, runId, agent, at, key });
    };
    const note = (tone: Report['tone'], text: string, id?: string) => put({ type: 'note', tone, text }, id);
    const dropStep = (step: number) => this.#entries.delete(keyOf(`step ${step}`));

    switch (event.type) {
      case 'start':
        return put({ type: 'person', text: event.input, files: event.files });
      case 'message':
        return put({ type: 'person', text: event.text, files: event.files });
      case 'model_start':
      case 'retry':
        return put({ type: 'step', step: event.step, text: '' }, event.step);
      case 'text': {
        const text = (get('step', event.step)?.text ?? '').slice(0, event.offset) + event.text;
        return put({ type: 'step', step: event.step, text }, event.step);
      }
      case 'model':
        this.#count(event);
        put({ type: 'step', step: event.step, text: event.text, reply: event }, event.step);
        for (const { id, tool, args } of event.calls) put({ type: 'call', tool, args, phase: 'asked' }, id);
        return;
      case 'model_failure':
        dropStep(event.step);
        return note('warn', `${event.model} gave no reply in ${count(event.attempts, 'attempt')}: ${event.message}`);
      case 'approval': {
        const { callId, tool, args } = event.approval;
        return put({ type: 'call', tool, args, phase: 'held' }, callId);
      }
      case 'tool_start':
      case 'tool': {
        const { callId, tool, args, undo } = event;
        const result = event.type === 'tool' ? event : undefined;
        return put({ type: 'call', tool, args, undo, phase: 'running', result }, undo ? `undo ${callId}` : callId);
      }
      case 'approved':
        return note(
          'good',
          `${words(event.approval.tool)} · ${decisionReport(event.decision).text} ${tally(event.approval)}`,
        );
      case 'decision': {
        const call = get('call', event.callId);
        if (call) put({ ...call, phase: 'asked' }, event.callId);
        const { tone, text } = decisionReport(event.decision);
        return note(tone, `${words(event.tool)} · ${text}`);
      }
      case 'decision_ignored':
        return note('plain', `A decision${event.by ? ` by ${event.by}` : ''} did not count: ${event.message}`);
      case 'signal_refused':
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
        if (event.wait.type === 'question') put({ type: 'question', text: event.wait.question });
        return note('warn', waiting(event.wait), event.wait.id);
      case 'wait_ended':
        return note('plain', `Waited ${waitSubject(event.wait)}${WAIT_ENDINGS[event.outcome]}.`, event.wait.id);
      case 'compacted':
        return note('plain', 'The earlier conversation was shortened to fit the model.');
      case 'retried':
        return note('info', 'The run was retried, and goes on from here.');
      case 'undo_requested':
        return note('info', `${event.by ?? 'Somebody'} asked to undo what the run had done.`);
      case 'end':
        // A reply that was being written will never come.
        for (const [key, entry] of this.#entries) {
          if (entry.type === 'step' && !entry.reply && entry.runId === runId) this.#entries.delete(key);
        }
        return put({ type: 'end', ending: event.ending });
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
