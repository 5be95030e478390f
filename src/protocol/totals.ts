import type { CallUsage } from './run';

/** In the memo of most runs that have ended: their `RunTotals`, so that a report needs only a listing. */
export const TOTALS_KEY = 'holdfastTotals';

/** In the memo of an execution that has ended its run: its `Acted`, so that a list reads only the histories that it needs. */
export const ACTED_KEY = 'holdfastActed';

/** The tools that one execution has called for a side effect, and those that it has asked a person about. */
export type Acted = Record<'sideEffects' | 'approvals', string[]>;

export function noteTool(tools: string[], tool: string): void {
  if (!tools.includes(tool)) tools.push(tool);
}

export type ModelTotals = { calls: number; tokens: number; costUsd: number; unpricedCalls: number };

/** What one run has done by itself, without its sub-agents. */
export interface RunTotals {
  /** Of a run that failed. */
  code?: string;
  /** The limit that it hit. */
  reason?: string;
  models: ({ model: string } & ModelTotals)[];
  toolFailures: { tool: string; kind: string; calls: number }[];
}

export function countModelCall({ models }: RunTotals, model: string, usage: CallUsage): void {
  const found = models.find((each) => each.model === model);
  const row = found ?? { model, calls: 0, tokens: 0, costUsd: 0, unpricedCalls: 0 };
  if (!found) models.push(row);
  row.calls++;
  row.tokens += usage.inputTokens + usage.outputTokens;
  if (usage.costUsd === undefined) row.unpricedCalls++;
  else row.costUsd += usage.costUsd;
}

export function countToolFailure({ toolFailures }: RunTotals, tool: string, kind: string): void {
  const found = toolFailures.find((each) => each.tool === tool && each.kind === kind);
  if (found) found.calls++;
  else toolFailures.push({ tool, kind, calls: 1 });
}

export const causesOf = (ending: { status: string; code?: string; reason?: string }) => ({
  code: ending.status === 'failed' ? ending.code : undefined,
  reason: ending.reason,
});
