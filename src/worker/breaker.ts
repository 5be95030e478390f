/** A tool's `breaker`: counts its unknown outcomes over all runs, and pauses it when they are too many. */
import { Context } from '@temporalio/activity';
import ms from 'ms';
import { breakerId } from '../agent/shared-ids';
import { listPauses } from '../client/pauses/store';
import { Server } from '../client/transport/server';
import { BREAKER_METRIC, type CountedOutcome, isSameScope, type Pauses, type SharedActivities } from '../protocol';

/**
 * The counter has room for one outcome fewer than the breaker's number, so the one that it refuses trips the breaker.
 * A pause empties the counter, and so does each outcome that comes while it stands. The count then starts afresh.
 */
export async function countOutcome(
  shared: SharedActivities,
  pauses: Pauses,
  { id, runId, agent, tool, since, breaker: { unknownOutcomes, perMs } }: CountedOutcome,
): Promise<void> {
  const { client, info, log, metricMeter } = Context.current();
  // The outcome of a terminated run can be filed long after its call.
  const forMs = Date.parse(since) + perMs - Date.now();
  if (forMs <= 0) return;
  const deadline = Date.now() + info.startToCloseTimeoutMs;
  const question = { id: breakerId(tool), deadline, max: unknownOutcomes - 1, forMs, least: 1 };
  const answer = await shared['holdfast.askCounter']({ ...question, token: id });

  // Read after counting, and not from the worker's lease: another worker may have just paused and emptied the counter.
  const isPaused = (await listPauses(new Server(client))).some((pause) => isSameScope(pause, { tool }));
  if (answer.type === 'over' && !isPaused) {
    const count = answer.used + 1;
    const reason = `${count} unknown ${count === 1 ? 'outcome' : 'outcomes'} of ${tool} within ${ms(perMs, { long: true })}.`;
    await pauses.pause({ tool }, { reason, by: 'breaker' });
    log.warn('breaker tripped', { runId, agent, tool, unknownOutcomes: count });
    metricMeter.createCounter(BREAKER_METRIC).add(1, { agent, tool });
  }
  if (answer.type === 'over' || isPaused) await shared['holdfast.askCounter']({ ...question, empty: true });
}
