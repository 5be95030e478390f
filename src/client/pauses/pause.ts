/** Pauses a scope, and waits until every worker knows. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { options } from '../../agent/definition';
import { labels, runInput } from '../../agent/run-options';
import type { Pause, PauseScope } from '../../protocol';
import type { Server } from '../transport/server';
import { type CallInFlight, callsInFlight } from './in-flight';
import { LEASE_MS } from './lease';
import { setPause } from './store';

export interface PauseOptions {
  /** Held calls show it. */
  reason?: string;
  by?: string;
}

export interface PauseReport {
  /** The earlier one, if this scope was paused already. */
  pause: Pause;
  /** Side effects that had begun before the pause took hold, and have not ended. */
  inFlight: CallInFlight[];
  /** False if some open runs could not be looked at in time. The pause holds all the same. */
  inFlightIsComplete: boolean;
}

/** For a call that was let through in the last moment of a lease. */
const MARGIN_MS = 500;
const SEARCH_MS = 3_000;

export const pauseScope = options({
  tool: z.string().min(1).max(200).optional(),
  agent: runInput.shape.agent.max(200).optional(),
  labels: labels.optional(),
});

export const pauseOptions = options({
  reason: z.string().max(500).optional(),
  by: z.string().regex(/\S/, 'expected a name').max(200).optional(),
});

export async function pause(
  server: Server,
  taskQueue: string,
  scope: PauseScope,
  who: PauseOptions,
): Promise<PauseReport> {
  const pause = await setPause(server, { ...scope, ...who });
  await sleep(LEASE_MS + MARGIN_MS);
  return { pause, ...(await callsInFlight(server, taskQueue, pause, AbortSignal.timeout(SEARCH_MS))) };
}
