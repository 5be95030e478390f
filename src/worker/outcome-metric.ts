import { Runtime, type Worker } from '@temporalio/worker';
import type { Agent } from '../agent/agent';
import { UNKNOWN_OUTCOMES_METRIC, WORKFLOWS } from '../protocol';

/** Prometheus sees no increase in a series that begins at 1. The tags are those that the outcome's workflow gives it. */
export function startOutcomeMetric({ options: { namespace, taskQueue } }: Worker, agents: readonly Agent[]): void {
  const counter = Runtime.instance().metricMeter.createCounter(UNKNOWN_OUTCOMES_METRIC);
  for (const { name: agent, tools } of agents) {
    for (const { name: tool, policy } of tools.values()) {
      if (policy.effect === 'write' || policy.agent)
        counter.add(0, { namespace, taskQueue, workflowType: WORKFLOWS.outcome, agent, tool });
    }
  }
}
