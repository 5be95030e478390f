/** Decides what happens to a call next. It is pure. docs/architecture.md has the same rules as a table. */
import {
  type CallQuota,
  type DecisionType,
  type DroppedEffect,
  factsField,
  type KeyRecord,
  type Rejection,
  type StopReason,
} from '../../protocol';
import { explainDoubt } from '../../protocol/doubted-targets';
import { digestOfValue } from '../../protocol/values';
import {
  type Call,
  digestOf,
  failed,
  isApproved,
  notRun,
  rejected,
  type Result,
  SKIPPED_FOR_NEW_MESSAGE,
} from '../call';
import type { Full } from '../effects/ledger';
import { fromRecord, isSameCall, isUnknown, toRecord, type UnknownEffect } from '../effects/side-effect';
import { STOP_NOTICES } from '../policy/limits';
import type { ReasonsToAsk } from '../waits/waits';

/** What the run knows that bears on one call. */
export interface Known {
  cancelled: boolean;
  /** A person has said something since the model's reply. */
  hasNews: boolean;
  /** The limit at which the run is stopping. */
  stop?: StopReason;
  /** Present if the call has given one result as often as `limit` allows. `loop`: the model has been told that before. */
  repeated?: { limit: number; isLoop: boolean };
  /** The call has a key that the run's callers may know, and they have not answered about it. */
  mustAskCallers: boolean;
  /** The finished call with the same key, of this run or its callers. */
  finished?: KeyRecord['finished'];
  hasToolCallsLeft: boolean;
  /** The limit that the ledger would pass with this call. */
  ledgerLimit?: Full & { stopsRun: boolean };
  /** The unknown outcomes in the ledger that the call may repeat. */
  mayRepeat: UnknownEffect[];
  /** What the call's tool did in turns that the run has dropped from its thread, oldest first. */
  dropped?: DroppedEffect[];
  /** The run has called that tool since. */
  hasActedSinceDrop?: boolean;
  /** The run's execution, if the run was reset. */
  resetAs?: string;
  autoApprove: boolean;
  /** The call has an approval, open or closed, whose outcome it has not taken yet. */
  hasApproval: boolean;
  /** A person has rejected the same call, and nobody has spoken since. */
  rejection?: Rejection;
  /** A person has undone the same action, and nobody has spoken since. */
  wasUndone?: boolean;
  /** The call has a quota, or a key that other runs share. */
  isShared: boolean;
  /** How often a shared key has told the run of a change. */
  keyChanges: number;
}

/** `stop` is the limit that then ends the run. */
export type Answer = { type: 'answer'; result: Result; stop?: StopReason };

export type Move =
  | { type: 'ask_callers' }
  | Answer
  | { type: 'release' }
  | { type: 'await_unpause' }
  | { type: 'await_decision' }
  | { type: 'take_settlement'; earlier: UnknownEffect }
  | { type: 'peek' }
  | { type: 'ask_person'; reasons: ReasonsToAsk }
  | { type: 'reserve' }
  | { type: 'run' };

/** The first rule that fits gives the move. */
export function plan(call: Call, known: Known): Move {
  if (known.mustAskCallers && !call.callersSilent) return { type: 'ask_callers' };
  const answer = answerWithoutRunning(call, known);
  if (call.shared) return { type: answer || call.held ? 'release' : 'run' };
  if (answer) return answer;
  if (call.held) return { type: 'await_unpause' };
  // A person who has been asked is heard, even if the reason for asking has gone since.
  if (known.hasApproval) return { type: 'await_decision' };
  const settled = known.mayRepeat.find(({ settlement }) => settlement);
  if (settled) return { type: 'take_settlement', earlier: settled };
  // Of two equal calls, a person may approve one and reject the other.
  if (known.rejection && !isApproved(call)) return { type: 'answer', result: rejected(known.rejection.reason) };
  const reasons = reasonsToAsk(call, known);
  // Nobody is asked to approve what another run has done.
  if (reasons && isSeenStale(call, known)) return { type: 'peek' };
  if (reasons) return { type: 'ask_person', reasons };
  return { type: known.isShared ? 'reserve' : 'run' };
}

export const isSeenStale = ({ seen }: Call, { isShared, keyChanges }: Known): boolean =>
  isShared && seen?.keyChanges !== keyChanges;

const answer = (result: Result, stop?: StopReason): Answer => ({ type: 'answer', result, stop });

