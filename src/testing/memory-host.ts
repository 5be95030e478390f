import { randomUUID } from 'node:crypto';
import { ApplicationFailure, noopMetricMeter } from '@temporalio/common';
import type { AgentActivities } from '../activities';
import type { Attempt } from '../activities/attempt';
import type { Blobs } from '../blobs';
import { errorText } from '../activities/error-text';
import {
  type ActivityName,
  type Approval,
  type Decision,
  DEFAULT_TASK_QUEUE,
  type FailureDetails,
  type FollowedApproval,
  type HandBack,
  type Inheritance,
  type InputOf,
  type Message,
  type Note,
  type OutputOf,
  type RunInput,
  type ToolCall,
  type ToolKey,
  type Wait,
  NO_USAGE,
} from '../protocol';
import type { Attempted, Host, TellClosing, Unsuccessful } from '../workflows/host/host';
import { loop } from '../workflows/loop';
import { NOTIFY, type Schedule } from '../workflows/policy/schedule';
import { close, handBackOf } from '../workflows/run/close';
import type { Conclusion } from '../workflows/run/conclusion';
import { open } from '../workflows/run/open';
import { receiveUndo } from '../workflows/run/open-undo';
import { Run } from '../workflows/run/run';
import { receiveDecision } from '../workflows/waits/decisions';
import { receiveEvent, receiveMessage } from '../workflows/waits/mail';
import type { Faults } from './faults';
import type { MemoryShared } from './shared-state';

/** What a run shares with its sub-agents. */
export interface World {
  activities: Partial<AgentActivities>;
  shared: MemoryShared;
  faults: Faults;
  blobs: Blobs;
  /** Those not yet used. Text is a message that is sent in place of a decision. */
  decisions: (Decision | string)[];
  answers: string[];
  /** What the thread holds before the run. */
  messages: Message[];
  approvals: Approval[];
  waits: Wait[];
  /** Waits take no time: the clock jumps. */
  skippedMs: number;
  cancelled?: boolean;
}

type Count = Pick<Attempt, 'number' | 'failures' | 'earlier'>;

const NEEDS_TEMPORAL: Unsuccessful = { type: 'error', kind: 'failed', message: 'This needs Temporal.' };

/** As if it had crossed Temporal. */
const copy = <Value>(value: Value): Value =>
  value === undefined ? value : (JSON.parse(JSON.stringify(value)) as Value);

/** Runs the real loop and the real activities with no server. It stands in for Temporal's retries and timers. */
export class MemoryHost implements Host {
  readonly taskQueue = DEFAULT_TASK_QUEUE;
  readonly origin = randomUUID();
  readonly execution = this.origin;
  liveExecution = () => this.execution;
  protected readonly run: Run;
  private subAgent?: MemoryHost;
  /** The calls of `onApprovalClosed`, this run's and its sub-agents'. The run itself does not wait for them. */
  readonly hooks: Promise<void>[];

  constructor(
    protected readonly world: World,
    readonly runId: string,
    input: RunInput,
    private readonly caller?: MemoryHost,
  ) {
    this.run = new Run(this, copy(input));
    this.hooks = caller?.hooks ?? [];
  }

  async runToEnd(inheritance?: Inheritance): Promise<HandBack> {
    const { run } = this;
    // No history is long here, so the loop never asks to continue as new.
    const conclusion = (await open(run, { inheritance })) ?? ((await loop(run)) as Conclusion);
    return copy(handBackOf(run, await close(run, conclusion)));
  }

  has = () => true;
  now = () => Date.now() + this.world.skippedMs;
  uuid = () => randomUUID();
  cancelled = () => this.world.cancelled === true;
  historyIsLong = () => false;
  publish = () => {};
  /** The clock jumps only within `wait`, so no decision can be late. */
  alarm = () => new Promise(() => {});
  leaveThread = () => Promise.resolve();

  enterThread: Host['enterThread'] = () =>
    Promise.resolve({ type: 'ok', value: { messages: copy(this.world.messages), usage: NO_USAGE, doubts: [] } });

  async delegate(runId: string, input: RunInput, inheritance: Inheritance): Promise<Attempted<HandBack>> {
    this.subAgent = this.hostOfSubAgent(runId, input);
    return { type: 'ok', value: await this.subAgent.runToEnd(copy(inheritance)) };
  }

  protected hostOfSubAgent(runId: string, input: RunInput): MemoryHost {
    return new MemoryHost(this.world, runId, input, this);
  }

  followApproval({ notifies, ...notice }: FollowedApproval): Promise<TellClosing> {
    const opened = notifies ? this.callHook('holdfast.notify', notice) : Promise.resolve();
    return Promise.resolve((closing) => {
      this.hooks.push(opened.then(() => this.callHook('holdfast.onApprovalClosed', { ...notice, ...closing })));
      return Promise.resolve();
    });
  }

  /** Unlike `call`, its retries do not move the run's clock. */
  private async callHook<Name extends ActivityName>(name: Name, input: InputOf<Name>): Promise<void> {
    for (let number = 1; number <= NOTIFY.retry.attempts; number++) {
      const { delayMs } = await this.attempt(name, input, { number, failures: number - 1, earlier: 'unseen' }, 0);
      if (delayMs === undefined) return;
    }
  }

