/** What people have said in a run. A summary may miss a correction or reword an answer, so it replaces neither. */
import { isNotice, type Message } from '../../protocol';
import { jsonBytes } from '../../text';
import type { Rules } from '../rules';

/** Of the capacity. The recent steps and the summary have a quarter each. */
const KEPT_SHARE = 1 / 3;

const isTask = (message: Message) => message.role === 'user' && message.task === true;

/** A user's message, an answer to a question, or a rejection, which holds its reason. */
export function isFromPerson(message: Message): boolean {
  if (message.role === 'assistant') return false;
  return message.role === 'user' ? !isNotice(message) : message.answer === true || message.error?.kind === 'rejected';
}

/** A result is kept with its call, since "yes" means nothing without the question. */
function withItsCall(messages: Message[], index: number): Message[] {
  const message = messages[index]!;
  let start = index;
  while (messages[start]?.role === 'tool') start--;
  const reply = messages[start];
  const call = reply?.role === 'assistant' ? reply.calls?.[index - start - 1] : undefined;
  return call ? [{ role: 'assistant', content: '', calls: [call] }, message] : [message];
}

/**
 * For each message, what stays in its place beside a summary: the task, and what people have said since. If that is
 * too much, the longest are left to the summary, so that a pasted log does not push out a correction.
 */
export function keptWordForWord(messages: Message[], capacity: number, rules: Rules): Message[][] {
  const kept = messages.map((message) => (isTask(message) ? [message] : []));
  if (!rules.keepsPeoplesWords) return kept;
  const task = messages.findIndex(isTask);
  const said = messages
    .flatMap((message, index) => (index > task && isFromPerson(message) ? index : []))
    .map((index) => ({ index, words: withItsCall(messages, index) }))
    .map((each) => ({ ...each, bytes: jsonBytes(each.words) }));
  let room = capacity * KEPT_SHARE;
  for (const { index, words, bytes } of said.sort((a, b) => a.bytes - b.bytes || b.index - a.index)) {
    room -= bytes;
    if (room >= 0) kept[index] = words;
  }
  return kept;
}
