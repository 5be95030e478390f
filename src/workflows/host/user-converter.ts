/** The SDK does not publish the worker's payload converter to workflow code, so this reads it from the SDK's own state. */
import type { Payload, PayloadConverter } from '@temporalio/common';
import { workflowInfo } from '@temporalio/workflow';

type WithActivator = { __TEMPORAL_ACTIVATOR__?: { payloadConverter?: PayloadConverter } };

/** Returns a function that decodes a signal's payload as the SDK would. */
export function usersDecoder(): (payload: Payload) => unknown {
  const converter = (globalThis as WithActivator).__TEMPORAL_ACTIVATOR__?.payloadConverter;
  // Without the converter, every signal would pass for malformed and be dropped.
  if (!converter) throw new Error('Holdfast cannot find the payload converter in this version of the Temporal SDK.');
  const { namespace, workflowId } = workflowInfo();
  return (payload) => converter.fromPayload(payload, { type: 'workflow', namespace, workflowId });
}
