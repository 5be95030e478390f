/** A run's side of its thread: what it takes over when its turn comes, and what it leaves behind. */
import type { ThreadLeave } from '../../protocol';
import { remaining } from '../policy/limits';
import { CANCELLED, type Conclusion, failure } from '../run/conclusion';
import type { Run } from '../run/run';
import { STATE_VERSIONS } from '../versions';

/** Waits for the run's turn. Returns a conclusion if it does not get one. */
export async function takeTurn(run: Run, thread: string): Promise<Conclusion | undefined> {
  run.phase = 'queued';
  run.publish();
  const entered = await run.budget.idle(() => run.host.enterThread(thread));
  if (entered.type === 'cancelled') return CANCELLED;
  if (entered.type !== 'ok')
    return failure('thread_unavailable', `Could not read thread "${thread}". ${entered.message}`);

  const { messages, usage, doubts } = entered.value;
  run.transcript.startWithThread(messages);
  run.ledger.takeOverFromThread(doubts);
  run.budget.narrowTo(remaining(run.policy.threadLimits ?? {}, usage));
  run.hasTurn = true;
  run.phase = 'running';
  return undefined;
}

export function leaveOf(run: Run): ThreadLeave {
  return { version: STATE_VERSIONS.leave, runId: run.host.runId, memory: run.hasTurn ? memoryOf(run) : undefined };
}

function memoryOf({ budget, ledger, transcript, rules }: Run): ThreadLeave['memory'] {
  const spent = { usage: budget.usage, doubts: ledger.forThread() };
  if (transcript.bytes > rules.maxBytes.thread) return { ...spent, keep: Number.MAX_SAFE_INTEGER, messages: [] };
  const keep = transcript.fromThread;
  const messages = transcript.messages.slice(keep).map((message) => ({ ...message, task: undefined }));
  return { ...spent, keep, messages };
}
