import { z } from 'zod';
import { previewWithBasis } from '../../agent/basis';
import { defineTool, type Tool } from '../../agent/tool';
import { applyChange, type Change, previewChange } from './change';
import { locateFile, pathInput } from './paths';
import type { Workspace } from './settings';

const input = z.object({ path: pathInput, content: z.string().describe('The whole content of the file.') });

async function plan(root: string, args: z.output<typeof input>): Promise<Change> {
  const place = await locateFile(root, args.path);
  const content = Buffer.from(args.content);
  return { place, content, result: `${place.stats ? 'Replaced' : 'Created'} ${place.name} (${content.length} bytes).` };
}

export const writeFile = ({ root, change }: Workspace): Tool =>
  defineTool({
    ...change,
    name: 'write_file',
    description: 'Create a file, with any missing folders, or replace all of one. To change a part, use edit_file.',
    input,
    preview: previewWithBasis((args) => previewChange(() => plan(root, args))),
    run: (args, context) => applyChange(() => plan(root, args), context),
  });
