import * as temporal from '@temporalio/workflow';
import { emptyMemory, QUERIES, type TemporalActivities, type ThreadLeave } from '../../protocol';
import { activityOptions } from '../host/activity-options';
import { QUERY_OF_ENDED, UNTIL_DONE } from '../policy/schedule';

const UNREADABLE = 'An earlier run of this thread was terminated, and what it had done could not be read.';

/** What a terminated run would have left to its thread. If it had its turn and cannot say, it may have done anything. */
export async function leaveOfTerminated(runId: string, hadTurn: boolean): Promise<ThreadLeave> {
  const { 'holdfast.queryEnded': queryEnded } = temporal.proxyActivities<TemporalActivities>(
    activityOptions(QUERY_OF_ENDED),
  );
  const answer = await queryEnded({ runId, query: QUERIES.leave }).catch(() => undefined);
  if (answer?.type === 'answer') {
    const leave = answer.value as ThreadLeave;
    const activities = temporal.proxyActivities<TemporalActivities>(activityOptions(UNTIL_DONE));
    if (leave.unreported) await activities['holdfast.reportOutcome'](leave.unreported);
    return leave;
  }
  if (answer?.type === 'never_ran' || !hadTurn) return { runId };
  const anything = { runId, callId: '0', tool: 'run', brief: runId, anyTool: true, doubt: UNREADABLE };
  return { runId, memory: { ...emptyMemory(), keep: Number.MAX_SAFE_INTEGER, doubts: [anything] } };
}
