import { isObject } from '../../text';

type Json = Record<string, unknown>;

/** What a reference such as `#/$defs/Room` points to. */
export function resolve(reference: unknown, root: Json): Json | undefined {
  const [start, ...keys] = String(reference).split('/');
  const step = (node: unknown, key: string) => (node as Json)?.[key.replaceAll('~1', '/').replaceAll('~0', '~')];
  const found = start === '#' ? keys.reduce(step, root) : undefined;
  return isObject(found) ? found : undefined;
}
