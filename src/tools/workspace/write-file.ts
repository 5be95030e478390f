import { z } from 'zod';
import { defineTool, type Tool } from '../../agent/tool';
import { type Change, changing } from './change';
import { pathInput, type Place } from './paths';
import type { Workspace } from './settings';

const input = z.object({ path: pathInput, content: z.string().describe('The whole content of the file.') });

function plan(place: Place, args: z.output<typeof input>): Change {
  const content = Buffer.from(args.content);
  return { place, content, result: `${place.stats ? 'Replaced' : 'Created'} ${place.name} (${content.length} bytes).` };
}

export const writeFile = (workspace: Workspace): Tool =>
  defineTool({
    ...workspace.change,
    name: 'write_file',
    description: 'Create a file, with any missing folders, or replace all of one. To change a part, use edit_file.',
    input,
    targets: ({ path }) => [path],
    ...changing(workspace, plan),
  });
