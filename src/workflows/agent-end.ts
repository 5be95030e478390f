import * as temporal from '@temporalio/workflow';
import type { Activities, EndNotice } from '../protocol';
import { activityOptions } from './host/activity-options';
import { ON_END } from './policy/schedule';

/** Goes on calling an agent's `onEnd` after the run's own attempt has failed. */
export async function agentEnd(notice: EndNotice): Promise<void> {
  await temporal.proxyActivities<Activities>(activityOptions(ON_END))['holdfast.onEnd'](notice);
}
