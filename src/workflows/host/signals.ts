/**
 * The SDK fails the workflow task, again and again, on a signal that it cannot decode. So every handler is set here,
 * and gets undefined in the place of such a payload.
 */
import { type Payload, type RawValue, rawValueTypeInfo } from '@temporalio/common';
import * as temporal from '@temporalio/workflow';
import type { Change } from '../versions';
import { usersDecoder } from './sdk-internals';

type Handler = (value: unknown, second?: unknown) => void | Promise<void>;
type Decoder = (payload: Payload) => unknown;

/** The SDK decodes each argument that has no type here, and a sender can give any number of arguments. */
const ALL_RAW = new Proxy([], { get: () => rawValueTypeInfo }) as never;

/**
 * False while a history is replayed in which a signal took effect unchecked. It writes a marker, so ask it only about
 * a signal that the checks treat differently.
 */
export const checksSignals = (): boolean => temporal.patched('check-signals' satisfies Change);

/** Handles a signal that is sent as plain JSON, for example by hand, or else through the user's payload converter. */
export function onSignal(name: string, handle: Handler, description?: string): void {
  const decodeAsUser = usersDecoder();
  function decode(payload: Payload): unknown {
    const plain = tryToDecode((each) => temporal.defaultPayloadConverter.fromPayload(each), payload);
    if (plain !== undefined) return plain;
    const converted = tryToDecode(decodeAsUser, payload);
    return converted !== undefined && checksSignals() ? converted : undefined;
  }
  setRawHandler(name, decode, handle, description);
}

/** Handles a signal that is always sent through the user's payload converter. */
export function onConvertedSignal(name: string, handle: Handler): void {
  const decodeAsUser = usersDecoder();
  setRawHandler(name, (payload) => tryToDecode(decodeAsUser, payload), handle);
}

function setRawHandler(name: string, decode: Decoder, handle: Handler, description?: string): void {
  const signal = temporal.defineSignal<[RawValue?, RawValue?]>(name, { typeInfo: { inputTypes: ALL_RAW } });
  const decoded = (raw?: RawValue) => raw && decode(raw.payload);
  temporal.setHandler(signal, (first, second) => handle(decoded(first), decoded(second)), { description });
}

function tryToDecode(decode: Decoder, payload: Payload): unknown {
  try {
    return decode(payload);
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
