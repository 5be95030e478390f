/** Holdfast's activities as a Temporal worker runs them, with what keeps one run's trouble from the others. */
import { getClient } from '@temporalio/activity';
import { type AgentActivities, createActivities } from '../activities';
import type { Agents } from '../activities/agents';
import type { Attempt } from '../activities/attempt';
import { labelTerms } from '../client/filter/label-terms';
import { asAttempt } from './attempt';
import { publishableFailure } from './failures';
import { Pace } from './heartbeats';
import { LocalReads } from './local-reads';
import type { WorkerPauses } from './pauses';
import { leavingSlotIfSlow } from './slow-hooks';
import { withOrigin } from './stray-rejections';

export function workerActivities(
  agents: Agents,
  settings: Parameters<typeof createActivities>[1],
  heartbeatMs: number,
  pauses: WorkerPauses,
) {
  const plain = withPublishableFailures(createActivities(agents, settings, pauses));
  const pace = new Pace(heartbeatMs);
  const localReads = new LocalReads(agents);
  const hasSideEffects = agents.all.some(({ tools }) =>
    [...tools.values()].some(({ policy }) => policy.effect !== 'read'),
  );
  const guarded: typeof plain = {
    ...plain,
    async 'holdfast.open'(input, attempt) {
      const opened = await plain['holdfast.open'](input, attempt);
      if (opened.type !== 'opened' || !opened.policy.labelsAttribute || !opened.policy.labels) return opened;
      return { ...opened, policy: { ...opened.policy, labelTerms: labelTerms(getClient(), opened.policy.labels) } };
    },
    'holdfast.model': (call, attempt) => {
      if (hasSideEffects) pauses.keepFresh();
      return call.local
        ? localReads.refuseAfterLoss().then(() => plain['holdfast.model'](call, attempt))
        : plain['holdfast.model'](call, attempt).finally(() => localReads.sawProgress());
    },
    'holdfast.tool': async (call, attempt) => (await localReads.giveUp(call)) ?? plain['holdfast.tool'](call, attempt),
    'holdfast.onEnd': (notice, attempt) => leavingSlotIfSlow(plain['holdfast.onEnd'](notice, attempt)),
    'holdfast.onApprovalClosed': (notice, attempt) =>
      leavingSlotIfSlow(plain['holdfast.onApprovalClosed'](notice, attempt)),
    'holdfast.notify': (notice, attempt) => leavingSlotIfSlow(plain['holdfast.notify'](notice, attempt)),
  };
  return Object.fromEntries(
    Object.entries(guarded).map(([name, activity]) => [
      name,
      (input: never) =>
        asAttempt(pace, (attempt: Attempt) => withOrigin(input, (): Promise<unknown> => activity(input, attempt))),
    ]),
  );
}

function withPublishableFailures(activities: AgentActivities): AgentActivities {
  const entries = Object.entries(activities).map(([name, activity]) => [
    name,
    async (input: never, attempt: Attempt) => {
      try {
        return await activity(input, attempt);
      } catch (error) {
        throw publishableFailure(error, attempt);
      }
    },
  ]);
  return Object.fromEntries(entries) as AgentActivities;
}
