import type {
  Acted,
  ActivityName,
  ApprovalClosing,
  FailureDetails,
  FollowedApproval,
  HandBack,
  Inheritance,
  InputOf,
  OutputOf,
  RunInput,
  RunStatus,
  RunTotals,
  ThreadLeave,
  ThreadMemory,
  ThreadTurn,
} from '../../protocol';
import type { Schedule } from '../policy/schedule';
import type { Change } from '../versions';

export type Unsuccessful =
  /** The last attempt threw. `outOfTime`: there was no time left for another. */
  | { type: 'error'; kind: string; message: string; outOfTime?: boolean; details?: FailureDetails }
  /** Temporal timed the last attempt out. `begun`: it had sent a heartbeat. `silent`: its heartbeats stopped. */
  | { type: 'lost'; message: string; begun: boolean; silent?: boolean; outOfTime?: boolean }
  | { type: 'cancelled'; message: string };

export type Attempted<Value> = { type: 'ok'; value: Value } | Unsuccessful;

/** `firstExecution` is that of the sub-agent, if it started. */
export type Delegated = Attempted<HandBack> & { firstExecution?: string };

/** `refused`: the thread belongs to other labels, and `mismatched` has their names. */
export type Entered = Attempted<ThreadTurn | ThreadMemory> | { type: 'refused'; mismatched: string[] };

export type TellClosing = (closing: ApprovalClosing) => Promise<void>;

/** Everything that a run does to the world. Temporal is one host; `holdfast/testing` has another, in memory. */
export interface Host {
  readonly runId: string;
  readonly taskQueue: string;
  /** The first execution of the run. It tells two runs with one id apart. */
  readonly origin: string;
  /** The current execution, as it was before any reset. */
  readonly execution: string;
  /** The current execution, which a reset replaces. A replay may see another id, so it must never decide a command. */
  liveExecution(): string;
  /** False while a history from before the change is replayed. The first true answer is recorded. */
  has(change: Change): boolean;
  now(): number;
  uuid(): string;
  cancelled(): boolean;
  historyIsLong(): boolean;
  call<Name extends ActivityName>(
    name: Name,
    input: InputOf<Name>,
    schedule: Schedule,
  ): Promise<Attempted<OutputOf<Name>>>;
  /** Resolves when `condition` holds or the time is up. `summary` names the wait in the Temporal UI. */
  wait(condition: () => boolean, timeoutMs: number, summary: string): Promise<unknown>;
  /** Like `wait`, while the run goes on with other work. */
  alarm(timeoutMs: number, isOff: () => boolean): Promise<unknown>;
  /** Shows the state of the run to those who list or inspect it. */
  publish(status: RunStatus & { totals?: RunTotals; acted?: Acted }): void;
  /** Runs a sub-agent. The result is `lost` if the sub-agent ended and no hand-back of its own arrived. */
  delegate(runId: string, input: RunInput, inheritance: Inheritance): Promise<Delegated>;
  /** Has an approval's `onApproval` called and, once it is told of the closing, `onApprovalClosed`. It waits for neither. */
  followApproval(followed: FollowedApproval): Promise<TellClosing>;
  /** Signals a sub-agent once it has started. It is no error if the sub-agent has ended. */
  passOn(subAgent: string, name: 'send' | 'emit' | 'undoCalls', payload: unknown): Promise<void>;
  /** Signals another workflow. A receiver that is gone is no error. */
  signal(workflowId: string, name: string, payload: unknown): Promise<void>;
  /** Waits for the run's turn, and calls `onLate` unless the turn comes at once. */
  enterThread(thread: string, onLate: () => void): Promise<Entered>;
  leaveThread(thread: string, leave: ThreadLeave): Promise<void>;
}
