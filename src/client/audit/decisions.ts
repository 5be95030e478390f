import type { Approval, Decision, Json } from '../../protocol';
import { walkRun } from '../history/walk';
import type { AuditRow } from './options';
import { type Found, rowBase, type Source } from './scan';

/** One person's answer to an approval, or its end with no answer. Its `args` are those that were asked about. */
export interface ListedDecision extends AuditRow, Pick<Approval, 'from' | 'requestedAt'> {
  approvalId: string;
  /** `paused`: a person rejected a held call when they lifted its pause. */
  why: Approval['why'] | 'paused';
  /** `withdrawn`: the call would not have run anyway, as after a cancel. */
  decision: Decision['type'] | 'expired' | 'withdrawn';
  by?: string;
  reason?: string;
  /** Of an `edit`. */
  editedArgs?: Json;
  /** Of `happened`. */
  result?: Json;
}

type Question = Pick<ListedDecision, 'callId' | 'tool' | 'args' | 'approvalId' | 'why' | 'from' | 'requestedAt'>;

function questionOf({ id: approvalId, callId, tool, args, why, from, requestedAt }: Approval): Question {
  return { callId, tool, args, approvalId, why, from, requestedAt };
}

export const DECISIONS: Source<ListedDecision> = {
  tools: 'approvals',
  async read(server, last, matches) {
    const rows: Found<ListedDecision>[] = [];
    // Each of these is keyed by the run's id, and then an approval's or a call's.
    const approvals = new Map<string, Approval>();
    const argsOfCalls = new Map<string, Json>();
    const requests = new Set<string>();

    const { executionIds } = await walkRun(server, last, ({ actor, at, events }) => {
      const named = (id: string) => `${actor.runId} ${id}`;
      for (const event of events) {
        if (event.type === 'approval') approvals.set(named(event.approval.id), event.approval);
        if (event.type === 'tool_start' && !event.undo) argsOfCalls.set(named(event.callId), event.args);
        if (event.type !== 'decision' && event.type !== 'approved') continue;

        let question: Question;
        if (event.type === 'approved') question = questionOf(event.approval);
        else if (event.paused) {
          const { callId, tool, approvalId, waitedMs } = event;
          const requestedAt = new Date(Date.parse(at) - waitedMs).toISOString();
          question = { callId, tool, args: argsOfCalls.get(named(callId))!, approvalId, why: 'paused', requestedAt };
        } else question = questionOf(approvals.get(named(event.approvalId))!);

        // A reset applies a decision's signal again.
        const request = event.requestId && named(`${question.approvalId} ${event.requestId}`);
        if (request && requests.has(request)) continue;
        if (request) requests.add(request);
        if (!matches(actor, question.tool, at)) continue;

        const { decision } = event;
        const by = 'by' in decision ? decision.by : undefined;
        rows.push({
          // Several people can approve within one workflow task, and so at one time.
          id: named(`${question.approvalId} ${by ?? ''}`).trim(),
          time: at,
          ...rowBase(actor),
          ...question,
          decision: decision.type,
          by,
          reason: decision.reason,
          editedArgs: decision.type === 'edit' ? decision.args : undefined,
          result: decision.type === 'happened' ? decision.result : undefined,
        });
      }
    });
    return { rows, executionIds };
  },
};
