import { z } from 'zod';
import { previewWithBasis } from '../../agent/basis';
import { defineTool, type Tool } from '../../agent/tool';
import { commandRules, previewCommand, runCommand, SCRIPT } from './command';
import type { Workspace } from './settings';

/** Unbuffered, so that a program which is killed has shown what it printed. */
const PYTHON = [
  'python3',
  '-u',
  '-X',
  'utf8',
  '-c',
  `exec(compile(__import__('os').environ.pop('${SCRIPT}'), '<program>', 'exec'))`,
];

export const runPython = (workspace: Workspace): Tool =>
  defineTool({
    ...workspace.command,
    name: 'run_python',
    description: `Run a Python 3 program. Print what you want to see. ${commandRules(workspace)}`,
    input: z.object({ code: z.string().min(1) }),
    preview: previewWithBasis(({ code }) => previewCommand(workspace, code)),
    run: ({ code }, context) => runCommand(workspace, PYTHON, code, context),
  });
