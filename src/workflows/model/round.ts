/** One round of requests: the agent's models in turn, until one replies. */
import { type Json, type ModelCall, type ModelOutcome, PASSING_KINDS, type Verdict } from '../../protocol';
import { codeSpan } from '../../text';
import { type Call, type InvalidCall, toCalls } from '../call';
import { learnOfReset } from '../effects/reset';
import { isUnknown } from '../effects/side-effect';
import type { Unsuccessful } from '../host/host';
import { modelSchedule } from '../policy/schedule';
import type { Run } from '../run/run';
import { allowedToolsOf } from '../run/setting';
import { countCutOff, isCutOff, spend } from './cut-off';
import { askLocally } from './local';

export type Reply =
  | Exclude<Verdict, { type: 'calls' | 'answer' }>
  | { type: 'calls'; calls: (Call | InvalidCall)[] }
  | { type: 'answer'; output: Json }
  /** By a cancel, a limit, a reset or an overflow. The state says which, and the loop's checks act on it. */
  | { type: 'interrupted' };

export interface Question extends Pick<ModelCall, 'purpose' | 'maxBytes'> {
  /** How many messages the model sees. Default: all. */
  length?: number;
}

export interface Round {
  reply: Reply;
  /** The time limit left no room for another attempt. */
  outOfTime?: boolean;
  /** The round failed, and a later one may work. `ms` is how long it took. */
  outage?: { cause: string; ms: number; retryAfterMs?: number };
}

type ModelFailure = Exclude<Unsuccessful, { type: 'cancelled' }> & { model: string };

export const INTERRUPTED: Reply = { type: 'interrupted' };

export async function askEachModel(run: Run, { length, ...question }: Question): Promise<Round> {
  const { host, budget, ledger, progress } = run;
  const execution = ledger.hasUndoable ? ledger.execution : undefined;
  const allowed = allowedToolsOf(run);
  const marksNotices = run.switches.marksNotices || undefined;
  const hasActed = (progress.unusableReplies > 0 && ledger.own.some((each) => !isUnknown(each))) || undefined;
  const call = { ...run.caller, ...question, ...allowed, marksNotices, hasActed, step: progress.step + 1, execution };
  const { transcript, pieces } = run.transcript.takeDelta(length);
  const stored = run.transcript.storedPrompt;
  // A last answer may be due because the time is up, so the time limit does not bind it.
  const isLastAnswer = question.purpose === 'last_answer';
  const failures: ModelFailure[] = [];
  const began = host.now();
  run.publish();

  for (const index of run.fallbacks.order) {
    const model = run.policy.models[index]!;
    const withinMs = isLastAnswer ? model.timeoutMs : budget.left.duration;
    const summary = codeSpan([model.name, question.purpose].filter(Boolean).join(': '));
    const request = { ...call, model: index, transcript, stored, pieces: failures.length === 0 ? pieces : undefined };
    const schedule = { ...modelSchedule(model, withinMs), summary };
    const local = model.local ? await askLocally(run, request, schedule) : undefined;
    const isScheduled = !host.cancelled();
    const attempted = local ?? (await host.call('holdfast.model', request, schedule));
    if (isScheduled && isCutOff(run, attempted)) await countCutOff(run, request);
    if (attempted.type === 'cancelled') return { reply: INTERRUPTED };
    if (attempted.type === 'ok') {
      const reply = record(run, attempted.value, question);
      const isPassing = reply.type === 'refused' && reply.passing;
      return isPassing ? { reply, outage: { cause: reply.message, ms: host.now() - began } } : { reply };
    }

    if (attempted.type === 'error' && attempted.details?.resetTo) {
      await learnOfReset(run, attempted.details.resetTo);
      return { reply: INTERRUPTED };
    }
    if (isOverflow(attempted) && !isLastAnswer && run.window.recordOverflow(question.maxBytes))
      return { reply: INTERRUPTED };
    if (!question.purpose) run.fallbacks.recordFailure(index);
    failures.push({ ...attempted, model: model.name });
    if (!isLastAnswer && budget.isOutOfTime) break;
  }
  return failedRound(failures, host.now() - began, budget.isOutOfTime);
}

const isOverflow = (failure: Unsuccessful) => failure.type === 'error' && failure.kind === 'context_overflow';

/** A call that lost its worker in every attempt is no outage: it may be what kills them. */
function failedRound(failures: ModelFailure[], ms: number, isOutOfTime: boolean): Round {
  const cause = failures.map(({ model, message }) => `${model}: ${message}`).join(' | ');
  const code = failures.every(isOverflow) ? 'context_overflow' : 'model_failed';
  const delays = failures.flatMap((each) =>
    each.type === 'error' && PASSING_KINDS.includes(each.kind) ? (each.details?.retryAfterMs ?? 0) : [],
  );
  return {
    reply: { type: 'refused', code, message: `No model could answer. ${cause}` },
    outOfTime: isOutOfTime || failures.some(({ outOfTime }) => outOfTime),
    outage: delays.length > 0 ? { cause, ms, retryAfterMs: Math.min(...delays) } : undefined,
  };
}

function record(run: Run, outcome: ModelOutcome, { purpose }: Question): Reply {
  const { model, message, ref, verdict, usage, prompt, foundBytes } = outcome;
  run.progress.recordReply();
  spend(run, model, usage);
  // The step after a summary has the instructions and tools of the step before it.
  if (typeof prompt === 'object' && !purpose) run.transcript.storedPrompt = prompt.digests;
  const joins = joinsConversation(verdict, purpose);
  if (joins) run.transcript.append(message, ref);
  // A request that the provider or middleware refuses for good would fare no better in the next run.
  if (joins || (!purpose && verdict.type === 'refused' && !verdict.passing)) run.mailbox.recordRead();
  if (foundBytes !== undefined) run.window.recordFoundTools(foundBytes);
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
