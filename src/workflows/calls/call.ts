import type {
  AssistantMessage,
  Failure,
  JsonObject,
  KeyAnswer,
  PreparedCall,
  ReadyCall,
  SharedNames,
  ToolNote,
} from '../../protocol';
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
  /** The names of those who have approved its arguments as they are now. */
  approvedBy?: string[];
  edited?: boolean;
  /** What the model said with it. */
  said?: string;
  /** What its shared key and its quota said last. */
  seen?: Seen;
  /** Unknown outcomes that a person has settled while they held it back. Its key may not have heard yet. */
  settled?: string[];
  /** Set once it has its key and its part of the quota. */
  shared?: SharedNames;
}

export interface Seen {
  key?: KeyAnswer;
  /** How much of the quota was used, if this call does not fit into it. */
  quotaUsed?: number;
  /** The run's count of changed keys at that time. With none, the call has to look again before it asks a person. */
  keyChanges?: number;
}

export interface InvalidCall extends Named {
  error: Failure;
}

/** The one result that each call gets. */
export interface Result extends Pick<ToolNote, 'status' | 'content' | 'files' | 'kind' | 'via'> {
  hint?: string;
  /** The worker's name for a message with exactly this content. */
  ref?: string;
  /** History shows it already, as the result of an activity. */
  recorded?: boolean;
  changedWorld?: boolean;
  /** Of an unknown outcome. */
  cause?: string;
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

export const OVERTAKEN = failed({
  kind: 'not_run',
  message: 'The call did not run, because a person has said something since you made it.',
  hint: 'Read what they said. Make the call again if it still makes sense.',
});

export const briefOf = (args: unknown): string => clip(asText(args), 120);

export const digestOf = (args: JsonObject): string => hash(canonical(args));

export const fingerprintOf = ({ tool, args }: Call): string => `${tool} ${digestOf(args)}`;

/** Each approval carries the model's words, and those of one reply are noted together. */
const SAID = { each: 1_000, all: 50_000 };

export function toCalls(
  step: number,
  { content, calls = [] }: AssistantMessage,
  prepared: PreparedCall[],
): (Call | InvalidCall)[] {
  const said = clip(content.trim(), Math.min(SAID.each, Math.floor(SAID.all / calls.length))) || undefined;
  return calls.map(({ name, args }, index) => {
    const named = { id: `${step}.${index + 1}`, tool: name };
    const call = prepared[index]!;
    return 'error' in call ? { ...named, ...call } : { ...named, ...call, args: call.args ?? args, cleared: [], said };
  });
}
