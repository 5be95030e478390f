/** Pauses, which hold side effects in a whole namespace. */
import type { Labels } from './run';

/** A call has to match all that is given, so `{}` is everything. */
export interface PauseScope {
  /** If it is a sub-agent, the calls that are made within it. */
  tool?: string;
  /** Includes the agent's sub-agents. */
  agent?: string;
  /** The run may have other labels too. */
  labels?: Labels;
}

export interface Pause extends PauseScope {
  id: string;
  reason?: string;
  by?: string;
  /** ISO 8601. */
  at: string;
}

/** What a scope is compared with. `agents` are the call's own agent and those of the runs above it. */
export interface PausableCall {
  tool: string;
  agents: string[];
  /** In a sub-agent: the tools that the runs above it called to get there. */
  callersTools?: string[];
  labels?: Labels;
}

export type PauseAnswer =
  | { type: 'free' }
  /** `heldAt` is by Temporal's clock. The held call gives it back with each further check, and any later rejection counts. */
  | { type: 'paused'; pause: Pause; heldAt: number }
  | { type: 'cannot_tell'; cause: string; heldAt?: number }
  /** While the call was held or waited for a worker, a pause that covers it was lifted with a rejection. */
  | { type: 'rejected'; by?: string; reason?: string; heldAt?: number };

/** What a worker knows of its namespace's pauses. */
export interface Pauses {
  /**
   * Never throws. `free` holds only for a moment, so ask just before the side effect begins. `heldAt` is from the
   * last answer that had one. It is no pause's id, since several pauses may cover a call and each can reject it.
   * For a call that has not been held, rejections count from `scheduledAt`.
   */
  check(call: PausableCall, heldAt?: number, scheduledAt?: number): Promise<PauseAnswer>;
  /** Changes nothing if an equal scope is paused. */
  pause(scope: PauseScope, who: { reason: string; by: string }): Promise<void>;
}

/** A sub-agent of a resolved agent goes by a path, such as `tenant-7 > helper`. */
export const isNamed = (path: string, name: string): boolean => path === name || path.endsWith(` > ${name}`);

export const covers = ({ tool, agent, labels = {} }: PauseScope, call: PausableCall): boolean =>
  (tool === undefined || [call.tool, ...(call.callersTools ?? [])].includes(tool)) &&
  (agent === undefined || call.agents.some((name) => isNamed(name, agent))) &&
  Object.entries(labels).every(([name, value]) => call.labels?.[name] === value);

const canonical = ({ tool, agent, labels = {} }: PauseScope): string =>
  JSON.stringify([tool, agent, Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1))]);

export const isSameScope = (a: PauseScope, b: PauseScope): boolean => canonical(a) === canonical(b);

/** Such as `tool pay, label tenant=acme`, or `everything`. */
export function scopeInWords({ tool, agent, labels = {} }: PauseScope): string {
  const parts = [
    ...(tool === undefined ? [] : [`tool ${tool}`]),
    ...(agent === undefined ? [] : [`agent ${agent}`]),
    ...Object.entries(labels).map(([name, value]) => `label ${name}=${value}`),
  ];
  return parts.join(', ') || 'everything';
}