  passOn: Host['passOn'] = (_, name, payload) => this.subAgent!.receive(name, payload);

  signal: Host['signal'] = (id, name, payload) => Promise.resolve(this.world.shared.signal(id, name, copy(payload)));

  receive(name: 'send' | 'emit' | 'undoCalls', payload: unknown): Promise<void> {
    return { send: receiveMessage, emit: receiveEvent, undoCalls: receiveUndo }[name](this.run, copy(payload));
  }

  async wait(condition: () => boolean, timeoutMs: number): Promise<void> {
    const { world } = this;
    while (!condition()) {
      const { approvals, others } = this.run.waits;
      const isAsking = others.some(({ type }) => type === 'question');
      const reply = isAsking ? world.answers.shift() : approvals[0] && world.decisions.shift();
      if (reply === undefined) return void (world.skippedMs += Math.max(0, timeoutMs));
      if (typeof reply === 'string') await (this.callers.at(-1) ?? this).receive('send', reply);
      else await receiveDecision(this.run, copy({ ...reply, approvalId: approvals[0]!.id }), 0);
    }
  }

  /** Nearest first. */
  private get callers(): MemoryHost[] {
    return this.caller ? [this.caller, ...this.caller.callers] : [];
  }

  async call<Name extends ActivityName>(
    name: Name,
    input: InputOf<Name>,
    schedule: Schedule,
  ): Promise<Attempted<OutputOf<Name>>> {
    const { retry, withinMs = Infinity } = schedule;
    const deadline = this.now() + withinMs;
    if (this.cancelled() && schedule.onCancel !== 'ignore') return { type: 'cancelled', message: 'Cancelled.' };
    if (!this.activityNamed(name)) return NEEDS_TEMPORAL;
    if (name === 'holdfast.note') {
      for (const note of (input as { notes: Note[] }).notes) {
        if (note.type === 'approval' && !this.world.approvals.some(({ id }) => id === note.approval.id))
          this.world.approvals.push(copy(note.approval));
        if (note.type === 'wait') this.world.waits.push(copy(note.wait));
      }
    }
    let earlier: Attempt['earlier'] = 'refused';
    for (let number = 1, failures = 0; ; number++) {
      const count: Count = { number, failures, earlier };
      const { attempted, delayMs } = await this.attempt(name, input, count, retry.initialMs);
      if (attempted.type === 'error') failures++;
      earlier = (attempted.type === 'error' && attempted.details?.soFar) || 'unseen';
      if (delayMs === undefined || number >= retry.attempts) return attempted;
      if (this.now() + delayMs > deadline) return { ...attempted, outOfTime: true } as typeof attempted;
      this.world.skippedMs += delayMs;
    }
  }

  private async attempt<Name extends ActivityName>(
    name: Name,
    input: InputOf<Name>,
    count: Count,
    usualDelayMs: number,
  ): Promise<{ attempted: Attempted<OutputOf<Name>>; delayMs?: number }> {
    const activity = this.activityNamed(name)!;
    const work = async () => copy(await activity(copy(input), this.surroundings(count)));
    const tool = name === 'holdfast.tool' && !(input as ToolCall).undo ? (input as ToolCall).tool : undefined;
    const lost = (tool || name === 'holdfast.model') && this.world.faults.take(tool, 'lost_worker');
    if (lost) {
      if (tool && lost.ran) await this.world.faults.lose(work, tool);
      return {
        attempted: { type: 'lost', begun: true, message: 'The call timed out: its worker was lost.' },
        delayMs: usualDelayMs,
      };
    }
    try {
      return { attempted: { type: 'ok', value: await work() } };
    } catch (error) {
      const failure = error instanceof ApplicationFailure ? error : undefined;
      const details = failure?.details?.[1] as FailureDetails | undefined;
      return {
        attempted: { type: 'error', kind: failure?.type ?? 'transient', message: errorText(error), details },
        delayMs: failure?.nonRetryable ? undefined : Number(failure?.nextRetryDelay ?? usualDelayMs),
      };
    }
  }

  private activityNamed<Name extends ActivityName>(name: Name) {
    const all: Partial<Record<ActivityName, unknown>> = {
      ...this.world.shared.activities,
      ...this.world.activities,
      'holdfast.askCallers': (key: ToolKey) => Promise.resolve(this.callers.map(({ run }) => run.ledger.about(key))),
    };
    return all[name] as ((input: unknown, attempt: Attempt) => Promise<OutputOf<Name>>) | undefined;
  }

  protected surroundings(count: Count): Attempt {
    const { signal } = new AbortController();
    return {
      runId: this.runId,
      execution: this.execution,
      ...count,
      taskQueue: DEFAULT_TASK_QUEUE,
      unwanted: signal,
      cancelled: signal,
      log: { info() {}, warn() {} },
      meter: noopMetricMeter,
      blobs: this.world.blobs,
      progress() {},
      claim: () => Promise.resolve(Infinity),
      readTranscript: (page) => Promise.resolve(copy(this.run.transcript.page(page))),
      searchAttributes: () => Promise.resolve('none'),
    };
  }
}
