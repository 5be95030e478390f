import type { Json, ReplyProblem, RunErrorCode, StopReason } from '../protocol';
import { askModel, nextModel } from './model/ask-model';
import { compact, shrinkResults } from './model/compact';
import { STOP_NOTICES, wouldPass } from './policy/limits';
import type { Run } from './run/run';
import { settleCalls } from './calls/run-calls';

export type Conclusion =
  | { status: 'completed'; output: Json }
  | { status: 'stopped'; output: Json; reason: StopReason }
  | { status: 'failed' | 'cancelled'; code: RunErrorCode; message: string; reason?: StopReason };

export const CANCELLED: Conclusion = { status: 'cancelled', code: 'cancelled', message: 'The run was cancelled.' };
const MAX_UNUSABLE_REPLIES = 3;

/** The agent loop. It returns undefined to go on in a new execution. */
export async function loop(run: Run): Promise<Conclusion | undefined> {
  const firstStep = run.state.step;
  for (;;) {
    if (run.host.cancelled()) return CANCELLED;
    const limit = limitReached(run);
    if (limit) return stopAt(run, limit);

    const compaction = await compact(run);
    if (compaction === 'again') continue;
    if (compaction !== 'fits') return compaction;
    if (run.host.historyIsLong() && run.state.step > firstStep) return undefined;

    const reply = await askModel(run);
    switch (reply.type) {
      case 'answer':
        return { status: 'completed', output: reply.output };
      case 'refused':
        return { status: 'failed', code: reply.code, message: reply.message };
      case 'calls':
        run.state.unusableReplies = 0;
        await settleCalls(run, reply.calls);
        break;
      case 'problem':
        feedBack(run, reply.kind, reply.message);
        if (++run.state.unusableReplies < MAX_UNUSABLE_REPLIES) break;
        return {
          status: 'failed',
          code: reply.kind,
          message: `No usable reply in ${MAX_UNUSABLE_REPLIES} tries. ${reply.message}`,
        };
      case 'interrupted':
        break;
    }
  }
}

function cannotAfford(run: Run, calls: number): StopReason | undefined {
  const tokens = run.promptTokens;
  return wouldPass(run.left, { tokens, costUsd: tokens * (nextModel(run)?.usdPerInputToken ?? 0) }, calls);
}

function limitReached(run: Run): StopReason | undefined {
  const { stop, failedSteps, limits, policy } = run.state;
  if (stop) return stop;
  if (run.left.duration === 0) return 'duration';
  if (failedSteps >= (limits.failures ?? Infinity)) return 'failures';
  // The last answer has to fit within the limits too.
  return cannotAfford(run, policy.onLimit === 'answer' ? 2 : 1);
}

async function stopAt(run: Run, reason: StopReason): Promise<Conclusion> {
  const { onLimit } = run.state.policy;
  const notice = `The run stopped because ${STOP_NOTICES[reason]}.`;
  if (onLimit === 'fail') return { status: 'failed', code: 'limit_exceeded', message: notice, reason };
  if (onLimit === 'answer') await shrinkResults(run);
  const reply =
    onLimit === 'answer' && !cannotAfford(run, 1) ? await askModel(run, { purpose: 'last_answer' }) : undefined;
  if (run.host.cancelled()) return CANCELLED;
  return { status: 'stopped', reason, output: reply?.type === 'answer' ? reply.output : notice };
}

function feedBack(run: Run, kind: ReplyProblem, message: string): void {
  const reply = run.transcript.messages.at(-1);
  const calls = reply?.role === 'assistant' ? (reply.calls ?? []) : [];
  if (calls.length === 0) run.tell('user', { kind, message });
  calls.forEach(() => run.tell('tool', { kind, message }));
}
