/** How a built-in tool ties an approval to the state that its preview was made from. It is not public. */
import type { ToolError } from './errors';
import type { ToolContext } from './tool';

export interface Preview {
  text?: string;
  basis?: string;
  /** The one thing that the call changes, and on which alone its success depends. */
  subject?: string;
  /** How the call would fail if it ran now. */
  failure?: ToolError;
  /** No earlier call of the same reply could mend that. */
  isFinal?: boolean;
}

const BASIS = Symbol('basis');

/** A tool's `preview`, which also names its basis. That stays with it when the definition is copied. */
export const previewWithBasis = <Args>(make: (args: Args) => Promise<Preview>): ((args: Args) => Promise<string>) =>
  Object.assign(async (args: Args) => (await make(args)).text ?? '', { [BASIS]: make });

/** Whether the preview can find that a call is sure to fail. */
export const foreseesFailures = (preview?: object): boolean => preview !== undefined && BASIS in preview;

export async function makePreview<Run>(preview: (args: unknown, run: Run) => unknown, args: unknown, run: Run) {
  const make = (preview as { [BASIS]?: (args: unknown) => Promise<Preview> })[BASIS];
  return make ? make(args) : ({ text: String(await preview(args, run)) } as Preview);
}

export const withBasis = (context: ToolContext, basis?: string): ToolContext =>
  basis === undefined ? context : Object.assign(context, { [BASIS]: basis });

/** The basis of the preview that a person approved. */
export const approvedBasis = (context: ToolContext): string | undefined => (context as { [BASIS]?: string })[BASIS];
