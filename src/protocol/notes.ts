/** What only the workflow knows, written into history for `events()`, `show` and the logs. */
import type { Approval, Decision, IgnoredBecause } from './approvals';
import type { FileRef } from './files';
import type { Json } from './json';
import type { MailRefusal } from './mail';
import type { FailureKind } from './messages';
import type { CallUsage, RunEnding, UndoReport } from './run';
import type { Wait, WaitOutcome } from './waits';

export interface ToolNote {
  type: 'tool';
  callId: string;
  tool: string;
  status: 'done' | 'failed' | 'unknown';
  /** The result, or the failure's message. */
  content: string;
  files?: FileRef[];
  kind?: FailureKind;
  /** Where the result came from, when not from running the tool. */
  via?: 'key' | 'reconcile' | 'person' | 'agent';
}

export type Note =
  | ToolNote
  /** It comes again, with the same `id` and a new `callId`, when the model makes the call again after a message. */
  | { type: 'approval'; approval: Approval }
  | {
      type: 'decision';
      approvalId: string;
      callId: string;
      tool: string;
      /** `withdrawn`: the call will not run anyway, as after a cancel. Its `reason` says why. */
      decision: Decision | { type: 'expired' | 'withdrawn'; reason?: string };
      waitedMs: number;
      requestId?: string;
      /** A person rejected the call when they lifted its pause. No approval has this `approvalId`. */
      paused?: true;
    }
  /** One of several people has approved, and the approval still waits. */
  | { type: 'approved'; approval: Approval; decision: Decision; requestId?: string }
  | {
      type: 'decision_ignored';
      because: IgnoredBecause;
      message: string;
      approvalId?: string;
      by?: string;
      requestId?: string;
    }
  /** The run has accepted a message or an event. */
  | { type: 'message'; text: string; files?: FileRef[]; id?: string; requestId?: string }
  /** The run ended before a model read a message that steered it. `to` is the run that has the message. */
  | { type: 'message_forwarded'; to: string; id?: string; requestId?: string }
  | { type: 'emitted'; event: string; payload?: Json; id?: string; requestId?: string }
  | ({ type: 'signal_refused'; signal: 'send' | 'emit'; id?: string; requestId?: string } & MailRefusal)
  /** Its payload does not fit the schema of the tool that waits for it. */
  | { type: 'event_ignored'; event: string; id: string; message: string }
  | { type: 'wait'; wait: Wait }
  | { type: 'wait_ended'; wait: Wait; outcome: WaitOutcome; waitedMs: number }
  /** A cancel or the time limit cut off a request that was sent. `usage` is the estimate that the run counts for it. */
  | { type: 'model_cut_off'; step: number; model: string; purpose?: 'last_answer' | 'summary'; usage: CallUsage }
  | { type: 'compacted'; method: 'shrink' | 'summary'; fromBytes: number; toBytes: number }
  /** A run that had ended goes on. */
  | { type: 'retried'; after: RunEnding['status']; by?: string }
  /** A person has asked to reverse the side effects of a run that had ended or, with `whileOpen`, of one that goes on. */
  | { type: 'undo_requested'; by?: string; whileOpen?: true }
  /** What became of the calls that a person chose to undo. */
  | { type: 'undo_finished'; requestId: string; report: UndoReport }
  | { type: 'end'; ending: RunEnding; afterUndo?: true };
