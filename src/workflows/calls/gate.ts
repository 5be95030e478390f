/** The checks that can answer a call without running it. */
import type { StopReason } from '../../protocol';
import { STOP_NOTICES } from '../policy/limits';
import type { Run } from '../run/run';
import { type Call, digestOf, failed, fingerprintOf, notRun, OVERTAKEN, type Result } from './call';

/** The result of a call that is not to run, and the limit that then ends the run. It changes nothing. */
export function withoutRunning(run: Run, call: Call): (Result & { stop?: StopReason }) | undefined {
  const { budget, ledger, progress } = run;
  if (run.host.cancelled()) return notRun('the run was cancelled');
  if (run.mailbox.hasNews) return OVERTAKEN;
  const { stop, limits } = budget;
  if (stop) return { ...notRun(`the run is stopping because ${STOP_NOTICES[stop]}`), stop };

  const repeat = call.policy.repeatable ? 'run' : progress.judgeRepeat(fingerprintOf(call), limits.repeats);
  if (repeat !== 'run' && !isReread(run, call)) {
    const message = `This call has given the same result ${limits.repeats} times and nothing has changed, so it did not run again.`;
    return { ...failed({ kind: 'repeated', message }), stop: repeat === 'loop' ? 'loop' : undefined };
  }

  if (ledger.callersKeys.mustAsk(call)) return notRun("the calling agent's record of side effects could not be read");
  const earlier = ledger.finishedAs(call) ?? (call.seen?.key?.type === 'done' ? call.seen.key : undefined);
  if (earlier && earlier.digest !== digestOf(call.args)) {
    const message = `This call conflicts with a finished one that has the same key and other arguments: ${earlier.brief}. It did not run.`;
    return failed({ kind: 'key_conflict', message });
  }
  if (earlier) {
    const content = `This action was already done and did not run again. Its recorded result:\n${earlier.result ?? '(no longer kept)'}`;
    return { status: 'done', via: 'key', content };
  }

  if (!budget.hasRoomFor(call.tool)) return { ...notRun('the limit on tool calls is reached'), stop: 'tool_calls' };
  if (ledger.hasRoomFor(call)) return undefined;
  const why = `the record of this run's side effects would pass its limit of ${run.rules.maxBytes.ledger} bytes`;
  return { ...notRun(why), stop: run.switches.stopsWhenLedgerIsFull ? 'side_effects' : undefined };
}

/** Reading again what compaction has removed is no loop. */
const isReread = ({ host, progress, transcript }: Run, call: Call): boolean =>
  call.policy.effect === 'read' &&
  !call.edited &&
  progress.hasForgotten(fingerprintOf(call), transcript.messages) &&
  host.has('reread');
