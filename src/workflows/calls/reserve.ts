/** The moves of a call whose key or quota is shared with other runs: peek, reserve, release, and say what became of it. */
import { labelHashes, type SharedNames } from '../../protocol';
import type { Call, Result } from '../call';
import { learnOfReset, type Resetting } from '../effects/reset';
import { giveBack, holdOf, namesOf, type Reporting, tellKey } from '../effects/shared-effect';
import { deadlineOfQuestion, SHARED_STATE } from '../policy/schedule';
import { gotNoAnswer } from '../policy/verdict';
import type { Owners } from '../run/run';
import { awaitShared, type Blocked, unreachable } from '../waits/shared-wait';
import type { Waiting } from '../waits/wait';
import { approvedRepeats, quotaReason, unknownReason } from './plan';

export type Reserving = Resetting & Reporting & Waiting & Owners<'calls' | 'mailbox'>;

/** After `refused`, the call's `seen` holds the reason. `mayHold` is false if it is certain that nothing was reserved. */
type Asked = { type: 'granted' } | (({ type: 'refused' } | Blocked) & { mayHold: boolean });

/** Asks the key and the quota, and reserves nothing. */
export const peek = (run: Reserving, call: Call): Promise<Asked> => ask(run, call, false);

export async function peekOrWait(run: Reserving, call: Call): Promise<void> {
  const { keyChanges } = run.waits;
  const asked = await peek(run, call);
  if (asked.type === 'blocked') await awaitShared(run, asked, keyChanges);
}

/** Takes both the key and the quota, or neither. */
export async function reserve(run: Reserving, call: Call): Promise<void> {
  const { keyChanges } = run.waits;
  const names = namesOf(run, call);
  const asked = await ask(run, call, true);
  if (asked.type === 'granted') return run.calls.recordReserved(call.id, names);
  if (asked.mayHold) await free(run, names);
  if (asked.type === 'blocked') await awaitShared(run, asked, keyChanges);
}

/** For a call that has reserved and is not to run after all. */
export async function release(run: Reserving, call: Call): Promise<void> {
  run.calls.recordReleased(call.id);
  await free(run, call.shared!);
}

/** A call has no `result` only if its run was reset. The execution before the reset may have made this very call. */
export function tellOutcome(run: Reserving, call: Call, result: Result | undefined): Promise<unknown> {
  const names = call.shared!;
  const id = names.token;
  run.calls.recordReleased(call.id);
  if (!result)
    return tellKey(run, names, { type: 'unknown', id, cause: 'Its run was reset while the call was under way.' });
  if (result.status === 'unknown') return tellKey(run, names, { type: 'unknown', id, cause: result.cause! });
  if (result.changedWorld) return tellKey(run, names, { type: 'done', id, result: result.content });
  // Without the switch, an idempotent call that got no answer is a failure, and may have used its part of the quota.
  const mayHaveActed =
    !run.switches.unansweredIsUnknown && call.policy.effect === 'idempotent' && gotNoAnswer(result.kind);
  return mayHaveActed ? tellKey(run, names, { type: 'released', id }) : free(run, names);
}

export const free = (run: Owners, names: SharedNames): Promise<unknown> =>
  Promise.all([tellKey(run, names, { type: 'released', id: names.token }), giveBack(run, names)]);

async function ask(run: Reserving, call: Call, reserves: boolean): Promise<Asked> {
  const { keyChanges } = run.waits;
  const names = namesOf(run, call);
  const keyAnswer = await askKey(run, call, names, reserves);
  run.calls.recordSeen(call.id, undefined);
  if (keyAnswer && keyAnswer.type !== 'ok') return { ...unreachable('key', keyAnswer), mayHold: true };
  const key = keyAnswer?.value;
  if (key?.type === 'reset') {
    await learnOfReset(run, key.execution);
    return { type: 'refused', mayHold: false };
  }
  if (key?.type === 'busy')
    return {
      type: 'blocked',
      cause: `${key.runId ? `Run ${key.runId}` : 'Another run'} is at work on the same action.`,
      mayHold: false,
    };

  const isFree = !key || key.type === 'free';
  const quota = key?.type === 'done' ? undefined : await askQuota(run, call, reserves && isFree ? names : undefined);
  if (quota && quota.type !== 'ok') return { ...unreachable('quota', quota), mayHold: isFree };
  const quotaUsed = quota?.value.type === 'over' ? quota.value.used : undefined;
  // Reserving does not subscribe to `keyChanged`, so mark the answer as stale.
  run.calls.recordSeen(call.id, { key, quotaUsed, keyChanges: reserves && isFree ? undefined : keyChanges });
  run.waits.timesBlocked = 0;
  if (isFree && quotaUsed === undefined) return { type: 'granted' };
  return { type: 'refused', mayHold: key?.type === 'free' };
}

function askKey(run: Reporting, call: Call, names: SharedNames, reserves: boolean) {
  if (names.key === undefined) return undefined;
  const unknown = call.seen?.key?.type === 'unknown' ? call.seen.key.effects : [];
  const approved = unknown.filter((effect) => call.cleared.includes(unknownReason(effect)));
  const question = {
    id: names.key,
    deadline: deadlineOfQuestion(run.host.now()),
    runId: run.host.runId,
    execution: run.ledger.execution,
    ttlMs: call.policy.sharedKey!.ttlMs,
    hold: reserves ? holdOf(run, call, names) : undefined,
    despite: [...approved.map(({ outcomeId }) => outcomeId!), ...(call.settled ?? []), ...approvedRepeats(call)],
    labels: labelHashes(run.input.labels),
    asksBeforeRepeat: call.policy.sharedKey!.scope === undefined,
  };
  return run.host.call('holdfast.askKey', question, SHARED_STATE);
}

function askQuota({ host }: Owners, { quota, cleared }: Call, reserve: SharedNames | undefined) {
  if (!quota || 'problem' in quota) return undefined;
  const { id, amount, max, perMs } = quota;
  const force = cleared.includes(quotaReason(quota));
  const deadline = deadlineOfQuestion(host.now());
  const question = { id, deadline, token: reserve?.token, max, forMs: perMs, least: amount, force };
  return host.call('holdfast.askCounter', question, SHARED_STATE);
}
