/** Tools whose server was down when the agents loaded. Only the runs that need them wait for it. */
import type { Tool } from './tool';

/** What a worker and a run must know at their start, as far as the tools' options tell it. */
export interface Foreseen {
  /** One of them may have a key or a quota. */
  sharesState: boolean;
  /** One of them may be untrusted. */
  untrusted: boolean;
}

export interface UnlistedTools {
  /** Why they are not known. */
  readonly cause: string;
  readonly foreseen?: Foreseen;
  /** Undefined until the server has listed them. It never waits. */
  listed(): Tool[] | undefined;
  close(): Promise<void>;
}

export const unlistedIn = (tool: Tool): UnlistedTools | undefined => (tool as { unlisted?: UnlistedTools }).unlisted;

/**
 * Takes the place of those tools in an agent's list. Code that picks or wraps tools would miss them, and a tool that it
 * meant to keep from the model would be offered later. So reading the stand-in throws.
 */
export function standInFor(unlisted: UnlistedTools): Tool {
  const standIn = { unlisted, close: () => unlisted.close() };
  const get = () => {
    throw new Error(`${unlisted.cause}\nUntil it does, its tools can only be passed to defineAgent() as they are.`);
  };
  for (const field of ['name', 'description', 'parameters', 'definition', 'policy', 'backoff'])
    Object.defineProperty(standIn, field, { get, enumerable: true });
  return standIn as unknown as Tool;
}
