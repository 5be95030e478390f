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

/** An idempotent call that has failed in this way may have taken effect. */
export const gotNoAnswer = (kind?: string): boolean => kind === 'timeout' || kind === 'transient';
