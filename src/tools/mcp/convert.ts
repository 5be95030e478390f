/** From what a server says to what a model is given. The SDK's own schemas reject a whole list for one odd tool. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { TOOL_NAME } from '../../agent/tool';

const object = z.record(z.string(), z.unknown());

const listedTool = z.object({
  name: z.string(),
  description: z.string().nullish(),
  inputSchema: object.catch({}),
  annotations: object.nullish(),
});
export type ListedTool = z.output<typeof listedTool>;

export const toolPage = z.object({ tools: z.array(listedTool), nextCursor: z.string().nullish() });

const part = z.object({ text: z.string().nullish(), uri: z.string().nullish(), mimeType: z.string().nullish() });

export const callResult = z.object({
  content: z.array(part.extend({ type: z.string(), resource: part.nullish() })).nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
export type CallResult = z.output<typeof callResult>;

export function textOf({ content, structuredContent }: CallResult): string {
  const parts = (content ?? []).map(({ type, resource, ...rest }) => {
    const { text, uri, mimeType } = resource ?? rest;
    return text ?? `[${[type, uri, mimeType].filter(Boolean).join(' ')}: content not shown]`;
  });
  if (structuredContent && !content?.some(({ text }) => text)) parts.push(JSON.stringify(structuredContent));
  return parts.join('\n') || '[No output.]';
}

/** Does not depend on the order of the list, so that all workers agree. */
export function nameFor(name: string, prefix: string, all: string[]): string {
  const legal = (each: string) => prefix + each.replace(/[^\w-]/g, '_');
  const wanted = legal(name);
  const taken = wanted !== prefix + name && all.some((other) => other !== name && legal(other) === wanted);
  if (TOOL_NAME.test(wanted) && !taken) return wanted;
  return `${wanted.slice(0, 55)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}

export function parametersFor({ inputSchema }: ListedTool): Record<string, unknown> {
  const { $schema, ...schema } = inputSchema;
  return { properties: {}, ...schema, type: 'object' };
}

/**
 * zod refuses some values that JSON Schema allows, as for `format`, `pattern`, `oneOf` and `nullable`. So only plain
 * mistakes are caught here, before a person is asked, and the server judges the rest.
 */
const isPlainMistake = ({ code, input }: z.core.$ZodIssue) =>
  ['invalid_type', 'invalid_value', 'too_small', 'too_big'].includes(code) && typeof input !== 'object';

/** Checks arguments and leaves them as they are: defaults are the server's to fill in. */
export function inputFor({ inputSchema }: ListedTool): z.ZodType<Record<string, unknown>> {
  const anyObject = z.looseObject({});
  try {
    const schema = z.fromJSONSchema(inputSchema);
    return anyObject.superRefine((args, issues) => {
      const found = schema.safeParse(args, { reportInput: true }).error?.issues ?? [];
      for (const { path, message } of found.filter(isPlainMistake)) issues.addIssue({ code: 'custom', path, message });
    });
  } catch {
    return anyObject;
  }
}
