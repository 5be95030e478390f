/** Marks the result of an untrusted tool, and keeps the values of the fields that the tool excepts. */
import type { Tool } from '../../agent/tool';
import type { Facts, Json, JsonObject } from '../../protocol';
import { echoesOf, leavesOf } from '../../protocol/echoes';
import { digestOfValue, normalized, valuesIn } from '../../protocol/values';
import { isObject } from '../../text';
import { toJson } from './result';

/** A result's digests take at most about half as much room as its text may. */
const BYTES_PER_DIGEST = 40;

/** A path goes through lists, so `messages.id` is the `id` of each message. */
function fieldAt(json: Json | undefined, path: string[]): Json[] {
  if (Array.isArray(json)) return json.flatMap((each) => fieldAt(each, path));
  const [name, ...rest] = path;
  if (name === undefined) return json === undefined ? [] : [json];
  return isObject(json) && Object.hasOwn(json, name) ? fieldAt(json[name], rest) : [];
}

/** Only a structured result has fields. Text that reads as JSON may be the outsider's own. */
export function factsOfResult(tool: Tool, args: JsonObject, result: unknown, maxBytes: number): Facts | undefined {
  const { untrusted } = tool.definition;
  if (!untrusted) return undefined;
  if (untrusted === true) return { untrusted: tool.name };
  const json = toJson(result);
  const leaves = leavesOf(untrusted.except.flatMap((path) => fieldAt(json, path.split('.'))));
  const isEcho = echoesOf(args, () => true);
  const values = new Set(leaves.flatMap((leaf) => [normalized(leaf), ...valuesIn(leaf)]));
  const origins = [...values].filter((value) => !isEcho(value)).slice(0, maxBytes / BYTES_PER_DIGEST);
  return { untrusted: tool.name, ...(origins.length > 0 && { origins: origins.map(digestOfValue) }) };
}
