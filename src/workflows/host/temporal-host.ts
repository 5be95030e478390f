import { RawValue } from '@temporalio/common';
import * as temporal from '@temporalio/workflow';
import {
  type ActivityName,
  approvalWorkflowId,
  type FailureDetails,
  type FollowedApproval,
  type HandBack,
  type Inheritance,
  type InputOf,
  memoOfTags,
  type OutputOf,
  parseHandBack,
  parseThreadTurn,
  parseTurnRefused,
  type RunInput,
  type RunPolicy,
  type RunStatus,
  SIGNALS,
  taskOf,
  type ThreadLeave,
  THREAD_KEY,
  type ThreadTurn,
  threadWorkflowId,
  WORKFLOWS,
} from '../../protocol';
import { codeSpan, isObject } from '../../text';
import { type Schedule, TEMPORAL_ACCESS } from '../policy/schedule';
import { type Rules, rulesOf } from '../rules';
import type { Change } from '../versions';
import { activityOptions } from './activity-options';
import type { Attempted, Delegated, Entered, Host, TellClosing, Unsuccessful } from './host';
import { Publisher } from './publisher';
import { scheduleActivity, scheduleLocalActivity, shieldFromCancel } from './sdk-internals';
import { checksSignals, onConvertedSignal, onSignal } from './signals';

const CANCELLED: Unsuccessful = { type: 'cancelled', message: 'The run was cancelled.' };
const FIRST_REJOIN_MS = 2_000;
const MAX_REJOIN_MS = 86_400_000;

/** The host of a real run. Create it in the workflow's root scope, and use it in a scope that cannot be cancelled. */
export class TemporalHost implements Host {
  readonly runId = temporal.workflowInfo().workflowId;
  readonly taskQueue = temporal.workflowInfo().taskQueue;
  readonly origin = temporal.workflowInfo().firstExecutionRunId;
  readonly execution = temporal.workflowInfo().originalExecutionRunId;
  private cancelRequested = false;
  private readonly scopes = new Set<temporal.CancellationScope>();
  private hasTurn = false;
  /** What came with the turn. Absent only in a stored history, where the run then reads the thread itself. */
  private turn?: ThreadTurn;
  /** The names of the labels for which the thread has refused the run. */
  private mismatched?: string[];
  /** Those that arrived since the current sub-agent was asked for. A reset applies other sub-agents' signals again. */
  private handBacks: unknown[] = [];
  private subAgentStart?: Promise<unknown>;
  private followerStart?: Promise<unknown>;
  private readonly publisher: Publisher;

  constructor(
    task: string,
    private readonly policy: () => RunPolicy,
  ) {
    this.publisher = new Publisher(task, policy, (change) => this.has(change));
    shieldFromCancel();
    temporal.CancellationScope.current().cancelRequested.catch(() => {
      this.cancelRequested = true;
      for (const scope of this.scopes) scope.cancel();
    });
    onSignal(SIGNALS.turn, (signal) => this.receiveTurn(signal));
    onSignal(SIGNALS.turnRefused, (signal) => {
      const mismatched = parseTurnRefused(signal);
      if (mismatched && !this.hasTurn && temporal.patched('thread-labels' satisfies Change))
        this.mismatched = mismatched;
    });
    onConvertedSignal(SIGNALS.handBack, (signal) => {
      if (isObject(signal) && signal.ending) this.handBacks.push(signal);
    });
  }

  private receiveTurn(signal: unknown): void {
    if (!parseThreadTurn(signal) && (this.hasTurn || checksSignals())) return;
    this.hasTurn = true;
    if (isObject(signal) && isObject(signal.conversation)) this.turn = signal as unknown as ThreadTurn;
  }

  has = (change: Change) => this.policy().changes?.includes(change) || temporal.patched(change);
  now = () => Date.now();
  uuid = () => temporal.uuid4();
  cancelled = () => this.cancelRequested;
  historyIsLong = () => temporal.workflowInfo().continueAsNewSuggested;

  liveExecution = () => temporal.workflowInfo().runId;

  /**
   * A replay after a reset sees the new id even in the old part of the history. So this may go into the arguments
   * of a command, which replay does not compare, but must never decide whether there is one.
   */
  wasReset = () => this.liveExecution() !== this.execution;

  async wait(condition: () => boolean, timeoutMs: number, summary: string): Promise<void> {
    if (timeoutMs > 0 && !condition()) await temporal.condition(condition, timeoutMs, { summary });
  }

  alarm = (timeoutMs: number, isOff: () => boolean) => this.wait(isOff, timeoutMs, 'expiry of approvals');

  call<Name extends ActivityName>(
    name: Name,
    input: InputOf<Name>,
    schedule: Schedule,
  ): Promise<Attempted<OutputOf<Name>>> {
    const { onCancel, local } = schedule;
    const options = activityOptions(schedule);
    const { heartbeatMs: heartbeatTimeout, startWithinMs: scheduleToStartTimeout, taskQueue } = schedule;
    return this.attempt(onCancel !== 'ignore', () =>
      local
        ? scheduleLocalActivity(name, [input], options)
        : scheduleActivity(name, [input], { ...options, heartbeatTimeout, scheduleToStartTimeout, taskQueue }),
    );
  }

  publish = (status: RunStatus) => this.publisher.publish(status);

