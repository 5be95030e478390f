/** Tells the workflow all that it needs in order to gate a call, before anything is scheduled. */
import { createHash } from 'node:crypto';
import { makePreview } from '../../agent/basis';
import type { RunInfo } from '../../agent/middleware';
import type { Tool } from '../../agent/tool';
import type { JsonObject, PreparedCall } from '../../protocol';
import { canonical, clipBytes } from '../../text';
import { validate } from './arguments';
import { errorText } from '../classify';
import { callUserCode, PATIENCE_MS } from '../deadline';

const MAX_KEY_LENGTH = 200;

export const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');

/** Undefined when the user's code throws or hangs. */
const ask = <Value>(code: () => Value | Promise<Value>): Promise<Value | undefined> =>
  callUserCode('A predicate', PATIENCE_MS.question, code).catch(() => undefined);

/** `maxBytes` bounds the preview or the error, so that a reply with many calls fits into one payload. */
export async function prepareCall(
  tool: Tool,
  given: JsonObject,
  run: RunInfo,
  maxBytes: number,
): Promise<PreparedCall> {
  const { input: schema, needsApproval = false, key: keyOf, preview: previewOf, taskQueue } = tool.definition;
  const valid = await validate(schema, given);
  if ('problem' in valid)
    return { error: { kind: 'invalid_arguments', message: errorText(valid.problem, Math.min(maxBytes, 4_000)) } };
  const { args, input } = valid;

  const named = keyOf && (await ask(() => keyOf(input, run)));
  const key = typeof named === 'string' || typeof named === 'number' ? String(named) : undefined;
  const verdict =
    typeof needsApproval === 'function'
      ? await ask(async () => Boolean(await needsApproval(input, run)))
      : needsApproval;
  // A predicate that fails means "ask", and so does a key that fails, since the call might be a repeat.
  const asks = keyOf && key === undefined ? 'always' : verdict !== false;
  // A tool on another task queue has its files on another machine.
  const preview = asks && previewOf && !taskQueue ? await ask(() => makePreview(previewOf, input, run)) : undefined;
  return {
    policy: tool.policy,
    args: canonical(args) === canonical(given) ? undefined : args,
    key: key && key.length > MAX_KEY_LENGTH ? sha256(key) : key,
    ask: asks || undefined,
    preview: preview && clipBytes(preview.text, maxBytes, '[The preview was cut. The arguments are whole.]'),
    basis: preview?.basis,
  };
}