function answerWithoutRunning(call: Call, known: Known): Answer | undefined {
  const { stop, repeated } = known;
  if (known.cancelled) return answer(notRun('the run was cancelled'));
  if (known.hasNews) return answer(SKIPPED_FOR_NEW_MESSAGE);
  if (stop) return answer(notRun(`the run is stopping because ${STOP_NOTICES[stop]}`), stop);
  if (repeated) return answer(repeatedResult(repeated.limit), repeated.isLoop ? 'loop' : undefined);
  if (known.mustAskCallers) return answer(notRun("the calling agent's record of side effects could not be read"));
  const finished = known.finished ?? (call.seen?.key?.type === 'done' ? call.seen.key : undefined);
  if (finished) return answer(finished.digest === digestOf(call.args) ? recorded(finished) : conflictWith(finished));
  const dropped = known.dropped?.findLast(({ status, digest }) => status === 'done' && digest === digestOf(call.args));
  const isLatest = dropped === known.dropped?.at(-1) && !known.hasActedSinceDrop;
  if (dropped) return answer(isLatest ? recorded(dropped) : doneBeforeOthers(dropped));
  if (!known.hasToolCallsLeft) return answer(notRun('the limit on tool calls is reached'), 'tool_calls');
  const { ledgerLimit } = known;
  if (!ledgerLimit) return undefined;
  return answer(notRun(whyFull(ledgerLimit)), ledgerLimit.stopsRun ? 'side_effects' : undefined);
}

const whyFull = (full: Full): string =>
  'maxWrites' in full
    ? `this run has reached its limit of ${full.maxWrites} writes that have an undo, a key or an unknown outcome`
    : `this run can keep no more than its ${full.writes} writes, since a run has ${full.maxBytes} bytes for their arguments and results`;

const repeatedResult = (limit: number): Result =>
  failed({
    kind: 'repeated',
    message: `This call has given the same result ${limit} times and nothing has changed, so it did not run again.`,
  });

const recorded = ({ result = '(no longer kept)' }: { result?: string }): Result => ({
  status: 'done',
  via: 'key',
  content: `This action was already done and did not run again. Its recorded result:\n${result}`,
});

/** A later call of the tool may have reversed it, so it does not count as done. */
const doneBeforeOthers = ({ result = '(no longer kept)' }: DroppedEffect): Result =>
  failed({
    kind: 'not_run',
    message: `This call did not run again: it was done in a dropped turn, before other calls of its tool. Its result then:\n${result}`,
    hint: 'If it has to be done once more, end your reply by asking the user.',
  });

/** It quotes the arguments of a call that another run may have made, after reading outside text. */
const conflictWith = ({ brief, untrusted }: { brief: string; untrusted?: string }): Result => ({
  ...factsField({ untrusted }),
  ...failed({
    kind: 'key_conflict',
    message: `This call conflicts with a finished one that has the same key and other arguments: ${brief}. It did not run.`,
  }),
});

export const unknownReason = ({ runId, callId }: Pick<UnknownEffect, 'runId' | 'callId'>): string =>
  `unknown ${runId} ${callId}`;

/** It holds the amount, so an edit that changes the amount is asked about again. */
export const quotaReason = (quota: CallQuota): string =>
  'id' in quota ? `quota ${quota.id} ${quota.amount}` : 'quota';

/** It holds the key, so an edit to another key is asked about again. */
const repeatReason = ({ keyId }: Call, id = ''): string => `repeat ${keyId} ${id}`;

/** The ids of its key's `repeat` answers that a person has approved. */
export function approvedRepeats(call: Call): string[] {
  const start = repeatReason(call);
  return call.cleared.filter((name) => name.startsWith(start)).map((name) => name.slice(start.length));
}

/** One reason to ask a person. `names` are what an approval clears, and `decisions` are offered besides the tool's. */
interface Reason extends Pick<ReasonsToAsk, 'why' | 'names' | 'earlier' | 'untrusted'> {
  explanation?: string;
  decisions?: DecisionType[];
}

/** Undefined if the call needs nobody, or if a person has approved each of its reasons. */
export function reasonsToAsk(call: Call, known: Known): ReasonsToAsk | undefined {
  // The user is asked first and apart, so that their answer clears nothing that staff have to judge.
  if (call.from && !call.confirmedBy && !known.autoApprove) return confirmation(call);
  // The first of these is the approval's `why`.
  const reasons = [unknownOutcome, reset, repeat, afterUndo, afterRewind, overQuota, outsideText, toolPolicy].flatMap(
    (rule) => rule(call, known) ?? [],
  );
  const names = reasons.flatMap((reason) => reason.names);
  if (names.every((name) => call.cleared.includes(name))) return undefined;

  const { why, earlier, decisions: more } = reasons[0]!;
  const ofTool = call.policy.decisions ?? ['approve', 'edit', 'reject'];
  const explanation = reasons.flatMap((reason) => reason.explanation ?? []).join(' ') || whyToolAsks(call);
  const decisions = more ? [...new Set([...ofTool, ...more])] : ofTool;
  const untrusted = reasons.find((reason) => reason.untrusted)?.untrusted;
  return { names, why, explanation, earlier, decisions, ...(untrusted && { untrusted }) };
}

function confirmation({ tool, policy }: Call): ReasonsToAsk {
  const mayApprove = policy.decisions?.includes('approve') ?? true;
  const explanation = `This call of ${tool} waits for the user to confirm it. A decision here answers in their place.`;
  return {
    from: 'user',
    why: 'policy',
    names: [],
    explanation,
    decisions: mayApprove ? ['approve', 'reject'] : ['reject'],
  };
}

