/** The ids of the workflows that runs share. They are hashes, since ids are never encrypted. */
import { createHash } from 'node:crypto';
import type { BudgetPolicy, ReadyCall } from '../protocol';
import { canonical } from '../text';

export const hashOf = (...parts: string[]): string => createHash('sha256').update(JSON.stringify(parts)).digest('hex');

export const keyId = (tool: string, key: string): string => `holdfast-key/${hashOf(tool, key)}`;

export const quotaId = (tool: string, by: string): string => `holdfast-quota/${hashOf(tool, by)}`;

export const breakerId = (tool: string): string => `holdfast-breaker/${hashOf(tool)}`;

export const budgetId = (by: string, measure: BudgetPolicy['measure']): string =>
  `holdfast-budget/${hashOf(by, measure)}`;

/** Tells whether a call's key or quota has changed since its recording. The digests are too short to give a value away. */
export function rulesOf({ keyId: key, quota, policy }: ReadyCall): { key?: string; quota?: string } | undefined {
  if (!key && !quota) return undefined;
  const digest = (...rule: unknown[]) => hashOf(canonical(rule)).slice(0, 4);
  return { key: key && digest(key, policy.sharedKey), quota: quota && digest(quota) };
}
