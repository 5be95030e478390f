import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { ToolError } from '../../agent/errors';
import { decoderFor, type Encoding, encodingOf, UTF8 } from '../../files/encoding';
import { formatOf } from '../../files/identify';
import { withFiles } from '../../files/with-files';
import { FILE_LIMITS } from '../../protocol';
import { jsonBytes } from '../../text';
import { defineTool, type Tool } from '../../agent/tool';
import { existing, locateFile, pathInput } from './paths';
import type { Workspace } from './settings';
import { sliceBytes } from '../../text';
import { binaryNotice, PAGE_BYTES, withNotice } from './text';

const PAGE_LINES = 2000;

/** Lines with their ends. Unlike `readline`, it keeps only the start of a line that is longer than a page. */
async function* linesOf(file: string, encoding: Encoding, signal: AbortSignal): AsyncGenerator<string> {
  const decoder = decoderFor(encoding);
  let line = '';
  for await (const chunk of createReadStream(file, { signal }) as AsyncIterable<Buffer>) {
    for (const piece of decoder.write(chunk).split(/(?<=\n)/)) {
      if (line.length <= PAGE_BYTES) line += piece;
      if (!piece.endsWith('\n')) continue;
      yield line;
      line = '';
    }
  }
  line += decoder.end() ?? '';
  if (line) yield line;
}

export const readFile = ({ root, read, sandbox }: Workspace): Tool =>
  defineTool({
    ...read,
    name: 'read_file',
    description: `Read a text file, by default its first ${PAGE_LINES} lines. A notice at the end says when there is more. An image or a PDF is read whole.`,
    input: z.object({
      path: pathInput,
      offset: z.int().min(0).optional().describe('The number of the first line to read, counted from 1.'),
      limit: z.int().min(1).optional().describe('The most lines to read.'),
    }),
    async run({ path, offset, limit = PAGE_LINES }, { signal }) {
      const place = await locateFile(root, path);
      await sandbox?.checkRead(place);
      const { file, name, stats } = existing(place);
      if (stats.size === 0) return `["${name}" is empty.]`;
      const data = await buffer(createReadStream(file, { end: FILE_LIMITS.bytes, signal }));
      const mediaType = formatOf(data)?.mediaType;
      if (mediaType) {
        const what = `"${name}" (${mediaType}, ${stats.size} bytes)`;
        if (stats.size > FILE_LIMITS.bytes)
          throw new ToolError('failed', `${what} is over the limit of ${FILE_LIMITS.bytes} bytes.`);
        return withFiles(`[${what}]`, [{ name: basename(name), mediaType, data }]);
      }
      // The start of a larger file may end inside a character.
      const end = data.length < stats.size ? data.findLastIndex((byte) => byte < 0x80) + 1 : data.length;
      const encoding = encodingOf(data.subarray(0, end));
      if (!encoding) return `[${binaryNotice(name, stats.size)}]`;

      const first = offset || 1;
      let page = '';
      let room = PAGE_BYTES;
      let number = 0;
      const note = `Read as ${encoding}. edit_file keeps that encoding; write_file writes UTF-8.`;
      const shown = () => (encoding === UTF8 ? page : withNotice(page, note));
      for await (const line of linesOf(file, encoding, signal)) {
        if (++number < first) continue;
        room -= jsonBytes(line);
        if (room >= 0 && number < first + limit) {
          page += line;
          continue;
        }
        if (number > first)
          return withNotice(
            shown(),
            `Lines ${first}-${number - 1} of a ${stats.size}-byte file. Read on with offset ${number}.`,
          );
        const cut = `Line ${number} is too long and was cut; a command can show the rest of it.`;
        return withNotice(sliceBytes(line, PAGE_BYTES), `${cut} Any further lines start at offset ${number + 1}.`);
      }
      if (number >= first) return shown();
      throw new ToolError('invalid_arguments', `Offset ${first} is past the end: "${name}" ends at line ${number}.`);
    },
  });
