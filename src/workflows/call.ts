/** A tool call and its result, as every part of a run sees them. */
import type {
  AssistantMessage,
  Facts,
  Failure,
  HeldAnswer,
  JsonObject,
  KeyAnswer,
  PreparedCall,
  ReadyCall,
  SharedNames,
  ToolNote,
} from '../protocol';
import { REJECTED_BECAUSE } from '../protocol';
import { asText, canonical, clip, hash } from '../text';

interface Named {
  /** Step and position, such as `3.1`. A provider's own ids can be missing or repeated. */
  id: string;
  tool: string;
}

/** It is never changed in place: `OpenCalls` holds its current state. */
export type Call = Readonly<Named & ReadyCall & CallState>;

interface CallState {
  args: JsonObject;
  /** What the model said with the call. */
  said?: string;
  /** The names of the reasons to ask that a person has approved. */
  cleared: readonly string[];
  /** Who has approved its arguments as they are now. */
  approvedBy?: string[];
  /** Present once the user has confirmed its arguments as they are now. It is empty if they gave no name. */
  confirmedBy?: string[];
  edited?: boolean;
  /** Its callers were asked about its key, and did not answer. */
  callersSilent?: true;
  /** The latest answers of its shared key and its quota. */
  seen?: Seen;
  /** The ids of unknown outcomes that were settled while they held it back. Its key may not have heard of that yet. */
  settled?: readonly string[];
  /** Set while it holds its key and its part of the quota. */
  shared?: SharedNames;
  /** Set while a pause keeps it from beginning. */
  held?: HeldAnswer;
  /** When it was first held. */
  heldSince?: number;
  /** When a worker first could not tell whether it is paused, since the last answer that named a pause. */
  unsureSince?: number;
  /** Lets a worker see that a pause was lifted with a rejection since. */
  heldAt?: number;
}

export interface Seen {
  key?: KeyAnswer;
  /** How much of the quota was used, if this call does not fit into it. */
  quotaUsed?: number;
  /** `Waits.keyChanges` when the question was sent. The answers are stale if that has moved since, or if this is absent. */
  keyChanges?: number;
}

export interface InvalidCall extends Named {
  error: Failure;
}

/** The one result that each call gets. */
export interface Result extends Pick<ToolNote, 'status' | 'content' | 'files' | 'kind' | 'via'> {
  hint?: string;
  facts?: Facts;
  /** The worker's name for a message with exactly this content. */
  ref?: string;
  /** History shows it already, as the result of an activity. */
  recorded?: boolean;
  changedWorld?: boolean;
  /** `content` is a person's answer to a question. */
  isAnswer?: boolean;
  /** Of an unknown outcome. */
  cause?: string;
}

export const failed = ({ kind, message, hint }: Failure): Result => ({
  status: 'failed',
  kind,
  content: message,
  hint,
});

export const notRun = (why: string): Result => failed({ kind: 'not_run', message: `The call did not run: ${why}.` });

export const rejected = (reason?: string): Result =>
  failed({
    kind: 'rejected',
    message: `A person rejected this call, so it did not run.${reason ? REJECTED_BECAUSE + reason : ''}`,
  });

export const SKIPPED_FOR_NEW_MESSAGE = failed({
  kind: 'not_run',
  message: 'The call did not run, because a person has said something since you made it.',
  hint: 'Read what they said. Make the call again if it still makes sense.',
});

export const briefOf = (args: unknown): string => clip(asText(args), 120);

export const digestOf = (args: JsonObject): string => hash(canonical(args));

export const fingerprintOf = ({ tool, args }: Call): string => `${tool} ${digestOf(args)}`;

/** Each approval carries the model's words. One note holds all the approvals of a reply, so their sum is bounded too. */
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

/** Whether anybody has approved or confirmed the call. It may still need others. */
export const isApproved = ({ approvedBy, confirmedBy }: Call): boolean => Boolean(approvedBy ?? confirmedBy);

export const isValid = (call: Call | InvalidCall): call is Call => !('error' in call);
