/** Which messages bring outside text into a conversation, besides the results of untrusted tools. */
import type { Facts } from './facts';
import { factsIn, type Message, type TextMessage } from './messages';

export interface UntrustedSources {
  /** The task, and every later message and answer. */
  input?: true;
  /** The files that come with those. */
  files?: true;
  /** A tool with side effects is untrusted. A notice of what became of a side effect can quote its result. */
  sideEffects?: true;
}

const INPUT = 'input';

function markOf({ role, answer, error, notice, lasts, task, files }: TextMessage, sources: UntrustedSources): Facts {
  if (notice && !task) return lasts && sources.sideEffects ? { untrusted: 'the result of a side effect' } : {};
  if (error || (role === 'tool' && !answer)) return {};
  if (sources.input) return { untrusted: INPUT };
  return sources.files && files?.[0] ? { untrusted: files[0].name || 'a file', onlyFiles: true } : {};
}

/** A thread knows no agent, and what is appended to it has no mark. So its marked input tells who writes there. */
export const sourcesIn = (messages: Message[], known?: UntrustedSources): UntrustedSources | undefined =>
  factsIn(messages).some(({ untrusted }) => untrusted === INPUT) ? { ...known, input: true } : known;

/** Gives the very same message if it needs no mark. */
export function withMark(message: Message, sources: UntrustedSources | undefined): Message {
  if (!sources || message.role === 'assistant' || message.facts?.untrusted !== undefined) return message;
  const mark = markOf(message, sources);
  return mark.untrusted === undefined ? message : { ...message, facts: { ...message.facts, ...mark } };
}
