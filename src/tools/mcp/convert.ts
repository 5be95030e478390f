/** From what a server says to what a model is given. The SDK's own schemas reject a whole list for one odd tool. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { TOOL_NAME } from '../../agent/tool';
import type { FileInput } from '../../files/input';
import { withFiles } from '../../files/with-files';
import { canonical, isObject } from '../../text';

const object = z.record(z.string(), z.unknown());

const listedTool = z.object({
  name: z.string(),
  description: z.string().nullish(),
  inputSchema: object.catch({}),
  annotations: object.nullish(),
});
export type ListedTool = z.output<typeof listedTool>;

export const toolPage = z.object({ tools: z.array(listedTool), nextCursor: z.string().nullish() });
export type ToolPage = z.output<typeof toolPage>;

const part = z.looseObject({ text: z.string().nullish(), uri: z.string().nullish(), mimeType: z.string().nullish() });

export const callResult = z.object({
  content: z.array(part.extend({ type: z.string(), resource: part.nullish() })).nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
export type CallResult = z.output<typeof callResult>;

/**
 * Images and binary resources become files. With `asData`, structured content is given in place of the text, for a tool
 * that trusts some of its fields. Text that reads as JSON will not do for that, since an outsider may have written it.
 */
export function resultOf(result: CallResult, asData = false): unknown {
  const files = (result.content ?? []).map(({ type, resource, data, mimeType }, index): FileInput | undefined => {
    const base64 = type === 'image' ? data : resource?.blob;
    if (typeof base64 !== 'string' || resource?.text != null) return undefined;
    const name =
      resource?.uri?.match(/\/([^/?#\p{C}]{1,200})$/u)?.[1] ?? `${resource ? 'resource' : 'image'}-${index + 1}`;
    const mediaType = resource?.mimeType ?? mimeType ?? undefined;
    return { name, mediaType, data: Buffer.from(base64, 'base64') };
  });
  const data = asData ? result.structuredContent : undefined;
  const shown: unknown = data == null ? textOf(result, files) : JSON.parse(JSON.stringify(data, markRounded));
  return files.some(Boolean)
    ? withFiles(
        shown,
        files.filter((file) => file !== undefined),
      )
    : shown;
}

/** `files` has an entry for each part that is sent as one. */
export function textOf(result: CallResult, files: (FileInput | undefined)[] = []): string {
  const parts = (result.content ?? []).map(({ type, resource, ...rest }, index) => {
    const { text, uri, mimeType } = resource ?? rest;
    const file = files[index];
    if (file) return `[${[type, uri].filter(Boolean).join(' ')}: the file ${JSON.stringify(file.name)}]`;
    return text ?? `[${[type, uri, mimeType].filter(Boolean).join(' ')}: content not shown]`;
  });
  if (addsData(result)) parts.push(JSON.stringify(result.structuredContent, markRounded));
  return parts.join('\n') || '[No output.]';
}

/** Servers should repeat structured content as text, and many wrap their text as `{ result }` or `{ content }`. */
function addsData({ content, structuredContent: data }: CallResult): boolean {
  if (data == null) return false;
  const texts = (content ?? []).flatMap(({ text }) => text || []);
  const decoded = texts.map(jsonOrText);
  const shown = content?.length ? [content, decoded, ...texts, ...decoded] : [];
  const isWrapper = isObject(data) && ['result', 'content'].includes(Object.keys(data).join());
  const forms = isWrapper ? [data, ...Object.values(data)] : [data];
  return !shown.some((each) => forms.some((form) => canonical(each) === canonical(form)));
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The client has parsed the message, so such a number may differ from what the server wrote. */
const markRounded = (_: string, value: unknown): unknown =>
  typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER
    ? `[about ${value.toExponential(12)}: too large to read exactly]`
    : value;

/** Does not depend on the order of the list, so that all workers agree. */
export function nameFor(name: string, prefix: string, all: string[]): string {
  const legal = (each: string) => prefix + each.replace(/[^\w-]/g, '_');
  const wanted = legal(name);
  const taken = wanted !== prefix + name && all.some((other) => other !== name && legal(other) === wanted);
  if (TOOL_NAME.test(wanted) && !taken) return wanted;
  return `${wanted.slice(0, 55)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}
