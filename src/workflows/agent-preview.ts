import * as temporal from '@temporalio/workflow';
import type { Activities, EditToCheck, CheckedEdit } from '../protocol';
import { activityOptions } from './host/activity-options';
import { BOOKKEEPING } from './policy/schedule';

/** Has a worker check an edit that nobody has approved yet. The run hears nothing of it. */
export function agentPreview(edit: EditToCheck): Promise<CheckedEdit> {
  return temporal.proxyLocalActivities<Activities>(activityOptions(BOOKKEEPING))['holdfast.checkEdit'](edit);
}
