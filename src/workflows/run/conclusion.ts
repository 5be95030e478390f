import type { Json, RunErrorCode, StopReason } from '../../protocol';

/** How a run ended. What was undone and spent is added when it closes. */
export type Conclusion =
  | { status: 'completed'; output: Json }
  | { status: 'stopped'; output: Json; reason: StopReason }
  | { status: 'failed' | 'cancelled'; code: RunErrorCode; message: string; reason?: StopReason };

export const CANCELLED: Conclusion = { status: 'cancelled', code: 'cancelled', message: 'The run was cancelled.' };

export const failure = (code: RunErrorCode, message: string): Conclusion => ({ status: 'failed', code, message });
