/** Writes down what today's agent does, in the shape of a recording's steps. */
import type { ModelCall, ModelOutcome, ReadyCall, ToolNote, ToolVerdict } from '../protocol';
import type { RecordedCall, RecordedStep } from './recording';

export const amountOf = ({ quota }: ReadyCall): number | undefined =>
  quota && 'amount' in quota ? quota.amount : undefined;

export function stepOf({ step, purpose }: ModelCall, { model, message, verdict, usage }: ModelOutcome): RecordedStep {
  const made = (message.calls ?? []).map(({ name, args }) => ({ tool: name, args }));
  const calls = (verdict.type === 'calls' ? verdict.calls : []).map((prepared, index): RecordedCall => {
    const call = { id: `${step}.${index + 1}`, ...made[index]!, outcome: 'open' as const };
    if ('error' in prepared) return call;
    return { ...call, effect: prepared.policy.effect, args: prepared.args ?? call.args, amount: amountOf(prepared) };
  });
  const problem = verdict.type === 'problem' ? { kind: verdict.kind, message: verdict.message } : undefined;
  return { purpose, model, reply: { text: message.content, calls: made }, problem, usage, calls };
}

export function resultOfNote({ status, content, kind, via }: ToolNote): Partial<RecordedCall> {
  return { outcome: status === 'failed' && !via ? 'not_run' : status, result: content, kind, via };
}

/** The loop writes a note for any other verdict. */
export function resultOfVerdict(verdict: ToolVerdict): Partial<RecordedCall> | undefined {
  if (verdict.type === 'done')
    return { outcome: 'done', result: verdict.content, via: verdict.bypassed ? 'middleware' : undefined };
  if (verdict.type !== 'failed') return undefined;
  const { kind, message, hint } = verdict.error;
  return { outcome: kind === 'not_run' ? 'not_run' : 'failed', result: message, kind, hint };
}
