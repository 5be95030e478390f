/** Turns what an AI SDK tool's `toModelOutput` gives into a result. */
import type { FileInput } from '../../files/input';
import { withFiles } from '../../files/with-files';
import { reportedFailure } from './foreign-tool';

interface Part {
  type: string;
  text?: string;
  url?: string;
  /** Text is base64. Version 7 wraps the data of a `file`. */
  data?: string | { data?: string | Uint8Array; text?: string; url?: URL };
  mediaType?: string;
  filename?: string;
}

export type ModelOutput =
  | { type: 'text' | 'json' | 'error-text' | 'error-json'; value: unknown }
  | { type: 'execution-denied'; reason?: string }
  | { type: 'content'; value: Part[] };

export function resultOf(output: ModelOutput): unknown {
  switch (output.type) {
    case 'text':
    case 'json':
      return output.value;
    case 'content':
      return contentOf(output.value);
    case 'execution-denied':
      throw reportedFailure(output.reason ?? 'The tool denied the call.');
    default:
      throw reportedFailure(output.value);
  }
}

function contentOf(parts: Part[]): unknown {
  const texts: string[] = [];
  const files: FileInput[] = [];
  for (const part of parts) {
    const { data, text, url } = typeof part.data === 'object' ? part.data : { ...part, data: part.data };
    if (data === undefined) texts.push(text ?? url?.toString() ?? `[Left out: a part of type ${part.type}.]`);
    else
      files.push({
        name: part.filename ?? `file-${files.length + 1}`,
        // Version 7 allows a bare "image".
        mediaType: part.mediaType?.includes('/') ? part.mediaType : undefined,
        data: typeof data === 'string' ? Buffer.from(data, 'base64') : data,
      });
  }
  return files.length > 0 ? withFiles(texts.join('\n'), files) : texts.join('\n');
}
