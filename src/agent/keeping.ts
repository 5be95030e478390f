/** How a built-in file tool tells its run what it replaced. It is not public. */
import type { KeptFile } from '../protocol';
import type { ToolContext, ToolDefinition } from './tool';

export type OnKept = (file: KeptFile) => void;

const KEEPS = Symbol('keeps');

/** A tool's `run`, which stays undoable when the definition is copied. One that wraps it may do more, and is not. */
export const keeping = <Args>(
  run: (args: Args, context: ToolContext, onKept?: OnKept) => Promise<string>,
): ((args: Args, context: ToolContext) => Promise<string>) =>
  Object.assign((args: Args, context: ToolContext) => run(args, context, (context as { [KEEPS]?: OnKept })[KEEPS]), {
    [KEEPS]: true,
  });

export const runKeeping = (definition: ToolDefinition, args: unknown, context: ToolContext, onKept: OnKept): unknown =>
  definition.run(args, KEEPS in definition.run ? Object.assign(context, { [KEEPS]: onKept }) : context);
