/** How definitions and options are checked: at once, strictly, and by name. */
import ms from 'ms';
import { z } from 'zod';

/** An agent, tool, model or option that cannot work. */
export class DefinitionError extends Error {
  override name = 'DefinitionError';
}

export function describeIssues(error: z.core.$ZodError): string {
  return error.issues
    .map(({ path, message }) => (path.length ? `${z.core.toDotPath(path)}: ${message}` : message))
    .join('; ');
}

/** Parses `value`, or throws a DefinitionError that names `what` and each wrong field. */
export function check<Schema extends z.ZodType>(what: string, schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new DefinitionError(`Invalid ${what}: ${describeIssues(parsed.error)}.`);
  return parsed.data;
}

/** An object whose error for a misspelt option lists the real ones. */
export const options = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `unknown option "${issue.keys.join('", "')}" (known: ${Object.keys(shape).join(', ')})`
        : undefined,
  });

export const callback = z.custom((value) => typeof value === 'function', 'expected a function');

/** A Duration, in milliseconds. Text needs a unit, since "30" could mean seconds as well as milliseconds. */
export const duration = z
  .union([z.number(), z.string().transform((text) => (/[a-z]$/i.test(text) ? ms(text as ms.StringValue) : undefined))])
  .pipe(z.number('expected a duration such as "30s", "10m" or "7d"').positive().transform(Math.ceil));

export const atMostDays = (days: number) =>
  duration.refine((value) => value <= days * ms('1d'), `expected at most ${days} days`);

/** The timeout of one attempt. Node's timers hold no more than 24 days. */
export const timeout = atMostDays(24);
