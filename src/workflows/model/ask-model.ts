import type { Run } from '../run/run';
import { outageTimeoutOf, waitOut } from './outage';
import { askEachModel, INTERRUPTED, type Question, type Reply } from './round';

/** Gets a reply from one of the agent's models, and waits if they are all down. */
export async function askModel(run: Run, question: Question = {}): Promise<Reply> {
  const isFirstRequest = run.progress.step === 0 && run.depth === 0;
  const ask = () => askEachModel(run, question);
  const isWoken = () => !question.purpose && run.mailbox.isUrgent;
  let round = await ask();
  const timeoutMs = outageTimeoutOf(run, round, isFirstRequest);
  if (round.outage && timeoutMs > 0 && run.host.has('outage'))
    round = await waitOut(run, round, timeoutMs, ask, isWoken);
  if (!round.outOfTime) return round.reply;
  run.budget.stopFor('duration');
  return INTERRUPTED;
}
