/** What a run takes over from its thread when its turn comes. */
import { belongsToOthers, digestOfMessages, hasLostEarlier, usageBeyond } from '../../protocol';
import { remaining } from '../policy/limits';
import { QUERY_OF_ENDED } from '../policy/schedule';
import { CANCELLED, type Conclusion, failure } from '../run/conclusion';
import type { Run } from '../run/run';

const unavailable = (thread: string, { message }: { message: string }) =>
  failure('thread_unavailable', `Could not read thread "${thread}". ${message}`);

/** Waits for the run's turn. Returns a conclusion if it does not get one. */
export async function takeTurn(run: Run, thread: string): Promise<Conclusion | undefined> {
  run.phase = 'queued';
  // A client has put this state into the memo already, and publishing it would delay every turn.
  if (!run.host.has('publish-late-turn')) run.publish();
  const entered = await run.budget.idle(() => run.host.enterThread(thread, () => run.publish()));
  if (entered.type === 'cancelled') return CANCELLED;
  if (entered.type === 'refused') return failure('thread_labels', belongsToOthers(thread, entered.mismatched));
  if (entered.type !== 'ok') return unavailable(thread, entered);

  const turn = entered.value;
  const { usage, doubts } = turn;
  const { leftOnThread, transcript } = run;
  if (leftOnThread) {
    if (leftOnThread.digest !== ('messages' in turn ? digestOfMessages(turn.messages) : turn.conversation.digest))
      return failure('thread_moved_on', `Thread "${thread}" has moved on since this run ended. Start a new run on it.`);
  } else if ('messages' in turn) transcript.startWithThread(turn.messages);
  else if (turn.conversation.length > 0) transcript.startAfter({ thread, ...turn.conversation });
  run.ledger.takeOverFromThread(doubts);
  run.budget.narrowTo(remaining(run.policy.threadLimits ?? {}, usageBeyond(usage, leftOnThread?.usage)));
  run.hasTurn = true;
  run.phase = 'running';
  return undefined;
}

/** Copies the thread's messages into the run, which has to change them. Returns a conclusion if it cannot. */
export async function readEarlier({ host, transcript }: Run): Promise<Conclusion | undefined> {
  const { thread, length, digest } = transcript.earlier!;
  const read = await host.call('holdfast.readThread', thread, QUERY_OF_ENDED);
  if (read.type !== 'ok') return unavailable(thread, read);
  const messages = read.value.messages.slice(0, length);
  if (digestOfMessages(messages) !== digest) return failure('thread_moved_on', hasLostEarlier(thread));
  transcript.takeIn(messages);
  return undefined;
}
