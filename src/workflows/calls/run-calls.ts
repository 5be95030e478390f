/** Gives each call of a reply exactly one result, on every path. */
import { type FailureKind, MAX_BYTES } from '../../protocol';
import type { Answer } from '../waits/approvals';
import { type Call, digestOf, failed, fingerprintOf, type InvalidCall, notRun, type Result } from './call';
import { concernsOf } from '../waits/approval-reasons';
import { execute } from './execute';
import { finishedAs, hasRoomFor, isSameCall } from '../policy/effects';
import { hasRoomForTool, STOP_NOTICES } from '../policy/limits';
import { afterChange, afterResult, afterWarning, judgeRepeat } from '../policy/repeats';
import { asText, clip, clipBytes } from '../../text';
import type { Run } from '../run/run';

const MAX_PARALLEL = 16;
/** A person's or a limit's refusal is not the model's failure. */
const BLAMELESS: (FailureKind | undefined)[] = ['rejected', 'not_run'];

export async function settleCalls(run: Run, calls: (Call | InvalidCall)[]): Promise<void> {
  const { state } = run;
  const maxBytes = Math.min(MAX_BYTES.result, Math.floor(MAX_BYTES.resultsOfReply / calls.length));
  const runnable = calls.filter((call): call is Call => !('error' in call) && !withoutRunning(run, call));
  await run.approvals.ask(runnable.slice(0, run.left.toolCalls));

  const results: Result[] = [];
  for (const batch of batches(run, calls)) {
    const settled = await Promise.all(batch.map((call) => settle(run, call, maxBytes)));
    for (const [index, call] of batch.entries()) await record(run, call, settled[index]!, maxBytes);
    results.push(...settled);
  }
  if (results.some(({ status }) => status === 'done')) state.failedSteps = 0;
  else if (results.some(({ kind }) => !BLAMELESS.includes(kind))) state.failedSteps++;
}

/** Adjacent reads run together. A read waits for its twin, so that repeats are counted within one reply too. */
function batches(run: Run, calls: (Call | InvalidCall)[]): (Call | InvalidCall)[][] {
  const all: (Call | InvalidCall)[][] = [];
  let reads: Set<string> | undefined;
  for (const call of calls) {
    const isRead = !('error' in call) && call.policy.effect === 'read' && !call.policy.agent && !concernsOf(run, call);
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

async function settle(run: Run, call: Call | InvalidCall, maxBytes: number): Promise<Result> {
  if ('error' in call) return failed(call.error);
  // An edit, a reset or an earlier call of this reply can change what holds for the call, so check again after each.
  for (;;) {
    const known = withoutRunning(run, call);
    if (known) {
      run.state.stop ??= known.stop;
      await run.approvals.withdraw(call);
      return known;
    }
    // A person who has been asked is heard, even if the reason for asking has gone since.
    const result =
      run.approvals.isAsked(call) || concernsOf(run, call)
        ? afterAnswer(run, call, await run.approvals.answer(call))
        : await execute(run, call, maxBytes);
    if (result) return result;
  }
}

/** The result of a call that is not to run, and the limit that then ends the run. */
function withoutRunning(run: Run, call: Call): (Result & { stop?: Run['state']['stop'] }) | undefined {
  const { limits, usage, perTool, repeats, ledger, step } = run.state;
  if (run.host.cancelled()) return notRun('the run was cancelled');
  const stop = run.state.stop ?? (run.left.duration === 0 ? 'duration' : undefined);
  if (stop) return { ...notRun(`the run is stopping because ${STOP_NOTICES[stop]}`), stop };

  const repeat = call.policy.repeatable
    ? 'run'
    : judgeRepeat(repeats, fingerprintOf(call), limits.repeats ?? Infinity, step);
  if (repeat !== 'run') {
    const message = `This call has given the same result ${limits.repeats} times and nothing has changed, so it did not run again.`;
    return { ...failed({ kind: 'repeated', message }), stop: repeat === 'loop' ? 'loop' : undefined };
  }

  const earlier = finishedAs(ledger, call);
  if (earlier && earlier.digest !== digestOf(call.args)) {
    const message = `This call conflicts with a finished one that has the same key and other arguments: ${earlier.brief}. It did not run.`;
    return failed({ kind: 'key_conflict', message });
  }
  if (earlier) {
    const content = `This action was already done and did not run again. Its recorded result:\n${earlier.result ?? '(no longer kept)'}`;
    return { status: 'done', via: 'key', content };
  }

  if (!hasRoomForTool(limits, usage.toolCalls, perTool, call.tool)) {
    return { ...notRun('the limit on tool calls is reached'), stop: 'tool_calls' };
  }
  if (hasRoomFor(ledger, call.policy, call.args)) return undefined;
  return notRun(`the record of this run's side effects would pass its limit of ${MAX_BYTES.ledger} bytes`);
}

/** Undefined when the call goes on. */
function afterAnswer(run: Run, call: Call, { decision, doubt }: Answer): Result | undefined {
  switch (decision.type) {
    case 'approve':
    case 'edit':
    case 'withdrawn':
      return undefined;
    case 'expired':
      return failed({
        kind: 'rejected',
        message: 'Nobody approved this call in time, so it counts as rejected and did not run.',
      });
    case 'reject': {
      const reason = decision.reason ? ` Reason: ${decision.reason}` : '';
      return failed({ kind: 'rejected', message: `A person rejected this call, so it did not run.${reason}` });
    }
    case 'happened': {
      const result = asText(decision.result);
      run.state.ledger = run.state.ledger.map((record) =>
        doubt && isSameCall(record, doubt)
          ? { ...record, doubt: undefined, result, undo: record.undo && { ...record.undo, value: decision.result } }
          : record,
      );
      const content = `A person confirmed that the earlier call ${call.tool} ${doubt?.brief} did happen, so this one did not run. Its result:\n${result}`;
      return { status: 'done', via: 'person', content };
    }
  }
}

async function record(run: Run, call: Call | InvalidCall, result: Result, maxBytes: number): Promise<void> {
  const { state } = run;
  const { status, kind, via, hint } = result;
  let content = result.recorded ? result.content : clipBytes(result.content, maxBytes, '[Cut to fit.]');
  if (!result.recorded) await run.note({ type: 'tool', callId: call.id, tool: call.tool, status, content, kind, via });

  if (!('error' in call)) {
    const fingerprint = fingerprintOf(call);
    if (result.changedWorld) state.repeats = afterChange(state.repeats, fingerprint);
    state.repeats =
      kind === 'repeated'
        ? afterWarning(state.repeats, fingerprint, state.step)
        : afterResult(state.repeats, fingerprint, content);
    if (call.edited)
      content = `A person changed the arguments to ${clip(asText(call.args), maxBytes / 8)}.\n${content}`;
  }
  if (kind) run.tell('tool', { kind, message: content, hint });
  else run.transcript.append({ role: 'tool', content }, content === result.content ? result.ref : undefined);
}
