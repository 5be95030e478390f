import type { Effect, ToolBusy, ToolVerdict } from '../../protocol';
import type { Attempted } from '../host/host';

const NO_FREE_SLOT: ToolVerdict = {
  type: 'failed',
  error: { kind: 'not_started', message: 'No worker had a free slot for the call.' },
};

/** What it means for a tool that its activity gave no result. */
export function verdictOf(attempted: Attempted<ToolVerdict | ToolBusy>, effect: Effect): ToolVerdict {
  if (attempted.type === 'ok') return attempted.value.type === 'busy' ? NO_FREE_SLOT : attempted.value;
  const { message } = attempted;
  if (attempted.type === 'cancelled') return { type: 'failed', error: { kind: 'not_run', message } };
  if (effect !== 'write')
    return { type: 'failed', error: { kind: attempted.type === 'lost' ? 'timeout' : 'transient', message } };
  // A worker begins a write only after Temporal has stored a heartbeat of it. So without one, it never began.
  if (attempted.type === 'lost' && !attempted.begun) return { type: 'failed', error: { kind: 'not_started', message } };
  return { type: 'unknown', cause: message };
}

/** Any attempt of an idempotent call may have acted, unless the last one has said that all of them were refused. */
export function verdictOfIdempotent(attempted: Attempted<ToolVerdict | ToolBusy>): ToolVerdict {
  const wasRefused = attempted.type === 'error' && attempted.details?.soFar === 'refused';
  if (attempted.type === 'ok' || wasRefused) return verdictOf(attempted, 'idempotent');
  return { type: 'unknown', cause: attempted.message };
}

/** An idempotent call to which `verdictOf` gives a failure of this kind may have taken effect. */
export const gotNoAnswer = (kind?: string): boolean => kind === 'timeout' || kind === 'transient';
