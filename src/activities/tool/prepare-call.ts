/** Tells the workflow all that it needs in order to gate a call, before anything is scheduled. */
import { createHash } from 'node:crypto';
import { makePreview, type Preview } from '../../agent/basis';
import type { RunInfo } from '../../agent/middleware';
import { keyId } from '../../agent/shared-ids';
import type { Tool } from '../../agent/tool';
import type { JsonObject, PreparedCall } from '../../protocol';
import { scrub } from '../../secrets';
import { canonical, clipBytes } from '../../text';
import { validate, type Wording } from './arguments';
import { errorText } from '../error-text';
import { callUserCode, PATIENCE_MS } from '../deadline';
import { guardsOf } from './guards';
import type { CheckTargets } from './targets';

const MAX_KEY_LENGTH = 200;
const PREVIEW_CUT = '[The preview was cut. The arguments are whole.]';

const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');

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
      return {
        error: {
          kind: failure.kind,
          message: errorText(failure.message, maxBytes),
          hint: failure.hint && scrub(failure.hint),
        },
      };
    if (call.policy.effect !== 'read' || call.policy.waits) changed.add(subject);
    return call;
  });
}

/** `maxBytes` bounds the preview or the error, so that a reply with many calls fits into one payload. */
export async function prepareCall(
  tool: Tool,
  given: JsonObject,
  run: RunInfo,
  maxBytes: number,
  { wording, checkTargets }: { wording?: Wording; checkTargets?: CheckTargets } = {},
): Promise<Draft> {
  const { input: schema, preview: previewOf, taskQueue } = tool.definition;
  const valid = await validate(schema, given, wording);
  if ('problem' in valid)
    return { error: { kind: 'invalid_arguments', message: errorText(valid.problem, Math.min(maxBytes, 4_000)) } };
  const { args, input } = valid;

  const guards = await guardsOf(tool, input, run);
  if ('problem' in guards) {
    const message = `The call did not run: its tool's ${guards.problem}`;
    return { error: { kind: 'not_run', message: errorText(message, Math.min(maxBytes, 4_000)) } };
  }
  const { approval, key, keyFailed, quota } = guards;
  const { from, approvers = 1, timeout } = approval ?? {};
  // A key that fails means "ask", since the call might be a repeat.
  const asks = keyFailed ? 'always' : approval !== undefined;
  const trust = await checkTargets?.(tool, input, maxBytes);
  // A tool on another task queue has its files on another machine.
  const preview =
    (asks || quota || trust?.untrusted) && previewOf && !taskQueue
      ? await callUserCode('preview', PATIENCE_MS.question, () => makePreview(previewOf, input, run)).catch(
          () => undefined,
        )
      : undefined;
  return {
    policy: tool.policy,
    args: canonical(args) === canonical(given) ? undefined : args,
    key: key && key.length > MAX_KEY_LENGTH ? sha256(key) : key,
    keyId: key !== undefined && tool.policy.sharedKey ? keyId(tool.name, key) : undefined,
    quota,
    ask: asks || undefined,
    from: from === 'user' ? from : undefined,
    approvers: approvers > 1 ? approvers : undefined,
    approvalTimeoutMs: timeout,
    preview: preview?.text === undefined ? undefined : clipBytes(preview.text, maxBytes, PREVIEW_CUT),
    basis: preview?.basis,
    ...trust,
    foreseen: preview,
  };
}
