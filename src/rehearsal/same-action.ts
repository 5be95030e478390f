import type { Tool } from '../agent/tool';
import { canonical } from '../text';

/** Whether two calls of a tool are the same action. `tool` is absent if today's agent no longer has it. */
export function isSameAction(tool: Tool | undefined, a: unknown, b: unknown): boolean {
  if (canonical(a) === canonical(b)) return true;
  const part = partThatMatters(tool, a);
  return part !== undefined && part === partThatMatters(tool, b);
}

/** A `compare` that fails, as it may on the arguments of an older schema, must not make all calls look alike. */
function partThatMatters(tool: Tool | undefined, args: unknown): string | undefined {
  try {
    const part = tool?.definition.compare?.(structuredClone(args));
    return part instanceof Promise ? void part.catch(() => {}) : canonical(part);
  } catch {
    return undefined;
  }
}
