import type { Json, ModelCall, ModelOutcome, Verdict } from '../../protocol';
import { codeSpan } from '../../text';
import { type Call, type InvalidCall, toCalls } from '../calls/call';
import { modelSchedule } from '../policy/schedule';
import type { Run } from '../run/run';

export type Reply =
  | Exclude<Verdict, { type: 'calls' | 'answer' }>
  | { type: 'calls'; calls: (Call | InvalidCall)[] }
  | { type: 'answer'; output: Json }
  /** By a cancel, the time limit or an overflow. The state says which, and the loop's checks act on it. */
  | { type: 'interrupted' };

interface Question extends Pick<ModelCall, 'purpose' | 'maxBytes'> {
  /** How many messages the model sees. Default: all. */
  length?: number;
}

const INTERRUPTED: Reply = { type: 'interrupted' };

/** Asks the agent's models in turn until one replies. */
export async function askModel(run: Run, { length, ...question }: Question = {}): Promise<Reply> {
  const { host, budget } = run;
  const call = { ...run.caller, ...question, step: run.progress.step + 1, allowTools: run.input.allowTools };
  const transcript = run.transcript.takeDelta(length);
  // A last answer may be due because the time is up, so the time limit does not bind it.
  const isLastAnswer = question.purpose === 'last_answer';
  const causes: string[] = [];
  let onlyOverflows = true;
  let outOfTime = false;
  run.publish();

  for (const index of run.fallbacks.order) {
    const model = run.policy.models[index]!;
    const withinMs = isLastAnswer ? model.timeoutMs : budget.left.duration;
    const summary = codeSpan([model.name, question.purpose].filter(Boolean).join(': '));
    const attempted = await host.call(
      'holdfast.model',
      { ...call, model: index, transcript },
      { ...modelSchedule(model, withinMs), summary },
    );
    if (attempted.type === 'ok') return record(run, attempted.value, question);
    if (attempted.type === 'cancelled') return INTERRUPTED;

    const overflow = attempted.type === 'error' && attempted.kind === 'context_overflow';
    if (overflow && !isLastAnswer && run.window.recordOverflow(question.maxBytes)) return INTERRUPTED;
    if (!question.purpose) run.fallbacks.recordFailure(index);
    causes.push(`${model.name}: ${attempted.message}`);
    onlyOverflows &&= overflow;
    outOfTime ||= attempted.outOfTime === true;
    if (!isLastAnswer && budget.isOutOfTime) break;
  }

  if (outOfTime || budget.isOutOfTime) {
    budget.stopFor('duration');
    return INTERRUPTED;
  }
  const code = onlyOverflows ? 'context_overflow' : 'model_failed';
  return { type: 'refused', code, message: `No model could answer. ${causes.join(' | ')}` };
}

function record(run: Run, { message, ref, verdict, usage }: ModelOutcome, { purpose }: Question): Reply {
  run.progress.recordReply();
  run.budget.spendOnModel(usage);
  const joins = joinsConversation(verdict, purpose);
  if (joins) run.transcript.append(message, ref);
  run.window.recordReply(joins ? usage : undefined);

  if (verdict.type === 'answer')
    return { type: 'answer', output: verdict.output === undefined ? message.content : verdict.output };
  if (verdict.type === 'calls') return { type: 'calls', calls: toCalls(run.progress.step, message, verdict.calls) };
  return verdict;
}

function joinsConversation({ type }: Verdict, purpose: Question['purpose']): boolean {
  if (purpose === 'summary') return false;
  return purpose === 'last_answer' ? type === 'answer' : type !== 'refused';
}
