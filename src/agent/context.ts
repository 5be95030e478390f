/**
 * An agent's schema checks a run's context and never changes it. Tools, hooks and sub-agents all read the value that
 * the caller gave, so that value itself has to be of the schema's type.
 */
import { z } from 'zod';
import { isObject } from '../text';
import { describeIssues } from './definition';
import { anySchema } from './schema/read';

const CHANGING = ['default', 'prefault', 'catch', 'transform'];

function hasDefaultOrTransform(schema: z.ZodType): boolean {
  const types = new Set<string>();
  // The conversion serves only to visit each nested schema. Of a pipe it visits only the second half.
  z.toJSONSchema(schema, {
    unrepresentable: 'any',
    override({ zodSchema: { _zod: each } }) {
      types.add(each.def.type);
      if (each.def.type === 'pipe') types.add(each.def.in._zod.def.type);
    },
  });
  return CHANGING.some((type) => types.has(type));
}

export const contextSchema = anySchema.refine(
  // What another library would change is found when a run starts.
  (schema) => !(schema instanceof z.ZodType && hasDefaultOrTransform(schema)),
  'the schema only checks the context, so it cannot have a default, a catch or a transform',
);

/** The paths at which parsing gave another value, as `trim()` and `z.coerce` can. Fields that it dropped do not count. */
function changedPaths(given: unknown, parsed: unknown, path: string[]): string[][] {
  const areLists = Array.isArray(given) && Array.isArray(parsed) && given.length === parsed.length;
  if (!areLists && !(isObject(given) && isObject(parsed))) return given === parsed ? [] : [path];
  return Object.entries(parsed as object).flatMap(([field, value]) =>
    changedPaths((given as Record<string, unknown>)[field], value, [...path, field]),
  );
}

/** zod's own messages for these, and any of another validator, can list what is allowed, such as every tenant, and users read why their run failed. */
const LISTING = ['invalid_value', 'invalid_format', 'invalid_union'];
const withoutAllowedValues: z.core.$ZodErrorMap = ({ code, said }) =>
  LISTING.includes(code) || said !== undefined ? "missing, or not a value that the agent's schema allows" : undefined;

/** Names each field of `context` that does not fit. Undefined if all do. */
export async function whyUnfit(schema: z.ZodType, context: unknown): Promise<string | undefined> {
  const parsed = await z.object({ context: schema }).safeParseAsync({ context }, { error: withoutAllowedValues });
  if (!parsed.success) return describeIssues(parsed.error);
  const changed = changedPaths(context, parsed.data.context, ['context']);
  if (changed.length === 0) return undefined;
  return changed
    .map((path) => `${path.join('.')}: the schema would change this value, so give it in its final form`)
    .join('; ');
}
