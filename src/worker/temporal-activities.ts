/** What a workflow needs of Temporal and cannot ask for itself. */
import { activityInfo, cancelled, getClient } from '@temporalio/activity';
import { QueryNotRegisteredError, type WorkflowHandle, WorkflowNotFoundError } from '@temporalio/client';
import { attemptFailed } from '../activities/attempt';
import { DefinitionError } from '../agent/definition';
import { readStart } from '../client/history/read';
import { droppedBy } from '../client/threads/dropped';
import { joinThread } from '../client/threads/join';
import { labelsOfEarlierRuns } from '../client/threads/labels';
import { checkThreadName } from '../client/threads/name';
import { forward } from '../client/threads/when-busy';
import { tsToMs } from '../client/transport/sdk-internals';
import { Server } from '../client/transport/server';
import {
  type Cut,
  endWorkflowId,
  type KeyRecord,
  QUERIES,
  type SharedActivities,
  type TemporalActivities,
  type ThreadMemory,
  threadWorkflowId,
  WORKFLOWS,
} from '../protocol';
import { clip, codeSpan } from '../text';

const SCHEDULED = 1;

/** Races the query against a shutdown: a stopping worker answers no query, and its native client ignores an abort. */
const ask = <Answer>(handle: WorkflowHandle, query: string, ...args: unknown[]) =>
  Promise.race([handle.query<Answer, unknown[]>(query, ...args), cancelled()]);

export const temporalActivities: Omit<TemporalActivities, keyof SharedActivities | 'holdfast.countOutcome'> = {
  async 'holdfast.joinThread'(thread) {
    const { taskQueue, workflowExecution } = activityInfo();
    const { workflowId: id, runId: executionId } = workflowExecution!;
    const server = new Server(getClient());
    await checkThreadName(server, thread).catch((error: unknown) => {
      throw error instanceof DefinitionError ? attemptFailed('invalid_input', error.message) : error;
    });
    const { input } = await readStart(server, { id, executionId });
    await joinThread(getClient(), thread, id, taskQueue, input);
  },

  'holdfast.labelsOfThread'(newcomers) {
    const thread = activityInfo().workflowExecution!.workflowId.slice(threadWorkflowId('').length);
    return labelsOfEarlierRuns(new Server(getClient()), thread, newcomers);
  },

  'holdfast.forward': (steering) =>
    forward(new Server(getClient()), activityInfo().workflowExecution!.workflowId, steering),

  async 'holdfast.wasModelCallTaken'() {
    const { workflowId, runId } = activityInfo().workflowExecution!;
    const handle = getClient().workflow.getHandle(workflowId, runId);
    const { pendingActivities } = (await handle.describe()).raw;
    const pending = pendingActivities?.find(({ activityType }) => activityType?.name === 'holdfast.model');
    // A call that waits for a retry counts as taken only if its last attempt timed out. One that failed cost nothing.
    if (pending) return Number(pending.state) !== SCHEDULED || Boolean(pending.lastFailure?.timeoutFailureInfo);

    const events = (await handle.fetchHistory()).events ?? [];
    const scheduled = events.findLast(
      (event) => event.activityTaskScheduledEventAttributes?.activityType?.name === 'holdfast.model',
    );
    const end = events
      .map((event) => event.activityTaskTimedOutEventAttributes ?? event.activityTaskCanceledEventAttributes)
      .find((each) => Number(each?.scheduledEventId) === Number(scheduled?.eventId));
    // If it neither timed out nor was cancelled, a worker has finished the call during this workflow task.
    return !end || Number(end.startedEventId) > 0;
  },

  'holdfast.readThread': (thread) =>
    ask<ThreadMemory>(getClient().workflow.getHandle(threadWorkflowId(thread)), QUERIES.thread),

  async 'holdfast.rewind'({ thread, replaced: asked }) {
    const { workflowId } = activityInfo().workflowExecution!;
    const dropped = await droppedBy(new Server(getClient()), thread, workflowId, asked);
    if (!dropped) throw attemptFailed('not_found', 'It has no such message to replace.');
    const { replaced, ids, ...rest } = dropped;
    const cut = await ask<Cut>(getClient().workflow.getHandle(threadWorkflowId(thread)), QUERIES.cut, {
      replaced,
      ids,
    });
    return { ...cut, ...rest, brief: clip(replaced.text, 200) };
  },

  'holdfast.askCallers': ({ keyHolders, ...key }) =>
    Promise.all(
      keyHolders.map(({ runId, execution }) =>
        ask<KeyRecord>(getClient().workflow.getHandle(runId, execution), QUERIES.keyRecord, key),
      ),
    ).catch((error: unknown) => {
      // An execution that Temporal has removed does not come back.
      throw error instanceof WorkflowNotFoundError ? attemptFailed('not_found', error.message) : error;
    }),

  async 'holdfast.queryEnded'({ runId, executionId, query }) {
    const { workflow } = getClient();
    try {
      const described = await workflow.getHandle(runId, executionId).describe();
      if (['RUNNING', 'CONTINUED_AS_NEW'].includes(described.status.name)) return { type: 'unreadable' };
      const handle = workflow.getHandle(runId, described.runId);
      const { events } = await handle.fetchHistory();
      if (!events?.some((event) => event.workflowTaskCompletedEventAttributes)) {
        // An execution that continues another may hold side effects although it never ran itself.
        const continuesAnother = events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
        return { type: continuesAnother ? 'unreadable' : 'never_ran' };
      }
      return { type: 'answer', value: await ask(handle, query) };
    } catch (error) {
      // The SDK reports every query that a worker has failed as one that is not registered.
      if (error instanceof WorkflowNotFoundError || error instanceof QueryNotRegisteredError)
        return { type: 'unreadable' };
      throw error;
    }
  },

  async 'holdfast.retryOnEnd'(notice) {
    const { taskQueue, workflowExecution } = activityInfo();
    // An eager activity is not told its priority.
    const { priority } = await getClient().workflow.getHandle(workflowExecution!.workflowId).describe();
    await getClient().workflow.start(WORKFLOWS.end, {
      workflowId: endWorkflowId(workflowExecution!.runId),
      workflowIdConflictPolicy: 'USE_EXISTING',
      taskQueue,
      args: [notice],
      priority,
      staticSummary: codeSpan(`onEnd of ${notice.ending.runId}`),
    });
  },

  async 'holdfast.signalTime'({ name, index }) {
    const { workflowId, runId } = activityInfo().workflowExecution!;
    const { events } = await getClient().workflow.getHandle(workflowId, runId).fetchHistory();
    const signals = events?.filter((event) => event.workflowExecutionSignaledEventAttributes?.signalName === name);
    return tsToMs(signals?.[index]?.eventTime);
  },
};
