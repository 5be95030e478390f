/** What a run leaves to its thread. It is the argument of a signal, so its wording decides nothing in a replay. */
import type { Message, ThreadLeave } from '../../protocol';
import { jsonBytes } from '../../text';
import { sizeOf } from '../model/transcript';
import { shrink } from '../policy/compaction';
import type { Conclusion } from '../run/conclusion';
import type { Run } from '../run/run';
import { STATE_VERSIONS } from '../versions';

const DROPPED: Message = { role: 'user', content: '[Earlier messages were dropped: the conversation was too large.]' };
const REFUSED = '[Removed, because the provider refused the request that had it.]';

export function leaveOf(run: Run, conclusion: Conclusion): ThreadLeave {
  const leave = { version: STATE_VERSIONS.leave, runId: run.host.runId };
  if (!run.hasTurn) return leave;
  const { messages: own, fromThread } = run.transcript;
  const all = withinLimit(run, wasRefused(conclusion) ? withoutRefused(own) : own);
  const changed = all.findIndex((message, index) => message !== own[index]);
  const keep = changed < 0 ? fromThread : Math.min(changed, fromThread);
  const messages = all.slice(keep).map((message) => ({ ...message, task: undefined }));
  return { ...leave, memory: { usage: run.budget.usage, doubts: run.ledger.forThread(), keep, messages } };
}

const wasRefused = (conclusion: Conclusion): boolean =>
  'code' in conclusion && (conclusion.code === 'content_filtered' || conclusion.code === 'model_refused');

/** The provider would refuse each later turn too. It has accepted all that comes before its last reply. */
function withoutRefused(messages: Message[]): Message[] {
  const accepted = messages.findLastIndex(({ role }) => role === 'assistant');
  return messages.map((message, index) => (index > accepted ? { role: message.role, content: REFUSED } : message));
}

/** Shortens old tool results, and if that is not enough drops the oldest steps. */
function withinLimit({ rules }: Run, messages: Message[]): Message[] {
  const { thread: maxBytes, transcript: capacity } = rules.maxBytes;
  if (sizeOf(messages) <= maxBytes) return messages;
  const shortened = shrink(messages, capacity, rules);
  let bytes = sizeOf(shortened);
  let start = 0;
  while (bytes > maxBytes || shortened[start]?.role === 'tool') bytes -= jsonBytes(shortened[start++]);
  return start === 0 ? shortened : [DROPPED, ...shortened.slice(start)];
}
