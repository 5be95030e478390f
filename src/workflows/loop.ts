import type { Failure, StopReason } from '../protocol';
import { beginCalls, runCalls } from './calls/reply';
import { makeWayForCheckpoint } from './calls/set-aside';
import { hearSettlements } from './effects/outcomes';
import { askModel } from './model/ask-model';
import { compact, shrinkResults } from './model/compact';
import { STOP_NOTICES } from './policy/limits';
import { callsAhead, cannotAfford, needsLease, renewLeases } from './run/affordable';
import { CANCELLED, type Conclusion, failure } from './run/conclusion';
import { hearUndos } from './run/open-undo';
import type { Run } from './run/run';
import { hearMessages } from './waits/mail';

const MAX_UNUSABLE_REPLIES = 3;
const CONTINUE_AS_NEW = { status: 'continue_as_new' } as const;

/** The agent loop. */
export async function loop(run: Run): Promise<Conclusion | typeof CONTINUE_AS_NEW> {
  const firstStep = run.progress.step;
  for (;;) {
    if (run.calls.open) await runCalls(run);
    if (run.calls.open) return CONTINUE_AS_NEW;
    if (run.host.cancelled()) return CANCELLED;
    hearSettlements(run);
    if (run.mailbox.hasUndos) {
      await hearUndos(run);
      continue;
    }
    hearMessages(run);
    if (needsLease(run)) {
      await renewLeases(run);
      continue;
    }
    const limit = limitReached(run);
    if (limit) return stopAt(run, limit);

    const compaction = await compact(run);
    if (typeof compaction === 'object') return compaction;
    if (compaction === 'again' || run.mailbox.isUrgent) continue;
    const isLong = run.host.historyIsLong() && run.progress.step > firstStep;
    if (isLong && (run.calls.setAside.length === 0 || (await makeWayForCheckpoint(run)))) return CONTINUE_AS_NEW;

    const reply = await askModel(run);
    switch (reply.type) {
      case 'answer':
        if (run.mailbox.isUrgent || (run.host.cancelled() && run.host.has('cancel-at-answer'))) break;
        return { status: 'completed', output: reply.output };
      case 'refused':
        return failure(reply.code, reply.message);
      case 'calls':
        beginCalls(run, reply.calls);
        break;
      case 'problem':
        feedBack(run, reply);
        if (run.progress.unusableReplies < MAX_UNUSABLE_REPLIES) break;
        return failure(reply.kind, `No usable reply in ${MAX_UNUSABLE_REPLIES} tries. ${reply.message}`);
      case 'interrupted':
        break;
    }
  }
}

function limitReached(run: Run): StopReason | undefined {
  const { budget, progress } = run;
  if (budget.stop) return budget.stop;
  if (progress.failedSteps >= (budget.limits.failures ?? Infinity)) return 'failures';
  return cannotAfford(run, callsAhead(run));
}

async function stopAt(run: Run, reason: StopReason): Promise<Conclusion> {
  run.mailbox.close();
  const { onLimit } = run.policy;
  const notice = `The run stopped because ${STOP_NOTICES[reason]}.`;
  if (onLimit === 'fail') return { status: 'failed', code: 'limit_exceeded', message: notice, reason };
  if (onLimit === 'answer') await shrinkResults(run);
  const reply =
    onLimit === 'answer' && !cannotAfford(run, 1) ? await askModel(run, { purpose: 'last_answer' }) : undefined;
  if (run.host.cancelled()) return CANCELLED;
  return { status: 'stopped', reason, output: reply?.type === 'answer' ? reply.output : notice };
}

/** Tells the model why its reply was of no use: as the result of each call, if it made any. */
function feedBack({ transcript, progress }: Run, { kind, message }: Failure): void {
  const reply = transcript.messages.at(-1);
  const calls = reply?.role === 'assistant' ? (reply.calls ?? []) : [];
  if (calls.length === 0) transcript.appendFailure('user', { kind, message });
  calls.forEach(() => transcript.appendFailure('tool', { kind, message }));
  progress.recordUnusableReply();
}
