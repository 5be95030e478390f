/** A model may say its piece beside a call and nothing after the result, as Claude does. That is no failure. */
import type { Agent } from '../../agent/agent';
import { type AssistantMessage, isNotice, type Message, type ModelCall } from '../../protocol';
import { withoutThinking } from './reply-text';

const hasCalls = (message: Message): message is AssistantMessage =>
  message.role === 'assistant' && Boolean(message.calls?.length);

/**
 * The run's answer if the next reply is empty, or undefined if such a reply is unusable. One empty reply may be a
 * provider's glitch in the middle of the work, so the model must have been asked once more.
 */
export function lastWords(agent: Agent, call: ModelCall, transcript: Message[]): string | undefined {
  if (!call.hasActed || call.purpose || agent.answer) return undefined;
  const since = transcript.slice(transcript.findLastIndex((each) => each.role === 'user' && !isNotice(each)) + 1);
  const replies = since.filter(hasCalls);
  const policies = replies.flatMap(({ calls = [] }) =>
    calls.flatMap(({ name }) => agent.tools.get(name)?.policy ?? []),
  );
  if (!policies.some((policy) => policy.effect !== 'read' || policy.agent)) return undefined;

  const last = replies.at(-1)!;
  const failures = since.slice(since.indexOf(last)).flatMap((each) => ('error' in each && each.error) || []);
  const wasOnlySilent = failures.length > 0 && failures.every(({ kind }) => kind === 'empty_reply');
  return wasOnlySilent ? withoutThinking(last.content) : undefined;
}
