/** Puts the steps of one run together from the entries of its executions, oldest first. It is pure. */
import { rulesOf } from '../../agent/shared-ids';
import {
  type FailureKind,
  type FileRef,
  type ModelOutcome,
  type PreparedCall,
  SIGNALS,
  type ToolCall,
  type ToolOutcome,
  type Wait,
} from '../../protocol';
import type { RecordedApproval, RecordedCall, RecordedFile, RecordedStep, Said } from '../../rehearsal/recording';
import { canonical, isObject } from '../../text';
import type { Entry, EventBody } from '../history/entries';
import { QuotaReader } from './quota-reader';

type EventOf<Type extends EventBody['type']> = Extract<EventBody, { type: Type }>;

/** Where something from outside came: the list that it joins, and what the run was doing. */
type Place = { said: Said[] } & Pick<Said, 'during'>;

const NOT_RUN: (FailureKind | undefined)[] = [
  'not_run',
  'not_started',
  'rejected',
  'repeated',
  'key_conflict',
  'tool_changed',
];

/** Names what was sent by the fields that its signal and its note share. */
const nameOfSent = (sent: unknown): string =>
  canonical(isObject(sent) ? [sent.requestId ?? null, sent.text ?? sent.event ?? null] : [null, sent ?? null]);

export class StepReader {
  readonly steps: RecordedStep[] = [];
  readonly before: Said[] = [];
  private readonly calls = new Map<string, RecordedCall>();
  private readonly approvals = new Map<string, { approval: RecordedApproval; callId: string }>();
  /** A run notes a message a little after its signal, by when it may have asked the model again. */
  private readonly signals = new Map<string, Place>();
  /** Undefined while no model is asked. */
  private duringReply?: Place;
  /** The calls whose activity was scheduled. */
  private readonly begun = new Set<string>();
  private readonly quotas = new QuotaReader();
  private checkedEdit?: PreparedCall;

  /** `filesOf` gives a list that has its files by the time that the recording is handed out. */
  constructor(private readonly filesOf: (files?: FileRef[]) => RecordedFile[] | undefined) {}

  /** `events` are those of the entry. */
  read(entry: Entry, events: EventBody[]): void {
    const result = 'result' in entry ? entry.result : undefined;
    if (entry.type === 'local' && entry.name === 'holdfast.checkEdit') this.checkedEdit = result as PreparedCall;
    if (entry.type === 'scheduled' && entry.name === 'holdfast.tool') this.scheduled(entry.input as ToolCall, entry.at);
    if (entry.type === 'signal' && (entry.name === SIGNALS.send || entry.name === SIGNALS.emit))
      this.signals.set(nameOfSent(entry.value), this.place);
    this.quotas.read(entry, events);
    for (const event of events) this.take(event, result);
  }

  callWithId(id: string): RecordedCall | undefined {
    return this.calls.get(id);
  }

  /** What came during a model call that never replied came after the step before it. */
  dropModelCall(): void {
    const dropped = this.duringReply;
    if (!dropped) return;
    this.duringReply = undefined;
    const { said } = this.place;
    said.push(...dropped.said.map((each) => ({ ...each, during: undefined })));
    // A signal that has not been noted yet still points here.
    Object.assign(dropped, { said, during: undefined });
  }

  private get place(): Place {
    if (this.duringReply) return this.duringReply;
    const step = this.steps.at(-1);
    const open = step?.calls.findIndex(({ outcome }) => outcome === 'open') ?? -1;
    return { said: step?.then ?? this.before, during: open < 0 ? undefined : open };
  }

  private take(event: EventBody, result: unknown): void {
    switch (event.type) {
      case 'model_start':
        this.duringReply ??= { said: [], during: 'reply' };
        return;
      case 'model':
        return this.replied(event, result as ModelOutcome);
      case 'tool':
        return event.undo ? this.undone(event) : this.finished(event, result as Partial<ToolOutcome> | undefined);
      case 'approval':
      case 'approved':
        return this.asked(event);
      case 'decision':
        return this.decided(event);
      case 'message':
        return this.heard(event, { type: 'message', text: event.text, files: this.filesOf(event.files), by: event.by });
      case 'emitted':
        return this.heard(event, { type: 'event', event: event.event, payload: event.payload });
      case 'wait':
        return this.waited(event.wait);
      case 'wait_ended':
        return this.waited(event.wait, event);
      case 'end':
        return this.dropModelCall();
      default:
    }
  }

  private replied(event: EventOf<'model'>, { message, verdict }: ModelOutcome): void {
    const { purpose, model, text, problem, usage } = event;
    const prepared = verdict.type === 'calls' ? verdict.calls : [];
    const calls = event.calls.map(({ id, tool, args }, index) => {
      const call: RecordedCall = { id, tool, ...factsOf(prepared[index]), args, outcome: 'open' };
      this.calls.set(id, call);
      return call;
    });
    const reply = { text, calls: (message.calls ?? []).map(({ name, args }) => ({ tool: name, args })) };
    this.steps.push({ purpose, model, reply, problem, usage, calls, then: this.duringReply?.said ?? [] });
    this.duringReply = undefined;
  }

  /** A call that was approved and then set aside for a message runs under a new id, with no approval of its own. */
  private scheduled({ callId, tool, args, approved, undo }: ToolCall, at: string): void {
    const call = this.calls.get(callId);
    if (!call || undo) return;
    this.begun.add(callId);
    if (call.effect !== 'read') call.at = at;
    if (!approved || call.approvals) return;
    const isSetAside = (each: RecordedCall) =>
      each.kind === 'not_run' && each.approvals && each.tool === tool && canonical(each.args) === canonical(args);
    const earlier = [...this.calls.values()].findLast(isSetAside);
    if (earlier) moveApprovals(earlier, call);
  }

