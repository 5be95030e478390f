/** Gives each call of a reply exactly one result, on every path. */
import { countToolFailure, factsField, filesField } from '../../protocol';
import { asText, clip, clipBytes, CUT, jsonBytes } from '../../text';
import { type Call, failed, fingerprintOf, type InvalidCall, isValid, type Result } from '../call';
import type { Owners } from '../run/run';
import { askForApprovals, WITHDRAWN } from '../waits/approvals';
import { askCallers } from './children';
import { drive, type Driving, planAndMark } from './drive';
import { factsOf } from './facts';
import { type Knowing, knownOf } from './known';
import { isSeenStale, type Move, reasonsToAsk } from './plan';
import { peek } from './reserve';
import { keepsApproval, SET_ASIDE, takeOverApprovals, withdrawSetAside } from './set-aside';

type Replying = Driving & Owners<'leases' | 'save' | 'totals'>;

const MAX_PARALLEL = 16;
/** What a checkpoint may hold besides the conversation. */
const MAX_STATE_BYTES = 500_000;

export function beginCalls({ calls: open, rules }: Owners<'calls'>, calls: (Call | InvalidCall)[]): void {
  const { result, resultsOfReply } = rules.maxBytes;
  open.begin(calls, Math.min(result, Math.floor(resultsOfReply / calls.length)));
}

/** Runs the open calls. It leaves some open if the run has to continue as new first. */
export async function runCalls(run: Replying): Promise<void> {
  const { calls, host } = run;
  const { left, maxBytes, results, told } = calls.open!;
  if (calls.setAside.length > 0) {
    await takeOverApprovals(run);
    // A model that only looks something up, or has another message to read, may yet make the other calls again.
    const isUndecided = run.mailbox.hasNews || left.every((call) => !isValid(call) || isPlainRead(run, call));
    if (!isUndecided) await withdrawSetAside(run, WITHDRAWN.notAskedAgain);
  }
  await askAhead(
    run,
    left.filter(isValid).map(({ id }) => id),
  );

  for (const [position, batch] of batches(run, left).entries()) {
    const next = left[0]!;
    // Hundreds of sub-agents can fill a history within one step. A checkpoint cannot hold an approval.
    if (position > 0 && host.historyIsLong() && isValid(next) && next.policy.agent && run.waits.isEmpty) {
      if (planAndMark(run, next).type !== 'answer' && fitsCheckpoint(run) && host.has('continue-in-reply')) return;
    }
    const ofBatch = await Promise.all(
      batch.map((call) => (isValid(call) ? drive(run, call.id, maxBytes) : Promise.resolve(failed(call.error)))),
    );
    for (const result of ofBatch) await record(run, left[0]!, result, maxBytes);
  }
  run.ledger.confirmSettled(told);
  run.progress.recordStep(results);
  calls.end();
}

/** Opens the approvals of all calls before the first call runs, so that people can answer them together. */
async function askAhead(run: Replying, ids: string[]): Promise<void> {
  const { calls, leases } = run;
  for (const id of ids) if (run.ledger.callersKeys.mustAsk(calls.get(id))) await askCallers(run, calls.get(id));
  const mayRun = ids.filter((id) => planAndMark(run, calls.get(id)).type !== 'answer');
  if (leases.areHeld && mayRun.some((id) => mayWaitLong(calls.get(id)))) await leases.giveBack();

  const withinLimit = mayRun.slice(0, run.budget.left.toolCalls);
  for (const id of withinLimit) {
    const call = calls.get(id);
    const known = knownOf(run, call);
    if (isSeenStale(call, known) && reasonsToAsk(call, known)) await peek(run, call);
  }
  const planned = withinLimit
    .map((id) => calls.get(id))
    .filter((call) => !isSeenStale(call, knownOf(run, call)))
    .map((call) => ({ call, move: planAndMark(run, call) }));
  const questions = planned.flatMap(({ call, move }) =>
    move.type === 'ask_person' ? { call, reasons: move.reasons } : [],
  );
  const willBeBusy = planned.filter(({ move }) => TAKE_TIME.includes(move.type)).length > 1;
  await askForApprovals(run, questions, { willBeBusy });
}

const TAKE_TIME: Move['type'][] = ['ask_person', 'await_decision', 'reserve', 'run'];

const mayWaitLong = ({ ask, untrusted, policy }: Call): boolean =>
  Boolean(ask ?? untrusted ?? policy.waits ?? policy.agent);

const fitsCheckpoint = (run: Owners<'save'>): boolean =>
  jsonBytes(run.save()) <= run.rules.maxBytes.checkpoint + MAX_STATE_BYTES;

const isPlainRead = (run: Knowing, call: Call | InvalidCall): call is Call =>
  isValid(call) &&
  call.policy.effect === 'read' &&
  !call.policy.agent &&
  !call.policy.waits &&
  !reasonsToAsk(call, knownOf(run, call));

/** Adjacent reads run together. Two equal ones do not, so that repeats are counted within one reply too. */
function batches(run: Knowing, calls: (Call | InvalidCall)[]): (Call | InvalidCall)[][] {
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

/** Puts a result into history, the count of repeats and the conversation. */
async function record(
  run: Owners<'calls' | 'ledger' | 'note' | 'progress' | 'totals' | 'transcript' | 'waits'>,
  call: Call | InvalidCall,
  result: Result,
  maxBytes: number,
): Promise<void> {
  const isSetAside = isValid(call) && keepsApproval(run, call, result);
  const { status, kind, via, hint } = isSetAside ? SET_ASIDE : result;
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
  if (isValid(call)) {
    run.progress.recordResult(fingerprintOf(call), { ...result, content });
    if (call.edited) content = `${run.rules.words.edited} ${clip(asText(call.args), maxBytes / 8)}.\n${content}`;
  }
  run.ledger.recordNothingInFlight();
  if (isSetAside) run.calls.recordSetAside(call);
  run.calls.recordResult(result);
  if (status !== 'done' && run.totals) countToolFailure(run.totals, call.tool, kind ?? status);
  const facts = isValid(call) ? factsOf(call, result) : undefined;
  const message = { role: 'tool' as const, content, ...files, ...factsField(facts) };
  if (kind) run.transcript.appendFailure('tool', { kind, message: content, hint }, facts);
  else if (result.isAnswer && run.switches.keepsPeoplesWords) run.transcript.append({ ...message, answer: true });
  else run.transcript.append(message, content === result.content && facts === result.facts ? result.ref : undefined);
}
