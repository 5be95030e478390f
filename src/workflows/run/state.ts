import {
  type Earlier,
  type Inheritance,
  type LateUndo,
  type Message,
  NO_USAGE,
  type Retry,
  type RunPolicy,
  type SavedRejections,
  type Usage,
} from '../../protocol';
import type { SavedCalls } from '../calls/open-calls';
import type { SavedLedger } from '../effects/ledger';
import type { Host } from '../host/host';
import type { SavedWindow } from '../model/context-window';
import type { LastFailures } from '../model/fallbacks';
import type { SavedMail } from '../waits/mailbox';
import type { SavedBudget } from './budget';
import type { Lease } from './leases';
import type { SavedProgress } from './progress';

/** All that a run knows between two calls, as it is stored. Each part has one owner in `Run`. */
export interface RunState extends SavedBudget, SavedLedger, SavedProgress {
  policy: RunPolicy;
  /** How many runs are above this one. */
  depth: number;
  /** Their agents. */
  callers?: string[];
  /** The tool that each of them called. */
  callersTools?: string[];
  mail?: SavedMail;
  rejections?: SavedRejections;
  /** Only within a step. */
  calls?: SavedCalls;
  notices?: string[];
  leases?: Lease[];
  outages: LastFailures;
  undoOnCancel?: boolean;
  window: SavedWindow;
  /** Set once the run has its turn: how many of the thread's messages still open the transcript. */
  thread?: { keep: number };
  /** Of a run that is retried: what its thread got when it ended before. */
  leftOnThread?: { digest: string; usage: Usage };
  /** Of a run that is retried: it was cancelled in the queue, so its thread has its input already. */
  hasLeftInput?: boolean;
}

/** What a run goes on from in a new execution. */
export interface Checkpoint {
  version: number;
  state: RunState;
  messages: Message[];
  earlier?: Earlier;
}

export const blankState = (host: Host): RunState => ({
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

/** Only Holdfast passes this: to a sub-agent, to the next execution of a long run, to a retry or to an undo. */
export interface Carried {
  inheritance?: Inheritance;
  checkpoint?: Checkpoint;
  retry?: Retry;
  undo?: LateUndo;
}