  /** `outcome` is the activity's, unless a note gave the result. */
  private finished(
    { callId, args, status, content, files, kind, via }: EventOf<'tool'>,
    outcome?: Partial<ToolOutcome>,
  ) {
    const call = this.calls.get(callId);
    if (!call) return;
    const hasNotRun = status === 'failed' && (call.effect === undefined || NOT_RUN.includes(kind));
    const middleware = outcome && 'middleware' in outcome ? outcome.middleware : undefined;
    const isBypassed = middleware !== undefined || (outcome?.type === 'done' && outcome.bypassed);
    // A worker has settled an earlier call in a person's place, and so this one did not run.
    const isSettled = via === 'reconcile' && !this.begun.has(callId);
    Object.assign(call, {
      args,
      outcome: hasNotRun ? 'not_run' : status,
      via: isBypassed ? 'middleware' : isSettled ? 'person' : via,
      middleware,
      result: content,
      ...(outcome?.type === 'done' && { isText: outcome.isText, origins: outcome.facts?.origins }),
      kind,
      hint: outcome?.type === 'failed' ? outcome.error?.hint : undefined,
      files: this.filesOf(files),
    } satisfies Partial<RecordedCall>);
  }

  private undone({ callId, callRunId, status }: EventOf<'tool'>): void {
    const call = callRunId ? callOfSubAgent(this.steps, callRunId, callId) : this.calls.get(callId);
    if (call && status === 'done') call.undone = true;
  }

  private asked({ approval: { id, callId, why, from, approvedBy } }: EventOf<'approval' | 'approved'>): void {
    const call = this.calls.get(callId);
    if (!call) return;
    const known = this.approvals.get(id);
    const isOpen = known !== undefined && known.approval.decision === undefined;
    const approval = isOpen ? known.approval : { why, ...(why === 'quota' && { quotaUsed: this.quotas.used }), from };
    if (!isOpen) (call.approvals ??= []).push(approval);
    else if (known.callId !== callId) moveApprovals(this.calls.get(known.callId)!, call);
    if (approvedBy?.length) Object.assign(approval, { approvedBy });
    this.approvals.set(id, { approval, callId });
  }

  private decided({ approvalId, callId, decision: { type, ...details }, paused }: EventOf<'decision'>): void {
    const call = this.calls.get(callId);
    if (!call) return;
    const { by, reason, args, result } = details as Partial<RecordedApproval>;
    const approval = paused ? { why: 'paused' as const } : this.approvals.get(approvalId)?.approval;
    if (!approval) return;
    if (paused) (call.approvals ??= []).push(approval);
    Object.assign(approval, { decision: type, by, reason, args, result });
    if (type !== 'edit') return;
    const checked = this.checkedEdit && 'policy' in this.checkedEdit ? this.checkedEdit : undefined;
    call.askedArgs ??= call.args;
    Object.assign(call, checked && factsOf(checked), { args: checked?.args ?? args });
  }

  private heard(note: EventOf<'message' | 'emitted'>, what: Said): void {
    const name = nameOfSent(note);
    const { said, during } = this.signals.get(name) ?? this.place;
    this.signals.delete(name);
    said.push({ ...what, during });
  }

  private waited(wait: Wait, ended?: Pick<EventOf<'wait_ended'>, 'outcome' | 'waitedMs'>): void {
    if (wait.type === 'outage' && ended) this.dropModelCall();
    if (wait.type !== 'question' && wait.type !== 'event' && wait.type !== 'sleep') return;
    const { id, runId, agent, since, until, callId, tool, ...subject } = wait;
    const call = this.calls.get(callId);
    if (call) call.wait = { ...subject, outcome: ended?.outcome, waitedMs: ended?.waitedMs };
  }
}

/** Marks the messages that answered questions. A run may note such a message after the end of the wait. */
export function markAnswers({ calls, then = [] }: RecordedStep): void {
  for (const { wait, result } of calls) {
    if (wait?.type !== 'question' || wait.outcome !== 'over') continue;
    const answer = then.find((said) => said.type === 'message' && said.text === result);
    if (answer) answer.type = 'answer';
  }
}

function callOfSubAgent(steps: RecordedStep[], runId: string, id: string): RecordedCall | undefined {
  const subAgents = steps.flatMap(({ calls }) => calls.flatMap(({ subAgent }) => subAgent ?? []));
  const next = subAgents.find((each) => `${runId}/`.startsWith(`${each.runId}/`));
  if (next?.runId !== runId) return next && callOfSubAgent(next.steps, runId, id);
  return next.steps.flatMap(({ calls }) => calls).find((call) => call.id === id);
}

function factsOf(prepared?: PreparedCall): Pick<RecordedCall, 'effect' | 'amount' | 'rules'> {
  if (!prepared || 'error' in prepared) return {};
  const { policy, quota } = prepared;
  return {
    effect: policy.effect,
    amount: quota && 'amount' in quota ? quota.amount : undefined,
    rules: rulesOf(prepared),
  };
}

function moveApprovals(from: RecordedCall, to: RecordedCall): void {
  to.approvals = [...(from.approvals ?? []), ...(to.approvals ?? [])];
  from.approvals = undefined;
}
