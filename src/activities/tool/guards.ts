/** Asks a tool's `needsApproval`, `key` and `quota` about one set of arguments. */
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { describeIssues } from '../../agent/definition';
import type { RunInfo } from '../../agent/middleware';
import { approvalTerms, type Tool } from '../../agent/tool';
import type { CallQuota } from '../../protocol';
import { isObject } from '../../text';
import { callUserCode, PATIENCE_MS } from '../deadline';
import { errorText } from '../error-text';
import { quotaOf } from '../shared';
import { keepsTargets } from './targets';

export interface Guards {
  /** Absent when the call needs no approval. */
  approval?: z.output<typeof approvalTerms>;
  key?: string;
  /** The tool has a `key`, which threw, hung or gave neither text nor a number. */
  keyFailed: boolean;
  quota?: CallQuota;
}

/** Any other object, such as a row that a predicate has found, just means yes. A mail has a `from` too. */
const namesTerms = (verdict: unknown): boolean =>
  isObject(verdict) && (verdict.from === 'user' || 'approvers' in verdict || 'timeout' in verdict);

/** With a `problem`, nobody knows who has to approve the call. Asking one person might be fewer than was meant. */
export async function guardsOf(tool: Tool, input: unknown, run: RunInfo): Promise<Guards | { problem: string }> {
  const { needsApproval, key: keyOf } = tool.definition;
  let verdict;
  try {
    verdict =
      typeof needsApproval === 'function'
        ? await callUserCode('It', PATIENCE_MS.question, () => needsApproval(input, run))
        : needsApproval;
  } catch (error) {
    return { problem: `needsApproval failed: ${errorText(error, 500)}` };
  }
  const terms = approvalTerms.safeParse(namesTerms(verdict) ? verdict : {});
  if (!terms.success) return { problem: `needsApproval is invalid: ${describeIssues(terms.error)}.` };

  const named = keyOf && (await callUserCode('key', PATIENCE_MS.question, () => keyOf(input, run)).catch(() => {}));
  const key = typeof named === 'string' || typeof named === 'number' ? String(named) : undefined;
  return {
    approval: verdict ? terms.data : undefined,
    key,
    keyFailed: keyOf !== undefined && key === undefined,
    quota: await quotaOf(tool, input, run),
  };
}

/** The workflow let a call through on the answers for `original`. Says why those do not hold for `changed`, if so. */
export async function whyGuardsDiffer(
  tool: Tool,
  original: unknown,
  changed: unknown,
  run: RunInfo,
  hasCheckedTargets = false,
): Promise<string | undefined> {
  const { undo, reconcile } = tool.definition;
  if (undo ?? reconcile) return `the tool's ${undo ? 'undo' : 'reconcile'} would get the original ones.`;
  const [before, after] = await Promise.all([guardsOf(tool, original, run), guardsOf(tool, changed, run)]);
  if ('problem' in after) return `the tool's ${after.problem}`;
  if ('problem' in before) return `the tool's ${before.problem}`;
  // If both need an approval and the call has come this far without one, `autoApprove` lifts it.
  if (after.approval && !before.approval) return 'they need an approval.';
  if (after.keyFailed || after.key !== before.key) return 'they do not have the same key.';
  if ((after.quota && 'problem' in after.quota) || !isDeepStrictEqual(after.quota, before.quota))
    return 'they do not count the same toward the quota.';
  if (hasCheckedTargets && !(await keepsTargets(tool, original, changed, run)))
    return 'they have other targets, after outside text has entered the conversation.';
  return undefined;
}
