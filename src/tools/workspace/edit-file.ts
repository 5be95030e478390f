import { z } from 'zod';
import { ToolError } from '../../agent/errors';
import { defineTool, type Tool } from '../../agent/tool';
import { decode, decodeText, encode } from '../../files/encoding';
import { type Change, changing, contentOf } from './change';
import { existing, pathInput, type Place } from './paths';
import type { Workspace } from './settings';
import { binaryNotice } from './text';

const input = z.object({
  path: pathInput,
  old_text: z.string().min(1).describe('The exact text to replace, with its indentation.'),
  new_text: z.string(),
  replace_all: z.boolean().optional().describe('Replace every match. Without it, old_text must match once.'),
});

/** With LF for every line end. */
const flatten = (text: string) => text.replaceAll('\r\n', '\n');

/** Joins the flattened pieces around the matches with `newText`, and gives every line the end that it had. */
function rejoin(original: string, pieces: string[], oldText: string, newText: string): string {
  const ends = original.match(/\r?\n/g) ?? [];
  const endOf = (line: number) => ends[line] ?? ends.at(-1) ?? '\n';
  const [oldLines, newLines] = [oldText.split('\n'), newText.split('\n')];
  // Which old line each new line stands for: an equal one as far from the start or the end, or else the nearest.
  const origins = newLines.map(
    (text, index) =>
      [index, index + oldLines.length - newLines.length].find((old) => oldLines[old] === text) ??
      Math.min(index, oldLines.length - 1),
  );
  let line = 0;
  const replacement = () => {
    let index = 0;
    const text = newText.replaceAll('\n', () => endOf(line + origins[index++]!));
    line += oldLines.length - 1;
    return text;
  };
  const parts = pieces.map(
    (piece, index) => (index ? replacement() : '') + piece.replaceAll('\n', () => endOf(line++)),
  );
  return parts.join('');
}

/** Reading the file again does not help where the difference cannot be seen. */
function hintForMiss(original: string, oldText: string): string {
  const looks = (text: string) => text.normalize('NFKC').replaceAll('\r\n', '\n');
  return looks(original).includes(looks(oldText))
    ? 'The file has characters that only look the same, such as no-break spaces or separate accents. Match less text.'
    : 'Read the file again and copy the text exactly, with its spaces and tabs.';
}

async function plan(located: Place, args: z.output<typeof input>): Promise<Change> {
  const place = existing(located);
  const bytes = await contentOf(place);
  const decoded = decodeText(bytes);
  if (!decoded) throw new ToolError('failed', binaryNotice(place.name, bytes.length));
  const { text: original, encoding } = decoded;
  if (!encode(original, encoding).equals(bytes))
    throw new ToolError('failed', `"${place.name}" has bytes that are not ${encoding}, which an edit would lose.`, {
      hint: 'Change it with a command.',
    });

  const text = flatten(original);
  const [oldText, newText] = [flatten(args.old_text), flatten(args.new_text)];
  const [first, last] = [text.indexOf(oldText), text.lastIndexOf(oldText)];
  const lineAt = (index: number) => text.slice(0, index).split('\n').length;
  if (oldText === newText) throw new ToolError('invalid_arguments', 'old_text and new_text are the same.');
  if (first < 0)
    throw new ToolError('not_found', `old_text was not found in "${place.name}".`, {
      hint: hintForMiss(original, args.old_text),
    });
  if (first !== last && !args.replace_all)
    throw new ToolError(
      'invalid_arguments',
      `old_text matches more than once in "${place.name}", first at line ${lineAt(first)} and last at line ${lineAt(last)}.`,
      { hint: 'Add the lines around the place that you mean, or set replace_all.' },
    );
  if (decode(encode(newText, encoding), encoding) !== newText)
    throw new ToolError('failed', `"${place.name}" is in ${encoding}, which lacks a character of new_text.`, {
      hint: 'Use other characters, or convert the file to UTF-8 first.',
    });

  const pieces = text.split(oldText);
  const matches = pieces.length > 2 ? `${pieces.length - 1} matches, the first` : '1 match';
  const result = `Edited ${place.name}: replaced ${matches} at line ${lineAt(first)}.`;
  return { place, content: encode(rejoin(original, pieces, oldText, newText), encoding), encoding, result };
}

export const editFile = (workspace: Workspace): Tool =>
  defineTool({
    ...workspace.change,
    name: 'edit_file',
    targets: ({ path }) => [path],
    description: 'Replace literal text in a file. The file keeps its line ends, so write them as \\n.',
    input,
    ...changing(workspace, plan),
  });
