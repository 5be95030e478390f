/** Which runs a listing is about. */
import { z } from 'zod';
import { labels, runInput } from '../../agent/run-options';
import type { Labels, RunPhase } from '../../protocol';

/** A run has to match all that is given. */
export interface RunFilter {
  /** It may have other labels too. */
  labels?: Labels;
  /** A sub-agent has its own name. */
  agent?: string;
  state?: RunPhase;
  /** Includes the sub-agents of the thread's runs. */
  thread?: string;
}

export const runFilter = {
  labels: labels.optional(),
  agent: runInput.shape.agent.optional(),
  state: z.enum(['queued', 'running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled']).optional(),
  thread: runInput.shape.thread,
};

export const hasLabels = (own: Labels = {}, wanted: Labels = {}): boolean =>
  Object.entries(wanted).every(([name, value]) => own[name] === value);
