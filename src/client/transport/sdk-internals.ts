/**
 * The unpublished parts of Temporal's SDK that the client uses. Any release of the SDK may change them, so look here
 * first after an upgrade. `test/client/sdk-internals.test.ts` tests them.
 */
import type { WorkflowHandle } from '@temporalio/client';
import { InternalWorkflowStartOptionsSymbol } from '@temporalio/client/internal';
import {
  type LoadedDataConverter,
  type Payload,
  type SerializationContext,
  tsToDate,
  tsToMs,
} from '@temporalio/common';
import {
  decodeOptionalSingle,
  externalStorageRetrieveVisitOptions,
  newDriverOperationLimit,
} from '@temporalio/common/internal/internal-non-workflow';
import { refuseEncrypted } from '../../encryption/codec';

/** Throws unless the SDK has each of `parts`. Some package managers only warn of a peer that is out of range. */
export function checkSdkHas(packageName: string, parts: Record<string, unknown>): void {
  const missing = Object.keys(parts).filter((name) => parts[name] === undefined);
  if (missing.length === 0) return;
  throw new Error(
    `The installed ${packageName} lacks ${missing.join(', ')}, which Holdfast needs. ` +
      "Install the versions of @temporalio/* that Holdfast's peerDependencies name.",
  );
}

// Without the symbol, a start would lose its request id with no error, and could happen twice.
checkSdkHas('@temporalio/client', { InternalWorkflowStartOptionsSymbol });
checkSdkHas('@temporalio/common', {
  decodeOptionalSingle,
  externalStorageRetrieveVisitOptions,
  newDriverOperationLimit,
  tsToDate,
  tsToMs,
});

/** The SDK exports these for its own use. */
export { tsToDate, tsToMs };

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

/** Adds a request id to the options of a start. Temporal treats two starts with the same id as one. */
export const withRequestId = <Options extends object>(options: Options, requestId: string): Options => ({
  ...options,
  [InternalWorkflowStartOptionsSymbol]: { requestId },
});

/** The SDK has every workflow answer this query. */
export const METADATA_QUERY = '__temporal_workflow_metadata';

/** How the SDK's message starts when a workflow task fails on data that the worker cannot read. */
export const SDK_MESSAGES = {
  storageFailed: 'Storage driver',
  noStorage: '[TMPRL1105]',
  noCodec: 'Unknown encoding: binary/encrypted',
};
