import type { Caller, Failure, Note, RunEnding, RunInput, RunPhase, RunStatus } from '../../protocol';
import { BYTES_PER_TOKEN } from '../../text';
import { Approvals } from '../waits/approvals';
import type { HandBack, Host } from '../host/host';
import { unknownOutcomes } from '../policy/effects';
import { type Budget, NO_USAGE, remaining } from '../policy/limits';
import { BOOKKEEPING } from '../policy/schedule';
import type { Checkpoint, RunState } from './state';
import { Transcript } from '../model/transcript';

const blankState = (host: Host): RunState => ({
  policy: { limits: {}, onLimit: 'stop', approvalTimeoutMs: 0, models: [], promptBytes: 0 },
  limits: {},
  depth: 0,
  origin: host.origin,
  step: 0,
  usage: NO_USAGE,
  perTool: {},
  startedAt: host.now(),
  waitedMs: 0,
  failedSteps: 0,
  unusableReplies: 0,
  repeats: [],
  outages: {},
  ledger: [],
  unanswered: [],
  wasReset: false,
  window: {},
});

/** One run: its state, and the views of it that several steps need. */
export class Run {
  readonly state: RunState;
  readonly transcript: Transcript;
  readonly approvals = new Approvals(this);
  phase: RunPhase = 'running';
  /** The execution that writes are meant for. It changes when one of them finds that the run was reset. */
  execution: string;

  constructor(
    readonly host: Host,
    readonly input: RunInput,
    checkpoint?: Checkpoint,
  ) {
    this.state = checkpoint?.state ?? blankState(host);
    this.transcript = new Transcript(checkpoint?.messages ?? []);
    this.execution = host.execution;
  }

  get caller(): Caller {
    return { agent: this.input.agent, context: this.input.context, trace: this.state.policy.trace };
  }

  get left(): Budget {
    const { limits, usage, startedAt, waitedMs } = this.state;
    return remaining(limits, { ...usage, duration: this.host.now() - startedAt - waitedMs });
  }

  /** The next prompt: what the server counted last time, plus an estimate for what is new. */
  get promptTokens(): number {
    const { gauge = { tokens: 0, bytes: -this.state.policy.promptBytes } } = this.state.window;
    return gauge.tokens + Math.ceil((this.transcript.bytes - gauge.bytes) / BYTES_PER_TOKEN);
  }

  /** Never more than the usual figure, since a server that silently truncates its input counts too few tokens. */
  get bytesPerToken(): number {
    return Math.min(BYTES_PER_TOKEN, (this.transcript.bytes + this.state.policy.promptBytes) / this.promptTokens);
  }

  get status(): RunStatus {
    const { runId } = this.host;
    const { step, usage, ledger } = this.state;
    const approvals = this.approvals.list();
    const state = approvals.length > 0 ? 'waiting' : this.phase;
    return {
      runId,
      agent: this.input.agent,
      state,
      step,
      usage,
      approvals,
      unknownOutcomes: unknownOutcomes(ledger, runId),
    };
  }

  handBack(ending: RunEnding): HandBack {
    const { ledger, perTool, waitedMs, wasReset } = this.state;
    return { ending, ledger, perTool, waitedMs, wasReset };
  }

  publish(): void {
    this.host.publish(this.status);
  }

  async note(...notes: Note[]): Promise<void> {
    const summary = [...new Set(notes.map(({ type }) => type))].join();
    await this.host.call('holdfast.note', { ...this.caller, notes }, { ...BOOKKEEPING, summary });
  }

  /** Tells the model of a failure. The worker words it. */
  tell(role: 'user' | 'tool', { message, ...error }: Failure): void {
    this.transcript.append({ role, content: message, error });
  }

  /** Time spent in `wait` is no working time. */
  async idle<Value>(wait: () => Promise<Value>): Promise<Value> {
    const since = this.host.now();
    const value = await wait();
    this.state.waitedMs += this.host.now() - since;
    return value;
  }
}
