import { join, posix } from 'node:path';
import { z } from 'zod';
import { defineTool, type Tool } from '../../agent/tool';
import { existing, isInside, locate } from './paths';
import { ripgrep, SKIPPED } from './ripgrep';
import type { Workspace } from './settings';
import { firstLines, withNotice } from './text';

const MAX_FILES = 500;

async function matching(cwd: string, pattern: string | undefined, signal: AbortSignal): Promise<string[]> {
  const list = (...flags: string[]) =>
    ripgrep({ cwd, path: '.', flags: ['--files', ...flags], maxBytes: Infinity, signal });
  if (!pattern) return list();
  if (pattern.startsWith('!')) return list(`--glob=${pattern}`);
  // A glob that includes files overrides .gitignore. One that excludes does not, so take what it would exclude.
  const [all, others] = await Promise.all([list(), list(`--glob=!${pattern.replace(/^\.\//, '/')}`)]);
  const unmatched = new Set(others);
  return all.filter((file) => !unmatched.has(file));
}

export const listFiles = ({ root, read, sandbox }: Workspace): Tool =>
  defineTool({
    ...read,
    name: 'list_files',
    description: `List the files in a folder and all folders below it. ${SKIPPED}`,
    input: z.object({
      path: z.string().optional().describe('A folder, relative to the workspace. Default: all of it.'),
      pattern: z
        .string()
        .optional()
        .describe('A glob, relative to that folder, such as "src/**/*.ts". One without "/" matches at any depth.'),
    }),
    async run({ path = '.', pattern }, { signal }) {
      const place = await locate(root, path);
      await sandbox?.checkRead(place);
      const { file, name, stats } = existing(place);
      if (stats.isFile()) return name;
      const hidden = (await sandbox?.hiddenIn(place.root)) ?? [];
      const isShown = (each: string) => !hidden.some((folder) => isInside(folder, join(file, each)));
      const files = (await matching(file, pattern, signal)).filter(isShown);
      if (!files.length) return `[No files${pattern ? ' match' : ''} in "${name}". ${SKIPPED}]`;

      // A listing that is cut keeps the top of the tree, which shows where to look next.
      const shallowest = files
        .sort()
        .map((each) => ({ each, depth: each.split('/').length }))
        .sort((a, b) => a.depth - b.depth)
        .slice(0, MAX_FILES);
      const shown = firstLines(shallowest.map(({ each }) => posix.join(name, each))).sort();
      if (shown.length === files.length) return shown.join('\n');
      const notice = `${shown.length} of ${files.length} files, the least deep ones. Narrow the path or the pattern to see others.`;
      return withNotice(shown.join('\n'), notice);
    },
  });
