/**
 * Undoes chosen calls while the run is open. A request ends waits and keeps planned calls from running, as a message
 * does, and the loop carries it out before its next model call. A run that waits for a sub-agent does so at once.
 */
import { type Choice, isMadeBy, parseUndoSignal, SIGNALS, type UndoOptions, type UndoSignal } from '../../protocol';
import { withdrawSetAside } from '../calls/set-aside';
import { undoEffects } from '../effects/undo';
import { WITHDRAWN } from '../waits/approvals';
import type { Run } from './run';

const WHY = 'A person asked to take back some earlier actions';
const ADVICE = 'Do not build on them, and do not do them again unless a person asks you to.';
const NOTHING_UNDONE = `${WHY}, and nothing changed. Carry on with the task from where it stands.`;

/** A run that is ending takes no request. Its sender waits for the end, and asks whoever has the ledger then. */
export async function receiveUndo(run: Run, signal: unknown): Promise<void> {
  const request = parseUndoSignal(signal);
  if (!request || !run.mailbox.addUndo(request)) return;
  if (run.calls.open) run.waits.keepsApprovals ||= run.host.has('keep-approvals');
  const [subAgent] = run.children.runIds;
  if (subAgent === undefined) return;
  // The sub-agent's own calls come here only once it has ended, so its hand-back is on the way.
  if ('calls' in request && request.calls.some((call) => isMadeBy(call, subAgent))) return;
  await run.children.doMeanwhile(() => carryOut(run, request));
}

/** Between two steps. An approval was asked for in a world that an undo has changed, so none is kept. */
export async function hearUndos(run: Run): Promise<void> {
  await run.budget.idle(() => carryOutUndos(run));
  run.progress.recordNews();
  if (run.mailbox.takeWasUndone()) await withdrawSetAside(run, WITHDRAWN.undone);
}

export async function carryOutUndos(run: Run): Promise<void> {
  for (let request; (request = run.mailbox.nextUndo);) await carryOut(run, request);
}

async function carryOut(run: Run, request: UndoSignal): Promise<void> {
  if ('calls' in request) await undoChosen(run, request);
  else {
    run.transcript.tell(request.notice);
    run.ledger.callersKeys.forgetAnswers();
    run.mailbox.recordUndone();
    run.rejections.recordUndone(request.undone);
    await tellSubAgents(run, request.notice, request.undone);
  }
  run.mailbox.removeUndo(request);
}

async function undoChosen(run: Run, { requestId, calls, by, evenIfReliedOn }: Choice & UndoOptions): Promise<void> {
  await run.note({ type: 'undo_requested', by, whileOpen: true });
  const undoing = { why: WHY, advice: ADVICE, withFiles: true, evenIfReliedOn, chosen: calls };
  const { ofChosen: report, notice, gone } = await undoEffects(run, undoing);
  if (notice) {
    run.mailbox.recordUndone(run.depth > 0 ? [notice] : []);
    run.rejections.recordUndone(gone);
    await tellSubAgents(run, notice, gone);
  } else run.transcript.tell(NOTHING_UNDONE);
  await run.note({ type: 'undo_finished', requestId, report });
}

async function tellSubAgents({ host, children }: Run, notice: string, undone?: string[]): Promise<void> {
  for (const subAgent of children.runIds) await host.passOn(subAgent, SIGNALS.undoCalls, { notice, undone });
}
