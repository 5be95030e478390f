import { Runtime, type Worker } from '@temporalio/worker';
import type { Agent } from '../agent/agent';
import { BREAKER_METRIC, UNKNOWN_OUTCOMES_METRIC, WORKFLOWS } from '../protocol';

/** Prometheus sees no increase in a series that begins at 1. The tags are those that the SDK adds where each is counted. */
export function startOutcomeMetric({ options: { namespace, taskQueue } }: Worker, agents: readonly Agent[]): void {
  const counter = Runtime.instance().metricMeter.createCounter(UNKNOWN_OUTCOMES_METRIC);
  const trips = Runtime.instance().metricMeter.createCounter(BREAKER_METRIC);
  for (const { name: agent, tools } of agents) {
    for (const { name: tool, policy } of tools.values()) {
      if (policy.effect !== 'read' || policy.agent)
        counter.add(0, { namespace, taskQueue, workflowType: WORKFLOWS.outcome, agent, tool });
      if (policy.breaker) trips.add(0, { namespace, taskQueue, activityType: 'holdfast.countOutcome', agent, tool });
    }
  }
}
