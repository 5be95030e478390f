import { z } from 'zod';
import { previewWithBasis } from '../../agent/basis';
import { defineTool, type Tool } from '../../agent/tool';
import { commandRules, previewCommand, runCommand, SCRIPT } from './command';
import type { Workspace } from './settings';

const BASH = ['bash', '-c', `eval "unset ${SCRIPT}; $${SCRIPT}"`];

export const runShell = (workspace: Workspace): Tool =>
  defineTool({
    ...workspace.command,
    name: 'run_shell',
    description: `Run a bash command. ${commandRules(workspace)} Start a server in the background, with &.`,
    input: z.object({ command: z.string().min(1) }),
    preview: previewWithBasis(({ command }) => previewCommand(workspace, command)),
    run: ({ command }, context) => runCommand(workspace, BASH, command, context),
  });