function unknownOutcome(call: Call, { mayRepeat: inLedger }: Known): Reason | undefined {
  const atKey = call.seen?.key?.type === 'unknown' ? call.seen.key.effects.map(fromRecord).filter(isUnknown) : [];
  const isNew = (effect: UnknownEffect) =>
    !call.settled?.includes(effect.outcomeId!) && !inLedger.some((each) => isSameCall(each, effect));
  const all = [...inLedger, ...atKey.filter(isNew)];
  const [earlier] = all;
  if (!earlier) return undefined;
  const more = all.length > 1 ? ` So do ${all.length - 1} more.` : '';
  return {
    why: 'unknown_outcome',
    names: all.map(unknownReason),
    explanation: `The earlier call ${earlier.tool} ${earlier.brief} has an unknown outcome, and this one may repeat it. ${earlier.outcome.cause}${more}`,
    decisions: ['reject', 'happened', 'not_happened'],
    earlier: toRecord(earlier),
  };
}

function reset({ policy }: Call, { resetAs }: Known): Reason | undefined {
  if (resetAs === undefined || policy.effect === 'read') return undefined;
  const explanation = 'The run was reset, so this call may have run before.';
  return { why: 'reset', names: [`reset ${resetAs}`], explanation, decisions: ['reject'] };
}

function repeat(call: Call): Reason | undefined {
  const { tool, seen } = call;
  if (seen?.key?.type !== 'repeat') return undefined;
  const { id, earlier } = seen.key;
  const explanation = earlier
    ? `${earlier.runId ? `Run ${earlier.runId}` : 'An earlier run'} has already done ${tool} with the same key: ${earlier.brief}. ` +
      'Check whether this is the same request again, and reject it if so. If you approve, it is done a second time.'
    : `A run for someone else, or one whose details are no longer kept, has used the same key for ${tool}. ` +
      'Check in your own records that this has not been done for this customer. If you approve, it is done as a separate action.';
  return { why: 'repeat', names: [repeatReason(call, id)], explanation, decisions: ['reject'] };
}

function afterUndo({ tool }: Call, { wasUndone }: Known): Reason | undefined {
  if (!wasUndone) return undefined;
  const explanation = `A person has undone this very call of ${tool}, and nobody has asked for it since. If you approve, it is done again.`;
  return { why: 'repeat', names: ['undone'], explanation, decisions: ['reject'] };
}

/** A model that is asked again seldom writes the same arguments, so any call of the tool may be the same action. */
function afterRewind({ tool, keyId }: Call, { dropped }: Known): Reason | undefined {
  const earlier = dropped?.at(-1);
  // A key that outlasts its run tells the actions apart.
  if (!earlier || keyId !== undefined) return undefined;
  const explanation =
    `A message was edited or answered again after run ${earlier.runId} had called ${tool}: ${earlier.brief}. That was not undone. ` +
    'If you approve, this call is done as well.';
  return { why: 'repeat', names: ['rewind'], explanation, decisions: ['reject'] };
}

function overQuota({ tool, quota, seen }: Call): Reason | undefined {
  if (!quota) return undefined;
  const reason: Reason = { why: 'quota', names: [quotaReason(quota)], decisions: ['reject'] };
  if ('problem' in quota)
    return { ...reason, explanation: `This call cannot be counted against the quota of ${tool}: ${quota.problem}` };
  if (seen?.quotaUsed === undefined) return undefined;
  const { amount, max } = quota;
  const [used, over] = [seen.quotaUsed, seen.quotaUsed + amount - max].map((sum) => Number(sum.toPrecision(12)));
  const explanation = `This call is ${over} over the quota of ${tool}: it takes ${amount}, and ${used} of ${max} are used.`;
  return { ...reason, explanation };
}

/** The model activity has checked the call's targets. Once a person has approved or edited them, they are that person's. */
function outsideText({ tool, untrusted: found, cleared, edited, targets }: Call): Reason | undefined {
  if (!found || cleared.includes('untrusted')) return undefined;
  // The next approver of an edit sees only the values that it has kept. One that was cut cannot be compared.
  const isKept = (value: string) => !edited || value.endsWith('…') || targets?.includes(digestOfValue(value));
  const untrusted = { ...found, values: found.values.filter(({ value }) => isKept(value)) };
  const explanation =
    untrusted.values.length === 0 && found.values.length > 0
      ? 'The agent has read outside text, and a person has changed where this call acts.'
      : explainDoubt(tool, untrusted);
  return { why: 'untrusted', names: ['untrusted'], explanation, decisions: ['reject'], untrusted };
}

function toolPolicy({ ask, from, approvers }: Call, { autoApprove }: Known): Reason | undefined {
  // After an edit, a call can need both the user and several approvers.
  const needsStaff = ask && (!from || approvers);
  return ask === 'always' || (needsStaff && !autoApprove) ? { why: 'policy', names: ['policy'] } : undefined;
}

const whyToolAsks = ({ tool, ask }: Call): string =>
  `This call of ${tool} ${ask === 'always' ? 'may be a repeat: its key function failed' : 'needs approval'}.`;
