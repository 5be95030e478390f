import {
  type Acted,
  type Caller,
  type Note,
  noteTool,
  type RunEnding,
  type RunInput,
  type RunPhase,
  type RunPolicy,
  type RunStatus,
  type RunTotals,
} from '../../protocol';
import { OpenCalls } from '../calls/open-calls';
import { OpenChildren } from '../calls/open-children';
import { LateResults } from '../effects/late-results';
import { Ledger } from '../effects/ledger';
import type { Host } from '../host/host';
import { ContextWindow } from '../model/context-window';
import { Fallbacks } from '../model/fallbacks';
import { Transcript } from '../model/transcript';
import { BOOKKEEPING } from '../policy/schedule';
import { type Switches, switchesOf } from '../revisions';
import { type Rules, rulesOf } from '../rules';
import { checkVersion, STATE_VERSIONS } from '../versions';
import { InOrder } from '../waits/in-order';
import { Mailbox } from '../waits/mailbox';
import { Rejections } from '../waits/rejections';
import { Waits } from '../waits/waits';
import { Budget } from './budget';
import { Leases } from './leases';
import { Progress } from './progress';
import type { Setting } from './setting';
import { blankState, type Checkpoint, type RunState } from './state';

/** The parts of a run that a function needs, besides its setting. */
export type Owners<Name extends keyof Run = never> = Setting & Pick<Run, Name>;

/** One run: the owner of each part of its state, and the two ways in which it shows that state. */
export class Run implements Setting {
  readonly budget: Budget;
  readonly leases: Leases;
  readonly ledger: Ledger;
  readonly progress: Progress;
  readonly fallbacks: Fallbacks;
  readonly transcript: Transcript;
  readonly window: ContextWindow;
  readonly mailbox: Mailbox;
  readonly rejections: Rejections;
  readonly calls: OpenCalls;
  readonly waits = new Waits();
  readonly children: OpenChildren = new OpenChildren(this);
  readonly lateResults: LateResults = new LateResults(this);
  readonly inOrder = new InOrder();
  /** Only a run's first execution counts them. Those of a longer run are read from its history. */
  readonly totals?: RunTotals;
  readonly acted: Acted = { sideEffects: [], approvals: [] };

  // `open` sets these four.
  policy: RunPolicy;
  depth: number;
  callers: string[];
  /** The tool that each of them called. */
  callersTools?: string[];
  hasTurn: boolean;

  phase: RunPhase = 'running';
  undoOnCancel?: boolean;
  /** Consecutive local model calls, and their bytes in this workflow task. */
  localSteps?: { steps: number; bytes: number; transcriptBytes: number };
  /** A retry that has not reached its loop yet. If it fails, the run stays as it was. */
  isReopening = false;
  ended?: { ending: RunEnding; at: number };
  readonly leftOnThread: RunState['leftOnThread'];
  hasLeftInput?: boolean;

  constructor(
    readonly host: Host,
    readonly input: RunInput,
    checkpoint?: Checkpoint,
  ) {
    if (checkpoint) checkVersion('checkpoint', checkpoint);
    const state = checkpoint?.state ?? blankState(host);
    if (!checkpoint) this.totals = { models: [], toolFailures: [] };
    this.policy = state.policy;
    this.depth = state.depth;
    this.callers = state.callers ?? [];
    this.callersTools = state.callersTools;
    this.hasTurn = state.thread !== undefined;
    this.undoOnCancel = state.undoOnCancel;
    this.leftOnThread = state.leftOnThread;
    this.hasLeftInput = state.hasLeftInput;
    this.budget = new Budget(this, state);
    this.leases = new Leases(this, state.leases);
    this.ledger = new Ledger(this, state);
    this.mailbox = new Mailbox(this, state.mail);
    this.rejections = new Rejections(this, state.rejections);
    this.calls = new OpenCalls(state.calls);
    this.progress = new Progress(state);
    this.fallbacks = new Fallbacks(this, state.outages);
    this.transcript = new Transcript(
      [...(checkpoint?.messages ?? [])],
      state.thread?.keep,
      [...(state.notices ?? [])],
      () => this.rules,
    );
    if (checkpoint?.earlier) this.transcript.startAfter(checkpoint.earlier);
    this.window = new ContextWindow(this, this.transcript, state.window);
  }

  save(): Checkpoint {
    const { policy, depth, callers, callersTools, undoOnCancel, leftOnThread, hasLeftInput, transcript } = this;
    const state = {
      policy,
      depth,
      callers,
      callersTools,
      undoOnCancel,
      leftOnThread,
      hasLeftInput,
      ...this.budget.save(),
      ...this.ledger.save(),
      ...this.progress.save(),
      leases: this.leases.save(),
      mail: this.mailbox.save(),
      rejections: this.rejections.save(),
      calls: this.calls.save(),
      notices: transcript.notices,
      outages: this.fallbacks.save(),
      window: this.window.save(),
      thread: this.hasTurn ? { keep: transcript.fromThread } : undefined,
    };
    return { version: STATE_VERSIONS.checkpoint, state, messages: transcript.messages, earlier: transcript.earlier };
  }

  /** Whether its task is in its conversation. Compaction keeps that message, and a thread stores it unmarked. */
  get hasBegun(): boolean {
    return this.progress.step > 0 || this.transcript.messages.some((each) => each.role === 'user' && each.task);
  }

  get rules(): Rules {
    const { marksNotices, keepsPeoplesWords } = this.switches;
    return { ...rulesOf(this.policy), marksNotices, keepsPeoplesWords, untrusted: this.policy.untrusted };
  }

  get switches(): Switches {
    return switchesOf(this.policy);
  }

  get caller(): Caller {
    return { agent: this.input.agent, context: this.input.context, trace: this.policy.trace };
  }

  get status(): RunStatus {
    const { approvals, others } = this.waits;
    return {
      runId: this.host.runId,
      agent: this.input.agent,
      state: approvals.length + others.length > 0 ? 'waiting' : this.phase,
      step: this.progress.step,
      usage: this.budget.usage,
      approvals,
      waits: others.length > 0 ? others : undefined,
      unknownOutcomes: this.ledger.unknownOutcomes,
    };
  }

  /** Shows the run's status in listings and in the Temporal UI. */
  publish(totals?: RunTotals, acted?: Acted): void {
    this.host.publish({ ...this.status, totals, acted });
  }

  /** Writes notes into history. Go on with those that it returns: in a replay they have the words of their day. */
  async note<Notes extends Note[]>(...notes: Notes): Promise<Notes> {
    for (const note of notes) {
      if (note.type === 'approval') noteTool(this.acted.approvals, note.approval.tool);
      if (note.type === 'decision') noteTool(this.acted.approvals, note.tool);
    }
    const summary = [...new Set(notes.map(({ type }) => type))].join();
    const noted = await this.host.call('holdfast.note', { ...this.caller, notes }, { ...BOOKKEEPING, summary });
    return noted.type === 'ok' ? (noted.value as Notes) : notes;
  }
}
