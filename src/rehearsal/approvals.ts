import type { Approval, Decision, ReadyCall } from '../protocol';
import type { Run } from '../workflows/run/run';
import { receiveDecision } from '../workflows/waits/decisions';
import { describe, noteEffect, wasSkippedForMessage } from './answer';
import type { Case } from './case';
import { assumedApprovals, signalsOf, takeDecision } from './decisions';
import type { Move } from './move';
import type { PlayedApproval } from './played';
import type { RecordedCall, Recording } from './recording';
import { wasAttempted } from './script';
import { amountOf } from './steps';

/** Counts the approvals of one played run, and answers them as people did. */
export class Approvals {
  /** By the id of the approval. */
  private readonly asked = new Map<string, PlayedApproval>();
  private readonly answered = new Set<string>();

  constructor(
    private readonly played: Case,
    private readonly run: Run,
    private readonly recording?: Recording,
  ) {}

  note({ id, agent, tool, args, why, from }: Approval, move: Move): void {
    const known = this.asked.get(id);
    move.approval = known ?? { agent, tool, args, why: (!from && move.outsideReason) || why, from };
    if (known) return;
    this.asked.set(id, move.approval);
    this.played.approvals.push(move.approval);
    (move.entry.approvals ??= []).push(move.approval);
  }

  /** An approval that gets no decision here expires, unless a message comes first. */
  async decide(approval: Approval, move: Move): Promise<void> {
    const { played } = this;
    const twin = move.twin?.call;
    const isOvertaken = twin && wasSkippedForMessage(twin) && move.twin?.recording === this.recording;
    if (this.answered.has(approval.id) || isOvertaken) return;
    this.answered.add(approval.id);
    const asked = this.asked.get(approval.id)!;
    const recorded = takeDecision(played, move, approval);
    if (recorded && ((await this.send(approval, signalsOf(recorded, approval))) || recorded.decision === 'expired')) {
      asked.decision = recorded.decision;
      if (recorded.decision === 'edit') this.noteEdit(move.entry, this.run.calls.get(approval.callId));
      return;
    }
    // Nobody had decided in the recording either.
    if (!recorded && twin?.approvals?.some(({ decision }) => !decision || decision === 'withdrawn')) return;

    asked.waits = true;
    const message = `Nobody has decided about ${describe(approval)}.`;
    // The call ran in the recording, so what follows an approval is known.
    const hasRun = twin && (twin.subAgent !== undefined || wasAttempted(twin));
    if (hasRun && (await this.send(approval, assumedApprovals(approval))))
      return played.recordDoubt('undecided', message);
    if (move.entry.effect !== 'read')
      noteEffect(played, move, played.script.takeWrite(move.place, move.tool, approval.args, move.twin)?.call);
    played.stop('undecided', message);
  }

  private noteEdit(entry: RecordedCall, edited: ReadyCall & Pick<RecordedCall, 'args'>): void {
    Object.assign(entry, { askedArgs: entry.askedArgs ?? entry.args, args: edited.args, amount: amountOf(edited) });
  }

  /** Whether they have closed the approval. Today's rules may refuse them, or need more. */
  private async send({ id }: Approval, decisions: Decision[]): Promise<boolean> {
    const isOpen = () => this.run.waits.approvals.some((each) => each.id === id);
    for (const decision of decisions) if (isOpen()) await receiveDecision(this.run, { ...decision, approvalId: id }, 0);
    return !isOpen();
  }
}
