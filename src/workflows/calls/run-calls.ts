/** Gives each call of a reply exactly one result, on every path. */
import { countToolFailure, filesField } from '../../protocol';
import { asText, clip, clipBytes, CUT, jsonBytes } from '../../text';
import type { Run } from '../run/run';
import { approvalReasons } from '../waits/approval-reasons';
import { askForApprovals, awaitApproval, type ClosedApproval, withdrawApproval } from '../waits/approvals';
import { type Call, CHECK_AGAIN, failed, fingerprintOf, type InvalidCall, type Result, type Turn } from './call';
import { askCallers } from './delegate';
import { execute } from './execute';
import { withoutRunning } from './gate';
import { afterSettlement, confirmTold, settledFor } from './settled';
import { executeShared, isShared, look, lookOrWait, mustLook } from './shared';

const MAX_PARALLEL = 16;
/** What a checkpoint may hold besides the conversation. */
const MAX_STATE_BYTES = 500_000;

export function beginCalls(run: Run, calls: (Call | InvalidCall)[]): void {
  const { result, resultsOfReply } = run.rules.maxBytes;
  run.calls.begin(calls, Math.min(result, Math.floor(resultsOfReply / calls.length)));
}

/** Runs the open calls. It leaves some open if the run has to continue as new first. */
export async function runCalls(run: Run): Promise<void> {
  const { left, maxBytes, results, told } = run.calls.open!;
  const valid = left.filter((call): call is Call => !('error' in call));
  for (const call of valid) if (run.ledger.callersKeys.mustAsk(call)) await askCallers(run, call);
  const runnable = valid.filter((call) => !withoutRunning(run, call));
  if (run.leases.areHeld && runnable.some(mayWaitLong)) await run.leases.giveBack();
  const asked = runnable.slice(0, run.budget.left.toolCalls);
  for (const call of asked) if (mustLook(run, call) && approvalReasons(run, call)) await look(run, call);
  await askForApprovals(
    run,
    asked.filter((call) => isReadyToAsk(run, call)),
  );

  for (const [position, batch] of batches(run, left).entries()) {
    if (position > 0 && shouldMoveOnBefore(run, batch[0]!)) return;
    const ofBatch = await Promise.all(batch.map((call) => resultOf(run, call, maxBytes)));
    for (const [index, call] of batch.entries()) await record(run, call, ofBatch[index]!, maxBytes);
  }
  confirmTold(run, told);
  run.progress.recordStep(results);
  run.calls.end();
}

/** Hundreds of sub-agents can fill a history within one step. A checkpoint holds no approval. */
function shouldMoveOnBefore(run: Run, call: Call | InvalidCall): boolean {
  if (!run.host.historyIsLong() || 'error' in call || !call.policy.agent) return false;
  if (!run.waits.isEmpty || withoutRunning(run, call)) return false;
  return jsonBytes(run.save()) <= run.rules.maxBytes.checkpoint + MAX_STATE_BYTES && run.host.has('continue-in-reply');
}

const mayWaitLong = ({ ask, policy }: Call): boolean => Boolean(ask ?? policy.waits ?? policy.agent);

const isReadyToAsk = (run: Run, call: Call): boolean =>
  !mustLook(run, call) && !settledFor(run, call) && !withoutRunning(run, call);

const isPlainRead = (run: Run, call: Call | InvalidCall): call is Call =>
  !('error' in call) &&
  call.policy.effect === 'read' &&
  !call.policy.agent &&
  !call.policy.waits &&
  !approvalReasons(run, call);

/** Adjacent reads run together. Two equal ones do not, so that repeats are counted within one reply too. */
function batches(run: Run, calls: (Call | InvalidCall)[]): (Call | InvalidCall)[][] {
  const all: (Call | InvalidCall)[][] = [];
  let reads: Set<string> | undefined;
  for (const call of calls) {
    const isRead = isPlainRead(run, call);
    const fingerprint = isRead ? fingerprintOf(call) : '';
    if (!isRead || !reads || reads.has(fingerprint) || reads.size === MAX_PARALLEL) {
      all.push([]);
      reads = isRead ? new Set() : undefined;
    }
    reads?.add(fingerprint);
    all.at(-1)!.push(call);
  }
  return all;
}

async function resultOf(run: Run, call: Call | InvalidCall, maxBytes: number): Promise<Result> {
  if ('error' in call) return failed(call.error);
  // The action may have been undone since its key was looked at.
  if (call.seen?.key?.type === 'done') call.seen = undefined;
  // An edit, a reset or an earlier call of this reply can change what holds for the call, so check again after each.
  for (;;) {
    if (run.ledger.callersKeys.mustAsk(call)) await askCallers(run, call);
    const known = withoutRunning(run, call);
    if (known) {
      if (known.stop) run.budget.stopFor(known.stop);
      await withdrawApproval(run, call);
      return known;
    }
    // A person who has been asked is heard, even if the reason for asking has gone since.
    const needsPerson = run.waits.approvalOf(call) ?? approvalReasons(run, call);
    const settled = run.waits.approvalOf(call) ? undefined : settledFor(run, call);
    let turn: Turn;
    if (settled) turn = afterSettlement(run, call, settled);
    else if (!needsPerson) turn = await (isShared(run, call) ? executeShared : execute)(run, call, maxBytes);
    else if (mustLook(run, call)) turn = await lookOrWait(run, call);
    else turn = afterApproval(run, await awaitApproval(run, call));
    if (turn.status !== 'check_again') return turn;
  }
}

function afterApproval(run: Run, { call, outcome, reasons: { earlier } }: ClosedApproval): Turn {
  switch (outcome.type) {
    case 'approve':
    case 'edit':
    case 'withdrawn':
      return CHECK_AGAIN;
    case 'expired':
      return failed({
        kind: 'rejected',
        message: 'Nobody approved this call in time, so it counts as rejected and did not run.',
      });
    case 'reject': {
      const reason = outcome.reason ? ` Reason: ${outcome.reason}` : '';
      return failed({ kind: 'rejected', message: `A person rejected this call, so it did not run.${reason}` });
    }
    case 'happened':
    case 'not_happened':
      return afterSettlement(run, call, earlier!, outcome);
  }
}

/** Puts a result into history, the count of repeats and the conversation. */
async function record(run: Run, call: Call | InvalidCall, result: Result, maxBytes: number): Promise<void> {
  const { status, kind, via, hint } = result;
  const files = filesField(result.files);
  let { content } = result;
  if (!result.recorded) {
    const cut = clipBytes(content, maxBytes, CUT);
    [{ content }] = await run.note({
      type: 'tool',
      callId: call.id,
      tool: call.tool,
      status,
      content: cut,
      ...files,
      kind,
      via,
    });
  }
  if (!('error' in call)) {
    run.progress.recordResult(fingerprintOf(call), { ...result, content });
    if (call.edited) content = `${run.rules.words.edited} ${clip(asText(call.args), maxBytes / 8)}.\n${content}`;
  }
  run.ledger.recordNothingInFlight();
  run.calls.recordResult(result);
  if (status !== 'done' && run.totals) countToolFailure(run.totals, call.tool, kind ?? status);
  if (kind) run.transcript.appendFailure('tool', { kind, message: content, hint });
  else run.transcript.append({ role: 'tool', content, ...files }, content === result.content ? result.ref : undefined);
}
