/** Tells the workflow all that it needs in order to gate a call, before anything is scheduled. */
import { createHash } from 'node:crypto';
import { makePreview, type Preview } from '../../agent/basis';
import { describeIssues } from '../../agent/definition';
import type { RunInfo } from '../../agent/middleware';
import { keyId } from '../../agent/shared-ids';
import { approvalTerms, type Tool } from '../../agent/tool';
import type { JsonObject, PreparedCall } from '../../protocol';
import { canonical, clipBytes, isObject } from '../../text';
import { validate } from './arguments';
import { errorText } from '../error-text';
import { callUserCode, PATIENCE_MS } from '../deadline';
import { quotaOf } from '../shared';

const MAX_KEY_LENGTH = 200;
const PREVIEW_CUT = '[The preview was cut. The arguments are whole.]';

export const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');

/** Undefined when the user's code throws or hangs. */
const ask = <Value>(code: () => Value | Promise<Value>): Promise<Value | undefined> =>
  callUserCode('A predicate', PATIENCE_MS.question, code).catch(() => undefined);

/** Any other object, such as a row that a predicate has found, just means yes. */
const namesTerms = (verdict: unknown): boolean => isObject(verdict) && ('approvers' in verdict || 'timeout' in verdict);

/** A built-in tool's preview may know that the call would fail. */
export type Draft = PreparedCall & { foreseen?: Preview };

/** Gives a call that is sure to fail its error now, so that no person is asked about it. */
export function withKnownFailures(drafts: Draft[], maxBytes: number): PreparedCall[] {
  // What the calls so far change. Undefined stands for anything.
  const changed = new Set<string | undefined>();
  return drafts.map(({ foreseen, ...call }) => {
    if ('error' in call) return call;
    const { failure, subject, isFinal } = foreseen ?? {};
    const mayBeMended = changed.has(undefined) || (subject === undefined ? changed.size > 0 : changed.has(subject));
    if (failure && (isFinal || !mayBeMended))
      return { error: { kind: failure.kind, message: errorText(failure.message, maxBytes), hint: failure.hint } };
    if (call.policy.effect !== 'read' || call.policy.waits) changed.add(subject);
    return call;
  });
}

/** `maxBytes` bounds the preview or the error, so that a reply with many calls fits into one payload. */
export async function prepareCall(tool: Tool, given: JsonObject, run: RunInfo, maxBytes: number): Promise<Draft> {
  const { input: schema, needsApproval = false, key: keyOf, preview: previewOf, taskQueue } = tool.definition;
  const valid = await validate(schema, given);
  if ('problem' in valid)
    return { error: { kind: 'invalid_arguments', message: errorText(valid.problem, Math.min(maxBytes, 4_000)) } };
  const { args, input } = valid;

  const named = keyOf && (await ask(() => keyOf(input, run)));
  const key = typeof named === 'string' || typeof named === 'number' ? String(named) : undefined;
  const verdict =
    typeof needsApproval === 'function'
      ? await ask(async () => (await needsApproval(input, run)) || false)
      : needsApproval;
  const terms = approvalTerms.safeParse(namesTerms(verdict) ? verdict : {});
  // Asking one person might be fewer than was meant.
  if (!terms.success) {
    const message = `The call did not run: its tool's needsApproval is invalid: ${describeIssues(terms.error)}.`;
    return { error: { kind: 'not_run', message: errorText(message, Math.min(maxBytes, 4_000)) } };
  }
  const { approvers = 1, timeout } = terms.data;
  // A predicate that fails means "ask", and so does a key that fails, since the call might be a repeat.
  const asks = keyOf && key === undefined ? 'always' : verdict !== false;
  const quota = await quotaOf(tool, input, run);
  // A tool on another task queue has its files on another machine.
  const preview =
    (asks || quota) && previewOf && !taskQueue ? await ask(() => makePreview(previewOf, input, run)) : undefined;
  return {
    policy: tool.policy,
    args: canonical(args) === canonical(given) ? undefined : args,
    key: key && key.length > MAX_KEY_LENGTH ? sha256(key) : key,
    keyId: key !== undefined && tool.policy.sharedKey ? keyId(tool.name, key) : undefined,
    quota,
    ask: asks || undefined,
    approvers: approvers > 1 ? approvers : undefined,
    approvalTimeoutMs: timeout,
    preview: preview?.text === undefined ? undefined : clipBytes(preview.text, maxBytes, PREVIEW_CUT),
    basis: preview?.basis,
    foreseen: preview,
  };
}
