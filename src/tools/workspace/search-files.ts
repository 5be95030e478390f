import { relative } from 'node:path';
import { z } from 'zod';
import { defineTool, type Tool } from '../../agent/tool';
import { existing, locate } from './paths';
import { ripgrep, SKIPPED } from './ripgrep';
import type { Workspace } from './settings';
import { firstLines, PAGE_BYTES, withNotice } from './text';

const MAX_MATCHES = 200;
const ACCENTS = ' Text in a legacy encoding, or with separate accents, is found only by its ASCII parts.';

const FLAGS = [
  '--line-number',
  '--with-filename',
  '--sort=path',
  '--crlf',
  '--engine=auto',
  '--max-columns=300',
  '--max-columns-preview',
];

const excluding = (name: string) => `--glob=!/${name.replace(/[\\*?[\]{} ]/g, '\\$&')}`;

export const searchFiles = ({ root, read, sandbox }: Workspace): Tool =>
  defineTool({
    ...read,
    name: 'search_files',
    description: `Search the content of text files. Each match is shown as path:line:text. ${SKIPPED}`,
    input: z.object({
      pattern: z.string().min(1).describe('A regular expression for one line. Start it with (?i) to ignore case.'),
      path: z.string().optional().describe('A file or folder, relative to the workspace. Default: all of it.'),
    }),
    async run({ pattern, path = '.' }, { signal }) {
      const place = await locate(root, path);
      await sandbox?.checkRead(place);
      const { root: cwd, name } = existing(place);
      const hidden = (await sandbox?.hiddenIn(cwd)) ?? [];
      const flags = [...FLAGS, ...hidden.map((each) => excluding(relative(cwd, each))), `--regexp=${pattern}`];
      // More than a result holds, so that a search which was stopped always gets the notice.
      const matches = await ripgrep({ cwd, path: name, flags, maxBytes: 2 * PAGE_BYTES, signal });
      if (!matches.length) return `[No matches in "${name}". ${SKIPPED}${/\P{ASCII}/u.test(pattern) ? ACCENTS : ''}]`;
      const shown = firstLines(matches.slice(0, MAX_MATCHES));
      if (shown.length === matches.length) return shown.join('\n');
      return withNotice(
        shown.join('\n'),
        `The first ${shown.length} matches. Narrow the path or the pattern to see others.`,
      );
    },
  });
