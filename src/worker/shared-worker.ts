/** The worker of the namespace's keys and counters. Only a process whose agents use them runs one. */
import type { WorkerOptions } from '@temporalio/worker';
import type { Agent } from '../agent/agent';
import { SHARED_TASK_QUEUE } from '../protocol';
import { workflowCode } from './bundle';
import { NO_DEADLOCK_TIMEOUT } from './sdk-internals';
import { sharedActivities } from './shared-activities';

export const sharesState = ({ definition, tools }: Agent): boolean =>
  definition.budget !== undefined ||
  [...tools.values()].some((tool) => tool.policy.sharedKey !== undefined || tool.definition.quota !== undefined);

export const sharedWorkerOptions = (inherited: Partial<WorkerOptions>): WorkerOptions => ({
  ...inherited,
  taskQueue: SHARED_TASK_QUEUE,
  activities: sharedActivities,
  ...workflowCode(inherited.dataConverter),
  maxCachedWorkflows: 250,
  ...NO_DEADLOCK_TIMEOUT,
});
