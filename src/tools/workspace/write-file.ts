import { z } from 'zod';
import { previewWithBasis } from '../../agent/basis';
import { defineTool, type Tool } from '../../agent/tool';
import { applyChange, type Change, locateToChange, previewChange } from './change';
import { pathInput } from './paths';
import type { Workspace } from './settings';

const input = z.object({ path: pathInput, content: z.string().describe('The whole content of the file.') });

async function plan(workspace: Workspace, args: z.output<typeof input>): Promise<Change> {
  const place = await locateToChange(workspace, args.path);
  const content = Buffer.from(args.content);
  return { place, content, result: `${place.stats ? 'Replaced' : 'Created'} ${place.name} (${content.length} bytes).` };
}

export const writeFile = (workspace: Workspace): Tool =>
  defineTool({
    ...workspace.change,
    name: 'write_file',
    description: 'Create a file, with any missing folders, or replace all of one. To change a part, use edit_file.',
    input,
    preview: previewWithBasis((args) => previewChange(() => plan(workspace, args))),
    run: (args, context) => applyChange(() => plan(workspace, args), context),
  });
