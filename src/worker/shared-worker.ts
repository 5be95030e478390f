/** The worker of the namespace's keys and counters. Only a process whose agents use them runs one. */
import type { WorkerOptions } from '@temporalio/worker';
import type { Agent } from '../agent/agent';
import { SHARED_TASK_QUEUE, type SharedActivities } from '../protocol';
import { workflowCode } from './bundle';
import { sharedActivities } from './shared-activities';

const sharesState = ({ definition, tools, unlisted = [] }: Agent): boolean =>
  definition.budget !== undefined ||
  unlisted.some(({ foreseen }) => foreseen?.sharesState) ||
  [...tools.values()].some((tool) => tool.policy.sharedKey !== undefined || tool.definition.quota !== undefined);

/** `begun` resolves at once if one of `agents` shares state, and otherwise when one from `resolveAgent` first does. */
export function whenSharing(agents: readonly Agent[]) {
  let begin!: () => void;
  const begun = new Promise<void>((resolve) => (begin = resolve));
  if (agents.some(sharesState)) begin();
  const activities: SharedActivities = {
    ...sharedActivities,
    'holdfast.askKey'(question) {
      begin();
      return sharedActivities['holdfast.askKey'](question);
    },
    'holdfast.askCounter'(question) {
      begin();
      return sharedActivities['holdfast.askCounter'](question);
    },
  };
  return { begun, activities };
}

export const sharedWorkerOptions = (inherited: Partial<WorkerOptions>): WorkerOptions => ({
  ...inherited,
  taskQueue: SHARED_TASK_QUEUE,
  activities: sharedActivities,
  ...workflowCode(inherited.dataConverter),
  maxCachedWorkflows: 250,
});
