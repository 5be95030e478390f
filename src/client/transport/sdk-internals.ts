/**
 * All that the client uses of Temporal's SDK without its promise to keep it. After an upgrade of the SDK, look here
 * first: `test/client/sdk-internals.test.ts` holds each of them.
 */
import type { Client, WorkflowClient, WorkflowHandle, WorkflowSignalWithStartOptions } from '@temporalio/client';
import { InternalWorkflowStartOptionsSymbol } from '@temporalio/client/internal';
import type { LoadedDataConverter, Payload, SerializationContext } from '@temporalio/common';
import {
  decodeOptionalSingle,
  externalStorageRetrieveVisitOptions,
  newDriverOperationLimit,
} from '@temporalio/common/internal/internal-non-workflow';
import { refuseEncrypted } from '../../encryption/codec';

export type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

export type PayloadDecoder = <Value>(payload: Payload, context: SerializationContext) => Promise<Value>;

/** Decodes as the SDK does a workflow's result: external storage, then the codecs, then the payload converter. */
export function payloadDecoder(converter: LoadedDataConverter): PayloadDecoder {
  const { externalStorage, payloadCodecs, payloadConverter } = converter;
  const storage = externalStorageRetrieveVisitOptions({
    externalStorage,
    payloadCache: false,
    driverOperationLimit: newDriverOperationLimit(externalStorage),
  });
  return async <Value>(payload: Payload, context: SerializationContext) => {
    const retrieved = await storage.transformPayload(payload, undefined);
    const decoded = (await decodeOptionalSingle(payloadCodecs, retrieved, context))!;
    refuseEncrypted(decoded);
    return payloadConverter.fromPayload<Value>(decoded, context);
  };
}

/** The last attempt of a local activity, if `event` is the marker in which the SDK recorded it. */
export function localActivityOf({ markerRecordedEventAttributes: marker }: HistoryEvent) {
  if (marker?.markerName !== 'core_local_activity') return undefined;
  // The SDK writes this part as plain JSON, whatever the data converter is.
  const json = Buffer.from(marker.details!.data!.payloads![0]!.data!).toString();
  const data = JSON.parse(json) as { activity_type: string; activity_id: string; attempt: number; backoff?: object };
  const willBeRetried = Boolean(data.backoff);
  if (willBeRetried) return undefined;
  const { activity_type: name, activity_id: activityId, attempt } = data;
  return { name, activityId, attempt, failure: marker.failure, result: marker.details!.result };
}

/** Temporal takes two starts with the same request id as one. */
export const withRequestId = <Options extends object>(options: Options, requestId: string): Options => ({
  ...options,
  [InternalWorkflowStartOptionsSymbol]: { requestId },
});

/** Signal-with-Start, and which of the two it was. Temporal answers that, and the SDK does not pass it on. */
export async function signalOrCreate(
  { workflow, workflowService }: Client,
  workflowType: string,
  options: WorkflowSignalWithStartOptions<string[]>,
): Promise<'signalled' | 'created'> {
  let started: boolean | undefined;
  const service = {
    async signalWithStartWorkflowExecution(request: object) {
      const response = await workflowService.signalWithStartWorkflowExecution(request);
      started = response.started;
      return response;
    },
  };
  const listening = Object.create(workflow, { workflowService: { value: service } }) as WorkflowClient;
  await listening.signalWithStart(workflowType, options);
  return started ? 'created' : 'signalled';
}
