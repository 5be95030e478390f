/** A call whose key or quota is shared with other runs: reserve, run, and say what became of it. */
import type { SharedNames } from '../../protocol';
import { learnOfReset } from '../effects/reset';
import { giveBack, holdOf, namesOf, tellKey } from '../effects/shared-effect';
import { deadlineOfQuestion, SHARED_STATE } from '../policy/schedule';
import { gotNoAnswer } from '../policy/verdict';
import type { Run } from '../run/run';
import { quotaReason, unknownReason } from '../waits/approval-reasons';
import { closeApproval } from '../waits/approvals';
import { awaitShared, type Blocked, unreachable } from '../waits/shared-wait';
import { type Call, CHECK_AGAIN, type Turn } from './call';
import { execute } from './execute';
import { withoutRunning } from './gate';

/** After `refused` the reason is in `call.seen`. `reserved` is false if it is certain that nothing was. */
type Said = { type: 'granted' } | (({ type: 'refused' } | Blocked) & { reserved: boolean });

export function isShared(run: Run, call: Call): boolean {
  return call.quota !== undefined || namesOf(run, call).key !== undefined;
}

/** Nobody is asked to approve what another run has done. */
export const mustLook = (run: Run, call: Call): boolean =>
  isShared(run, call) && !run.waits.approvalOf(call) && call.seen?.keyChanges !== run.waits.keyChanges;

/** Fills in `call.seen` if it can. It reserves nothing. */
export const look = (run: Run, call: Call): Promise<Said> => ask(run, call, false);

export async function lookOrWait(run: Run, call: Call): Promise<Turn> {
  const { keyChanges } = run.waits;
  const said = await look(run, call);
  if (said.type === 'blocked') await awaitShared(run, said, keyChanges);
  return CHECK_AGAIN;
}

export async function executeShared(run: Run, call: Call, maxBytes: number): Promise<Turn> {
  const { keyChanges } = run.waits;
  const names = namesOf(run, call);
  const said = await ask(run, call, true);
  // A cancel or a message may have come meanwhile.
  if (said.type === 'granted' && !withoutRunning(run, call)) {
    call.shared = names;
    const turn = await execute(run, call, maxBytes);
    await tellOutcome(run, call, names, turn);
    return turn;
  }
  if (said.type === 'granted' || said.reserved) await release(run, names);
  if (said.type === 'blocked') await awaitShared(run, said, keyChanges);
  return CHECK_AGAIN;
}

/** The calls that wait for a person because of this key are checked again. */
export async function receiveKeyChange(run: Run, key: unknown): Promise<void> {
  run.waits.keyChanges++;
  const stale = run.waits.undecided.filter(({ call }) => call.keyId && namesOf(run, call).key === key);
  for (const wait of stale) await run.inbox.inTurn(() => closeApproval(run, wait, { type: 'withdrawn' }));
}

async function ask(run: Run, call: Call, reserves: boolean): Promise<Said> {
  const { keyChanges } = run.waits;
  const names = namesOf(run, call);
  const keyAnswer = await askKey(run, call, names, reserves);
  call.seen = undefined;
  if (keyAnswer && keyAnswer.type !== 'ok') return { ...unreachable('key', keyAnswer), reserved: true };
  const key = keyAnswer?.value;
  if (key?.type === 'reset') {
    await learnOfReset(run, key.execution);
    return { type: 'refused', reserved: false };
  }
  if (key?.type === 'busy')
    return { type: 'blocked', cause: `Run ${key.runId} is at work on the same action.`, reserved: false };

  const isFree = !key || key.type === 'free';
  const quota = key?.type === 'done' ? undefined : await askQuota(run, call, reserves && isFree ? names : undefined);
  if (quota && quota.type !== 'ok') return { ...unreachable('quota', quota), reserved: isFree };
  const quotaUsed = quota?.value.type === 'over' ? quota.value.used : undefined;
  // A key that was taken has not put the run among those that it tells of a change.
  call.seen = { key, quotaUsed, keyChanges: reserves && isFree ? undefined : keyChanges };
  run.waits.timesBlocked = 0;
  if (isFree && quotaUsed === undefined) return { type: 'granted' };
  return { type: 'refused', reserved: key?.type === 'free' };
}

function askKey(run: Run, call: Call, names: SharedNames, reserves: boolean) {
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
    despite: [...approved.map(({ outcomeId }) => outcomeId!), ...(call.settled ?? [])],
  };
  return run.host.call('holdfast.askKey', question, SHARED_STATE);
}

function askQuota({ host }: Run, { quota, cleared }: Call, reserve: SharedNames | undefined) {
  if (!quota || 'problem' in quota) return undefined;
  const { id, amount, max, perMs } = quota;
  const force = cleared.includes(quotaReason(quota));
  const deadline = deadlineOfQuestion(host.now());
  const question = { id, deadline, token: reserve?.token, max, forMs: perMs, least: amount, force };
  return host.call('holdfast.askCounter', question, SHARED_STATE);
}

function tellOutcome(run: Run, call: Call, names: SharedNames, turn: Turn): Promise<unknown> {
  const id = names.token;
  // Only a reset ends in another check. The execution before it may have made this very call.
  if (turn.status === 'check_again')
    return tellKey(run, names, { type: 'unknown', id, cause: 'Its run was reset while the call was under way.' });
  if (turn.status === 'unknown') return tellKey(run, names, { type: 'unknown', id, cause: turn.cause! });
  if (turn.changedWorld) return tellKey(run, names, { type: 'done', id, result: turn.content });
  // Without the switch, an idempotent call that got no answer is a failure, and may have used its part of the quota.
  const mayHaveActed =
    !run.switches.unansweredIsUnknown && call.policy.effect === 'idempotent' && gotNoAnswer(turn.kind);
  return mayHaveActed ? tellKey(run, names, { type: 'released', id }) : release(run, names);
}

const release = (run: Run, names: SharedNames): Promise<unknown> =>
  Promise.all([tellKey(run, names, { type: 'released', id: names.token }), giveBack(run, names)]);
