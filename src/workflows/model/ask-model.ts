import { type Json, type ModelCall, type ModelOutcome, type ModelPolicy, type Verdict } from '../../protocol';
import { codeSpan } from '../../text';
import { type Call, type InvalidCall, toCalls } from '../calls/call';
import { modelOrder } from '../policy/fallbacks';
import { addUsage, usageOfCall } from '../policy/limits';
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

const order = ({ state, host }: Run) => modelOrder(state.policy.models.length, state.outages, host.now());

export const nextModel = (run: Run): ModelPolicy | undefined => run.state.policy.models[order(run)[0] ?? 0];

/** Asks the agent's models in turn until one replies. */
export async function askModel(run: Run, { length, ...question }: Question = {}): Promise<Reply> {
  const { state, host } = run;
  const call = { ...run.caller, ...question, step: state.step + 1, allowTools: run.input.allowTools };
  const transcript = run.transcript.takeDelta(length);
  const causes: string[] = [];
  let onlyOverflows = true;
  let outOfTime = false;
  run.publish();

  for (const index of order(run)) {
    const model = state.policy.models[index]!;
    // A last answer may be due because the time is up.
    const withinMs = question.purpose === 'last_answer' ? model.timeoutMs : run.left.duration;
    const summary = codeSpan([model.name, question.purpose].filter(Boolean).join(': '));
    const attempted = await host.call(
      'holdfast.model',
      { ...call, model: index, transcript },
      { ...modelSchedule(model, withinMs), summary },
    );
    if (attempted.type === 'ok') return record(run, attempted.value, question);
    if (attempted.type === 'cancelled') return INTERRUPTED;

    const overflow = attempted.type === 'error' && attempted.kind === 'context_overflow';
    if (overflow && question.purpose !== 'last_answer' && learnCapacity(run, question.maxBytes)) return INTERRUPTED;
    if (!question.purpose) state.outages[index] = host.now();
    causes.push(`${model.name}: ${attempted.message}`);
    onlyOverflows &&= overflow;
    outOfTime ||= attempted.outOfTime === true;
    if (question.purpose !== 'last_answer' && run.left.duration === 0) break;
  }

  if (outOfTime || run.left.duration === 0) {
    state.stop = 'duration';
    return INTERRUPTED;
  }
  const code = onlyOverflows ? 'context_overflow' : 'model_failed';
  return { type: 'refused', code, message: `No model could answer. ${causes.join(' | ')}` };
}

/** False when compacting since the last overflow has not helped. */
function learnCapacity({ state, transcript }: Run, maxBytes = Infinity): boolean {
  const sent = Math.min(transcript.bytes, maxBytes);
  const { gauge, overflowedAt = Infinity } = state.window;
  const smaller = sent < overflowedAt;
  state.window = smaller ? { gauge, overflowedAt: sent, capacity: Math.floor(sent * 0.7) } : { gauge, overflowedAt };
  return smaller;
}

function record(run: Run, { message, ref, verdict, usage }: ModelOutcome, { purpose }: Question): Reply {
  const { state, transcript } = run;
  state.step++;
  state.window.overflowedAt = undefined;
  if (usage) state.usage = addUsage(state.usage, usageOfCall(usage));
  // Only a deploy that changed the model can get here with a limit on cost, which then cannot be kept.
  if (state.usage.unpriced && state.limits.costUsd !== undefined) state.stop = 'cost';

  const kept =
    purpose === undefined ? verdict.type !== 'refused' : purpose === 'last_answer' && verdict.type === 'answer';
  if (kept) transcript.append(message, ref);
  if (kept && usage) state.window.gauge = { tokens: usage.inputTokens + usage.outputTokens, bytes: transcript.bytes };

  if (verdict.type === 'answer')
    return { type: 'answer', output: verdict.output === undefined ? message.content : verdict.output };
  return verdict.type === 'calls' ? { type: 'calls', calls: toCalls(state.step, message, verdict.calls) } : verdict;
}