  async delegate(workflowId: string, input: RunInput, inheritance: Inheritance): Promise<Delegated> {
    this.handBacks = [];
    let firstExecution: string | undefined;
    const attempted = await this.attempt(true, async () => {
      const start = temporal.startChild(WORKFLOWS.run, {
        workflowId,
        args: [input, { inheritance: { ...inheritance, wasReset: inheritance.wasReset || this.wasReset() } }],
        memo: memoOfTags({ labels: input.labels, thread: inheritance.thread?.name }),
        cancellationType: 'WAIT_CANCELLATION_COMPLETED',
        parentClosePolicy: 'REQUEST_CANCEL',
        staticSummary: codeSpan(`${input.agent}: ${taskOf(input.input)}`),
      });
      this.subAgentStart = start;
      const child = await start;
      firstExecution = child.firstExecutionRunId;
      await child.result();
    });
    const begun = firstExecution !== undefined;
    const own = this.handBacks.map(parseHandBack).findLast((each) => begun && each?.firstExecution === firstExecution);
    const last = this.handBacks.at(-1) as HandBack | undefined;
    const back = own === last || this.has('match-hand-back') ? own : last;
    if (back) return { type: 'ok', value: back };
    if (!begun && attempted.type !== 'ok') return attempted;
    return { type: 'lost', begun, firstExecution, message: rulesOf(this.policy()).words.subAgentLost };
  }

  /** They start one at a time: each carries the run's context, and Temporal terminates a run that sends 4 MB in one task. */
  async followApproval(followed: FollowedApproval): Promise<TellClosing> {
    const { id, tool, runId } = followed.approval;
    const workflowId = approvalWorkflowId(this.execution, id);
    const start = () =>
      temporal.startChild(WORKFLOWS.approval, {
        workflowId,
        args: [followed],
        parentClosePolicy: 'REQUEST_CANCEL',
        staticSummary: codeSpan(`hooks of the approval of ${tool} in ${runId}`),
      });
    const earlier = this.followerStart;
    await (this.followerStart = temporal.CancellationScope.nonCancellable(async () => {
      await earlier;
      await this.attempt(false, start);
    }));
    return (closing) =>
      temporal.CancellationScope.nonCancellable(() => this.signal(workflowId, SIGNALS.approvalClosed, closing));
  }

  async passOn(subAgent: string, name: string, payload: unknown): Promise<void> {
    await this.subAgentStart?.catch(() => {});
    await this.signal(subAgent, name, new RawValue(payload));
  }

  /** A waiting run joins the queue again now and then, because deleting a thread deletes its queue. */
  async enterThread(thread: string, onLate: () => void): Promise<Entered> {
    const hasAnswer = () => this.hasTurn || this.mismatched !== undefined;
    const awaitTurn = (ms: number) =>
      this.wait(() => hasAnswer() || this.cancelRequested, ms, 'its turn on the thread');
    const clientJoins = temporal.workflowInfo().memo?.[THREAD_KEY] !== undefined && !this.policy().delayMs;
    if (clientJoins && this.has('thread-by-reference')) await awaitTurn(FIRST_REJOIN_MS);
    if (!hasAnswer()) onLate();
    for (let waitMs = FIRST_REJOIN_MS; !hasAnswer(); waitMs = Math.min(waitMs * 2, MAX_REJOIN_MS)) {
      const joined = await this.call('holdfast.joinThread', thread, TEMPORAL_ACCESS);
      if (joined.type !== 'ok') return joined;
      await awaitTurn(waitMs);
    }
    if (this.mismatched) return { type: 'refused', mismatched: this.mismatched };
    if (this.turn && !this.cancelRequested && this.has('thread-by-reference')) return { type: 'ok', value: this.turn };
    return this.call('holdfast.readThread', thread, TEMPORAL_ACCESS);
  }

  async leaveThread(thread: string, leave: ThreadLeave): Promise<void> {
    await this.signal(threadWorkflowId(thread), SIGNALS.leave, leave);
  }

  async signal(workflowId: string, name: string, payload: unknown): Promise<void> {
    await this.attempt(false, () => temporal.getExternalWorkflowHandle(workflowId).signal(name, payload));
  }

  private async attempt<Value>(cancellable: boolean, work: () => Promise<Value>): Promise<Attempted<Value>> {
    if (cancellable && this.cancelRequested) return CANCELLED;
    // A signal's handler runs in the root scope, where a cancel would drop all its work.
    const needsShield = temporal.CancellationScope.current().consideredCancelled && this.has('signal-during-cancel');
    const scope = new temporal.CancellationScope({ cancellable: !needsShield });
    if (cancellable) this.scopes.add(scope);
    try {
      return { type: 'ok', value: await scope.run(work) };
    } catch (error) {
      if (error instanceof temporal.TemporalFailure) return explain(error, rulesOf(this.policy()));
      throw error;
    } finally {
      this.scopes.delete(scope);
    }
  }
}

function explain(failure: temporal.TemporalFailure, { words }: Rules): Unsuccessful {
  if (temporal.isCancellation(failure)) return CANCELLED;
  const wrapped = failure instanceof temporal.ActivityFailure;
  const cause = (wrapped && failure.cause) || failure;
  const outOfTime = wrapped && failure.retryState === 'TIMEOUT';
  if (!(cause instanceof temporal.TimeoutFailure)) {
    const thrown = cause instanceof temporal.ApplicationFailure ? cause : undefined;
    const details = thrown?.details?.[1] as FailureDetails | undefined;
    return { type: 'error', kind: thrown?.type || 'transient', message: cause.message, outOfTime, details };
  }
  const message =
    cause.timeoutType === 'SCHEDULE_TO_START'
      ? words.notTaken
      : cause.timeoutType === 'SCHEDULE_TO_CLOSE'
        ? words.outOfTime
        : words.workerLost;
  return {
    type: 'lost',
    message,
    begun: cause.lastHeartbeatDetails != null,
    silent: cause.timeoutType === 'HEARTBEAT',
    outOfTime,
  };
}
