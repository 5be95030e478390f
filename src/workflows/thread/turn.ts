/** What a run takes over from its thread when its turn comes. */
import { digestOfMessages, usageBeyond } from '../../protocol';
import { remaining } from '../policy/limits';
import { CANCELLED, type Conclusion, failure } from '../run/conclusion';
import type { Run } from '../run/run';

/** Waits for the run's turn. Returns a conclusion if it does not get one. */
export async function takeTurn(run: Run, thread: string): Promise<Conclusion | undefined> {
  run.phase = 'queued';
  run.publish();
  const entered = await run.budget.idle(() => run.host.enterThread(thread));
  if (entered.type === 'cancelled') return CANCELLED;
  if (entered.type !== 'ok')
    return failure('thread_unavailable', `Could not read thread "${thread}". ${entered.message}`);

  const { messages, usage, doubts } = entered.value;
  const { leftOnThread } = run;
  if (!leftOnThread) run.transcript.startWithThread(messages);
  else if (leftOnThread.digest !== digestOfMessages(messages))
    return failure('thread_moved_on', `Thread "${thread}" has moved on since this run ended. Start a new run on it.`);
  run.ledger.takeOverFromThread(doubts);
  run.budget.narrowTo(remaining(run.policy.threadLimits ?? {}, usageBeyond(usage, leftOnThread?.usage)));
  run.hasTurn = true;
  run.phase = 'running';
  return undefined;
}
