import { type RawValue, rawValueTypeInfo } from '@temporalio/common';
import * as temporal from '@temporalio/workflow';

/**
 * Handles a signal that a person may send by hand. The SDK fails the workflow task, again and again, on a payload that
 * it cannot decode. Here such a payload is undefined.
 */
export function onSignal(
  name: string,
  handle: (value: unknown, second?: unknown) => void | Promise<void>,
  description?: string,
): void {
  const signal = temporal.defineSignal<[RawValue?, RawValue?]>(name, {
    typeInfo: { inputTypes: [rawValueTypeInfo, rawValueTypeInfo] },
  });
  temporal.setHandler(signal, (raw, second) => handle(raw && decoded(raw), second && decoded(second)), { description });
}

function decoded({ payload }: RawValue): unknown {
  try {
    return temporal.defaultPayloadConverter.fromPayload(payload);
  } catch {
    return undefined;
  }
}

/** False if the receiver has ended or is gone. */
export function sendSignal(workflowId: string, name: string, payload: unknown, execution?: string): Promise<boolean> {
  const sent = temporal.getExternalWorkflowHandle(workflowId, execution).signal(name, payload);
  return sent.then(
    () => true,
    () => false,
  );
}
