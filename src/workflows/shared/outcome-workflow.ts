import * as temporal from '@temporalio/workflow';
import {
  type Activities,
  type Approval,
  isWorkflowId,
  type JsonObject,
  settledResult,
  type OutcomeReport,
  parseSettled,
  parseSettlement,
  type SettleAnswer,
  type Settlement,
  SIGNALS,
  UNKNOWN_OUTCOMES_METRIC,
  UPDATES,
} from '../../protocol';
import { asText, clip, codeSpan, isId } from '../../text';
import { activityOptions } from '../host/activity-options';
import { checksSignals, onSignal, sendSignal } from '../host/signals';
import { BOOKKEEPING, reconcileSchedule, TEMPORAL_ACCESS } from '../policy/schedule';
import type { Change } from '../versions';
import { noticesOf } from './notices';

/** A watcher is a run that inherited the outcome. Only the newest are kept, since the others have most likely ended. */
const MAX_WATCHERS = 100;

/** One unknown outcome. It stays open until it is settled, and then signals the runs, thread and key that it held back. */
export async function agentOutcome(report: OutcomeReport): Promise<Settlement> {
  const { id, agent, tool, args, cause } = report.outcome;
  // Counted here, so that each outcome counts once, however many workflows file it.
  temporal.metricMeter.createCounter(UNKNOWN_OUTCOMES_METRIC).add(1, { agent, tool });
  let isCounting = report.breaker !== undefined;
  if (isCounting) void countForBreaker(report).then(() => (isCounting = false));
  let settlement: Settlement | undefined;
  let told: Promise<unknown> | undefined;
  let watchers: string[] = [];
  temporal.setCurrentDetails(
    `**Outcome unknown:** ${codeSpan(`${tool} ${clip(asText(args), 1_000)}`)}\n\n${codeSpan(cause)}`,
  );

  onSignal(SIGNALS.watch, (runId) => {
    if (!isId(runId) || (!isWorkflowId(runId) && checksSignals())) return;
    watchers = [...watchers, runId].slice(-MAX_WATCHERS);
  });
  onSignal(SIGNALS.settle, async (value) => void (await settleIfAuthorized(value)));
  // Like `reconcile`, the worker that ran the call reports a fact, so `authorize` is not asked.
  onSignal(SIGNALS.lateResult, async (value) => {
    const late = parseSettled(value);
    if (late?.id === id && temporal.patched('settled-by-worker' satisfies Change)) await settle(late.settlement);
  });
  temporal.setHandler(temporal.defineUpdate<SettleAnswer, [unknown]>(UPDATES.settle), settleIfAuthorized);
  temporal.setHandler(temporal.defineUpdate<SettleAnswer>(UPDATES.reconcile), async (): Promise<SettleAnswer> => {
    const found = await reconcile(report);
    return typeof found === 'string' ? { type: 'still_unknown', message: found } : settle(found);
  });

  async function settleIfAuthorized(value: unknown): Promise<SettleAnswer> {
    const parsed = parseSettlement(value);
    if (typeof parsed === 'string') return { type: 'malformed', message: parsed };
    const message = await whyUnauthorized(report, parsed);
    return message ? { type: 'unauthorized', message } : settle(parsed);
  }

  /** The first settlement stands. This resolves once the notices are sent, so that the next run is not held back. */
  async function settle(given: Settlement): Promise<SettleAnswer> {
    settlement ??= given;
    await (told ??= tell(settlement));
    return { type: settlement === given ? 'settled' : 'too_late', settlement };
  }

  async function tell(found: Settlement): Promise<void> {
    for (const notice of noticesOf(report, found)) await sendSignal(...notice);
  }

  await temporal.condition(() => settlement !== undefined);
  await told;
  do {
    await Promise.all(watchers.splice(0).map((runId) => sendSignal(runId, SIGNALS.settled, { id, settlement })));
    await temporal.condition(() => temporal.allHandlersFinished() && !isCounting);
  } while (watchers.length > 0);
  return settlement!;
}

/** A failure must not keep the outcome from being settled. */
async function countForBreaker({ outcome: { id, runId, agent, tool, since }, breaker }: OutcomeReport): Promise<void> {
  const activities = temporal.proxyActivities<Activities>(activityOptions(TEMPORAL_ACCESS));
  await activities['holdfast.countOutcome']({ id, runId, agent, tool, since, breaker: breaker! }).catch(() => {});
}

const causeOf = (error: unknown): string => ((error as Error).cause as Error | undefined)?.message ?? String(error);

/** Asks the agents' `authorize`, which takes an approval, so the unknown outcome is presented as one. */
function whyUnauthorized({ outcome, agents, context }: OutcomeReport, decision: Settlement) {
  const { id, runId, agent, callId, tool, args, cause, since } = outcome;
  const approval: Approval = {
    ...{ id, runId, agent, callId, tool, args },
    why: 'unknown_outcome',
    explanation: cause,
    decisions: ['happened', 'not_happened'],
    requestedAt: since,
    expiresAt: '9999-12-31T00:00:00.000Z',
  };
  const activities = temporal.proxyLocalActivities<Activities>(activityOptions(BOOKKEEPING));
  return activities['holdfast.authorize']({ agents, context, decision, approval }).catch(
    (error) => `It could not be checked. ${causeOf(error)}`,
  );
}

/** What the tool's `reconcile` has found, or why that settles nothing. */
async function reconcile({ outcome, agents, context, reconcile: how }: OutcomeReport): Promise<Settlement | string> {
  if (!how) return 'There is no `reconcile` to ask about this call.';
  const { agent, callId, tool, args, since } = outcome;
  const { policy, action } = how;
  const mayBeRunning = Date.now() < Date.parse(since) + 2 * policy.timeoutMs;
  const schedule = reconcileSchedule(policy);
  const { taskQueue, startWithinMs: scheduleToStartTimeout } = schedule;
  const options = { ...activityOptions(schedule), taskQueue, scheduleToStartTimeout };
  const call = { agent, context, callId, tool, args: args as JsonObject, effect: policy.effect, action };
  const activities = temporal.proxyActivities<Activities>(options);
  try {
    const found = await activities['holdfast.reconcile']({
      ...call,
      callers: agents.slice(0, -1),
      runId: outcome.runId,
    });
    if (found.type === 'done')
      return { type: 'happened', result: settledResult(found.value, found.content), by: 'reconcile' };
    if (found.type === 'unknown') return found.cause;
    return mayBeRunning
      ? 'It has not happened yet, and may still be running. Ask again later.'
      : { type: 'not_happened', by: 'reconcile' };
  } catch (error) {
    return `\`reconcile\` failed. ${causeOf(error)}`;
  }
}
