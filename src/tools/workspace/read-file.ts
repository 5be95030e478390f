import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { ToolError } from '../../agent/errors';
import { formatOf } from '../../files/identify';
import { withFiles } from '../../files/with-files';
import { FILE_LIMITS } from '../../protocol';
import { jsonBytes } from '../../text';
import { defineTool, type Tool } from '../../agent/tool';
import { existing, locateFile, pathInput } from './paths';
import type { Workspace } from './settings';
import { sliceBytes } from '../../text';
import { binaryNotice, isBinary, PAGE_BYTES, SNIFF_BYTES, withNotice } from './text';

const PAGE_LINES = 2000;
const NOT_UTF8 = '\uFFFD stands for bytes that are not UTF-8. edit_file keeps them; write_file would lose them.';

/** Lines with their ends. Unlike `readline`, it keeps only the start of a line that is longer than a page. */
async function* linesOf(file: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  // One character for each byte.
  let line = '';
  for await (const chunk of createReadStream(file, { encoding: 'latin1', signal }) as AsyncIterable<string>) {
    for (const piece of chunk.split(/(?<=\n)/)) {
      if (line.length <= PAGE_BYTES) line += piece;
      if (!piece.endsWith('\n')) continue;
      yield Buffer.from(line, 'latin1');
      line = '';
    }
  }
  if (line) yield Buffer.from(line, 'latin1');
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
      const start = await buffer(createReadStream(file, { end: SNIFF_BYTES }));
      const mediaType = formatOf(start)?.mediaType;
      if (mediaType) {
        const what = `"${name}" (${mediaType}, ${stats.size} bytes)`;
        if (stats.size > FILE_LIMITS.bytes)
          throw new ToolError('failed', `${what} is over the limit of ${FILE_LIMITS.bytes} bytes.`);
        const data = await buffer(createReadStream(file, { end: FILE_LIMITS.bytes, signal }));
        return withFiles(`[${what}]`, [{ name: basename(name), mediaType, data }]);
      }
      if (isBinary(start)) return `[${binaryNotice(name, stats.size)}]`;

      const first = offset || 1;
      let page = '';
      let room = PAGE_BYTES;
      let number = 0;
      let faithful = true;
      const shown = () => (faithful ? page : withNotice(page, NOT_UTF8));
      for await (const bytes of linesOf(file, signal)) {
        if (++number < first) continue;
        const line = bytes.toString();
        room -= jsonBytes(line);
        if (room >= 0 && number < first + limit) {
          page += number === 1 ? line.replace(/^\uFEFF/, '') : line;
          faithful &&= isUtf8(bytes);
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
