/** Ends a run after its loop: undoes side effects if that is due, leaves the thread and records the ending. */
import { causesOf, type Facts, type HandBack, MAX_ID_BYTES, type RunEnding, tracksOrigins } from '../../protocol';
import { gather } from '../../protocol/gather';
import { plantedWithin } from '../../protocol/planted';
import { MAX_CHARS_IN_WORKFLOW, Trust } from '../../protocol/trust';
import { asText, isId, textBytes } from '../../text';
import { withdrawSetAside } from '../calls/set-aside';
import { changedFiles } from '../effects/files';
import { undoEffects } from '../effects/undo';
import { undoReport } from '../effects/undo-report';
import { ON_END, TEMPORAL_ACCESS } from '../policy/schedule';
import { changesEarlier, leaveOf } from '../thread/leave';
import { readEarlier } from '../thread/turn';
import { STATE_VERSIONS } from '../versions';
import { WITHDRAWN } from '../waits/approvals';
import { forwardUnread, takeUnread } from '../waits/forward';
import type { Conclusion } from './conclusion';
import { carryOutUndos } from './open-undo';
import type { Run } from './run';

const MAX_ORIGINS_FOR_CALLER = 100;
/** With those that the caller has handed over, which it then takes out. */
const MAX_PLANTED_FOR_CALLER = 500;

const WHY_WITHDRAWN: Record<Conclusion['status'], string> = {
  completed: WITHDRAWN.notAskedAgain,
  cancelled: WITHDRAWN.cancelled,
  stopped: WITHDRAWN.ended,
  failed: WITHDRAWN.ended,
};

export async function close(run: Run, conclusion: Conclusion): Promise<RunEnding> {
  const { host, input } = run;
  run.mailbox.close();
  const unread = takeUnread(run);
  if (unread) await forwardUnread(run, unread);
  if (run.calls.setAside.length > 0) await withdrawSetAside(run, WHY_WITHDRAWN[conclusion.status]);
  if (run.leases.areHeld) await run.leases.giveBack();
  if (run.mailbox.nextUndo) await carryOutUndos(run);
  const withFiles = conclusion.status === 'cancelled';
  const undo = decideOnUndo(run, conclusion)
    ? (await undoEffects(run, { why: 'That run ended early', withFiles })).report
    : undefined;
  if (isId(input.thread) && canSignalThread(run, input.thread)) {
    if (changesEarlier(run, conclusion)) await readEarlier(run);
    const leave = leaveOf(run, conclusion);
    if (leave.said) {
      run.hasLeftInput = true;
      run.mailbox.takeMessages();
    }
    await host.leaveThread(input.thread, leave);
  }

  run.phase = conclusion.status;
  // The totals leave out failed undos. If there are any, publish no totals, so that readers count from history.
  const hasTotals = run.totals && !undo?.notUndone.length && !undo?.unknown.length;
  run.publish(hasTotals ? { ...causesOf(conclusion), ...run.totals } : undefined, run.acted);
  const ending = withLateCancel(run, { ...endingOf(run, conclusion), ...(undo && { undo }) });
  run.ended = { ending, at: host.now() };
  await run.note({ type: 'end', ending });
  if (run.policy.hasOnEnd && host.has('on-end')) await callOnEnd(run, ending);
  return withLateCancel(run, ending);
}

/** A signal to an id that is too long would fail every workflow task. A thread that has given the run a turn exists. */
const canSignalThread = ({ host, hasTurn }: Run, thread: string): boolean =>
  hasTurn || textBytes(thread) <= MAX_ID_BYTES.thread || !host.has('long-thread-name');

const TOO_LATE = { cause: 'The cancel came too late, so nothing was undone. Undo the run now that it has ended.' };

/** A cancel with undo can come when the run is already ending in another way. */
function withLateCancel({ undoOnCancel, ledger }: Run, ending: RunEnding): RunEnding {
  if (!undoOnCancel || ending.undo) return ending;
  return { ...ending, undo: undoReport(ledger, ledger.own.reverse(), () => TOO_LATE) };
}

/** The run makes one attempt. A workflow of its own makes the others, so that a failing hook holds up no result. */
async function callOnEnd({ host, caller }: Run, ending: RunEnding): Promise<void> {
  const notice = { ...caller, ending };
  const first = await host.call('holdfast.onEnd', notice, { ...ON_END, retry: { ...ON_END.retry, attempts: 1 } });
  if (first.type !== 'ok') await host.call('holdfast.retryOnEnd', notice, { ...TEMPORAL_ACCESS, onCancel: 'ignore' });
}

export function endingOf(run: Run, conclusion: Conclusion): RunEnding {
  const { runId, usage, unknownOutcomes } = run.status;
  return { runId, ...conclusion, usage, unknownOutcomes, ...changedFiles(run) };
}

/** Returns whether to undo. In a run of release 0.2.0 that keeps its side effects, this writes the marker `keep`. */
function decideOnUndo({ host, policy, switches, undoOnCancel, isReopening }: Run, { status }: Conclusion): boolean {
  if (status === 'cancelled') return undoOnCancel === true;
  if (status !== 'failed' || isReopening) return false;
  return switches.keepsOnFailure ? policy.onFailure === 'undo' : !(policy.onFailure === 'keep' && host.has('keep'));
}

/** What a sub-agent gives back to the run that called it. */
export function handBackOf(run: Run, ending: RunEnding): HandBack {
  const { ledger, packed, undoneKeys, wasReset } = run.ledger.save();
  const { perTool, waitedMs } = run.budget.save();
  const { taken: takenEvents, undoNotices } = run.mailbox.save();
  const { unreported } = run.ledger;
  const version = STATE_VERSIONS.handBack;
  const sender = { version, firstExecution: run.host.origin };
  const effects = { ledger, packed, undoneKeys, unreported, wasReset };
  const heard = { takenEvents, undoNotices, rejections: run.rejections.save() };
  return { ...sender, ending, ...effects, perTool, waitedMs, ...heard, facts: factsForCaller(run, ending) };
}

function factsForCaller({ transcript: { messages }, depth }: Run, ending: RunEnding): Facts | undefined {
  if (depth === 0 || !tracksOrigins(messages)) return undefined;
  const trust = new Trust().read(messages, MAX_CHARS_IN_WORKFLOW);
  const answer = 'code' in ending ? '' : asText(ending.output ?? '');
  const planted = plantedWithin(trust.planted, MAX_PLANTED_FOR_CALLER);
  return { untrusted: trust.source, origins: gather(trust, answer, MAX_ORIGINS_FOR_CALLER), planted };
}
