/** The only loop over one call: it makes the move that `plan` names, and asks again, until the call has its result. */
import { BY_WORKER, factsField, type Settlement } from '../../protocol';
import { asText } from '../../text';
import { type Call, digestOf, failed, fingerprintOf, rejected, type Result } from '../call';
import { namesOf } from '../effects/shared-effect';
import { fromRecord, type SideEffect } from '../effects/side-effect';
import type { Owners } from '../run/run';
import { type Asking, askForApprovals, awaitApproval, withdrawApproval, WITHDRAWN } from '../waits/approvals';
import type { ReasonsToAsk } from '../waits/waits';
import { askCallers } from './children';
import { execute, type Executing } from './execute';
import { awaitUnpause, type Holding } from './held';
import { type Knowing, knownOf } from './known';
import { type Answer, type Move, plan, reasonsToAsk } from './plan';
import { free, peekOrWait, release, reserve, type Reserving, tellOutcome } from './reserve';
import { keepsApproval } from './set-aside';

export type Driving = Knowing & Asking & Executing & Holding & Reserving & Owners<'calls' | 'transcript'>;

export async function drive(run: Driving, id: string, maxBytes: number): Promise<Result> {
  run.calls.recordNextInLine(id);
  for (;;) {
    const call = run.calls.get(id);
    const result = await make(run, call, planAndMark(run, call), maxBytes);
    if (result) return result;
  }
}

/** Plans the next move. A read whose result compaction has removed is no repeat, which writes the marker `reread`. */
export function planAndMark(run: Knowing & Owners<'transcript'>, call: Call): Move {
  const known = knownOf(run, call);
  const move = plan(call, known);
  const isRepeatedRead = move.type === 'answer' && move.result.kind === 'repeated' && call.policy.effect === 'read';
  const isReread =
    isRepeatedRead && !call.edited && run.progress.hasForgotten(fingerprintOf(call), run.transcript.messages);
  return isReread && run.host.has('reread') ? plan(call, { ...known, repeated: undefined }) : move;
}

/** Gives no result if the call has to be planned again. */
function make(run: Driving, call: Call, move: Move, maxBytes: number): Promise<Result | void> | Result | undefined {
  switch (move.type) {
    case 'ask_callers':
      return askCallers(run, call);
    case 'answer':
      return answer(run, call, move);
    case 'release':
      return release(run, call);
    case 'await_unpause':
      return awaitUnpause(run, call);
    case 'await_decision':
      return decision(run, call);
    case 'take_settlement':
      return takeSettlement(run, call, move.earlier);
    case 'peek':
      return peekOrWait(run, call);
    case 'ask_person':
      return decision(run, call, move.reasons);
    case 'reserve':
      return reserve(run, call);
    case 'run':
      return call.shared ? runReserved(run, call, maxBytes) : execute(run, call, maxBytes);
  }
}

async function answer(run: Driving, call: Call, { result, stop }: Answer): Promise<Result> {
  if (stop) run.budget.stopFor(stop);
  const reason = result.kind === 'not_run' ? result.content : WITHDRAWN.answered;
  if (!keepsApproval(run, call, result)) await withdrawApproval(run, call.id, reason);
  if (result.kind === 'not_run' && run.switches.freesLostGrants) await freeLostGrant(run, run.calls.get(call.id));
  return result;
}

/**
 * A worker can die after a reservation and before history has it. A cancel or a message that comes before the task is
 * retried then keeps the call from reserving again. Only a call that needs nobody can have got that far.
 */
async function freeLostGrant(run: Driving, call: Call): Promise<void> {
  const known = knownOf(run, call);
  if (known.isShared && !reasonsToAsk(call, known)) await free(run, namesOf(run, call));
}

async function runReserved(run: Driving, call: Call, maxBytes: number): Promise<Result | undefined> {
  const result = await execute(run, call, maxBytes);
  // A held call has no outcome, and its next move is `release`.
  if (!run.calls.get(call.id).held) await tellOutcome(run, call, result);
  return result;
}

/** With `reasons`, it first asks a person. An approval or an edit is in `OpenCalls` by the time that the wait ends. */
async function decision(run: Driving, call: Call, reasons?: ReasonsToAsk): Promise<Result | undefined> {
  if (reasons) await askForApprovals(run, [{ call, reasons }]);
  const { outcome, reasons: asked } = await awaitApproval(run, call.id);
  switch (outcome?.type) {
    case undefined:
    case 'approve':
    case 'edit':
    case 'withdrawn':
      return undefined;
    case 'expired':
      return failed({
        kind: 'rejected',
        message: 'Nobody approved this call in time, so it counts as rejected and did not run.',
      });
    case 'reject':
      return rejected(outcome.reason);
    case 'happened':
    case 'not_happened':
      return takeSettlement(run, call, fromRecord(asked.earlier!), outcome);
  }
}

/** `decided` is a person's answer to this very call. Without it, the `earlier` outcome was settled elsewhere. */
function takeSettlement(
  { calls, ledger, policy }: Owners<'calls' | 'ledger'>,
  call: Call,
  earlier: SideEffect,
  decided?: Settlement,
): Result | undefined {
  const settlement = decided ?? earlier.settlement!;
  const id = earlier.outcomeId;
  if (id) calls.recordSettled(call.id, id);
  // An action that did happen stays unknown in the ledger until the reply is over. So it holds back the other calls of
  // this reply too, which the model made without knowing of it.
  if (id && settlement.type === 'happened') ledger.recordSettled({ id, settlement });
  else ledger.confirm(earlier, settlement);
  if (settlement.type === 'not_happened') return undefined;

  const isByWorker = !decided && settlement.by === BY_WORKER;
  const content = `${isByWorker ? 'Its worker' : 'A person'} confirmed that the earlier call ${earlier.tool} ${earlier.brief} did happen, so this one did not run. Its result:\n${asText(settlement.result)}`;
  const { untrusted } = earlier;
  // It quotes the arguments of the earlier call, so it is no origin.
  if (decided || isSameAction(earlier, call))
    return {
      status: 'done',
      via: isByWorker ? 'reconcile' : 'person',
      content,
      ...factsField({ untrusted, byModel: policy.untrusted ? true : call.checked }),
    };
  const hint = 'If this call is another action, make it again.';
  return { ...failed({ kind: 'not_run', message: content, hint }), ...factsField({ untrusted }) };
}

const isSameAction = ({ tool, digest, args }: SideEffect, call: Call): boolean =>
  tool === call.tool && (digest ?? (args && digestOf(args))) === digestOf(call.args);
