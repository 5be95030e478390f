import type { AssistantMessage, Failure, JsonObject, PreparedCall, ReadyCall, ToolNote } from '../../protocol';
import { asText, canonical, clip, hash } from '../../text';

interface Named {
  /** Step and position, such as `3.1`. A provider's own ids can be missing or repeated. */
  id: string;
  tool: string;
}

export interface Call extends Named, ReadyCall {
  args: JsonObject;
  /** The approval reasons that a person has decided on. */
  cleared: string[];
  edited?: boolean;
}

export interface InvalidCall extends Named {
  error: Failure;
}

/** The one result that each call gets. */
export interface Result extends Pick<ToolNote, 'status' | 'content' | 'kind' | 'via'> {
  hint?: string;
  /** The worker's name for a message with exactly this content. */
  ref?: string;
  /** History shows it already, as the result of an activity. */
  recorded?: boolean;
  changedWorld?: boolean;
}

/** What one turn at a call gives: its result, or a change after which the call is checked again. */
export type Turn = Result | typeof CHECK_AGAIN;

export const CHECK_AGAIN = { status: 'check_again' } as const;

export const failed = ({ kind, message, hint }: Failure): Result => ({
  status: 'failed',
  kind,
  content: message,
  hint,
});

export const notRun = (why: string): Result => failed({ kind: 'not_run', message: `The call did not run: ${why}.` });

export const briefOf = (args: unknown): string => clip(asText(args), 120);

export const digestOf = (args: JsonObject): string => hash(canonical(args));

export const fingerprintOf = ({ tool, args }: Call): string => `${tool} ${digestOf(args)}`;

export const toCalls = (
  step: number,
  { calls = [] }: AssistantMessage,
  prepared: PreparedCall[],
): (Call | InvalidCall)[] =>
  calls.map(({ name, args }, index) => {
    const named = { id: `${step}.${index + 1}`, tool: name };
    const call = prepared[index]!;
    return 'error' in call ? { ...named, ...call } : { ...named, ...call, args: call.args ?? args, cleared: [] };
  });
