/** What to cut from a transcript that has outgrown `capacity` bytes. Cuts fall between steps, so calls keep their results. */
import { type Message, noticeField } from '../../protocol';
import { clipBytes, jsonBytes } from '../../text';
import { isUnknown, type SideEffect } from '../effects/side-effect';
import type { Rules } from '../rules';
import { hasFiles, sizeOf, weightOf, withoutGathered, withoutOldFiles, withRecentFilesCut } from './files';
import { withFactsOf } from './kept-facts';
import { isFromPerson, keptWordForWord } from './kept-words';

/** Stopping just under the capacity would mean compacting on every step. */
export const ROOMY_SHARE = 0.6;
const SHRUNK_BYTES = 200;
const LISTED_EFFECTS = 30;
const DROPPED = '[Earlier messages were dropped: the conversation was too large.]';

/** Where the steps start that stay as they are: the last one, and those before it within a quarter of the capacity. */
function recentStart(messages: Message[], capacity: number): number {
  let start = messages.length;
  let bytes = 0;
  for (let index = messages.length - 1; index >= 0; index--) {
    bytes += weightOf(messages[index]!);
    if (bytes > capacity / 4 && start < messages.length) break;
    if (messages[index]?.role !== 'tool') start = index;
  }
  return start;
}

/** Old files go first, then the text of results, and last the files that the model has yet to read. */
export function lighten(messages: Message[], capacity: number, rules: Rules, hasOverflowed: boolean): Message[] {
  if (!hasFiles(messages)) return shrink(messages, capacity, rules);
  const firstUnread = messages.findLastIndex(({ role }) => role === 'assistant') + 1;
  const start = Math.min(recentStart(messages, capacity), firstUnread);
  const target = capacity * ROOMY_SHARE;
  const lighter = withoutOldFiles(messages, start, target, rules);
  if (sizeOf(lighter) <= target) return lighter;
  const certainLimit = hasOverflowed ? capacity : rules.maxBytes.transcript;
  return withRecentFilesCut(shrink(lighter, capacity, rules), start, capacity, certainLimit, rules);
}

/** Shortens old tool results, and recent ones only if they alone are too much. */
export function shrink(messages: Message[], capacity: number, rules: Rules): Message[] {
  const { words } = rules;
  const start = recentStart(messages, capacity);
  const recent = messages.slice(start);
  const results = recent.filter(({ role }) => role === 'tool').length;
  const share =
    jsonBytes(recent.map(withoutGathered)) > capacity * 0.75
      ? Math.max(SHRUNK_BYTES, capacity / 2 / results)
      : Infinity;
  return messages.map((message, index) => {
    const maxBytes = index < start ? SHRUNK_BYTES : share;
    if (message.role !== 'tool' || jsonBytes(message.content) <= maxBytes + 2 * words.shortened.length) return message;
    if (rules.keepsPeoplesWords && isFromPerson(message)) return message;
    return { ...message, content: clipBytes(message.content, maxBytes, words.shortened) };
  });
}

/** What fits into one payload: it shortens old tool results, and if that is not enough drops the oldest steps. */
export function newestWithin(messages: Message[], rules: Rules): Message[] {
  const { thread: maxBytes, transcript: capacity } = rules.maxBytes;
  if (jsonBytes(messages) <= maxBytes) return messages;
  const shortened = shrink(messages, capacity, rules);
  let bytes = jsonBytes(shortened);
  let start = 0;
  while (bytes > maxBytes || shortened[start]?.role === 'tool') bytes -= jsonBytes(shortened[start++]) + 1;
  const notice: Message = { role: 'user', content: DROPPED, ...noticeField(rules) };
  return withFactsOf(messages, start === 0 ? shortened : [notice, ...shortened.slice(start)], rules);
}

/** How many of the oldest messages one summary covers; 0 when they are too few to be worth it. */
export function summaryLength(messages: Message[], capacity: number, rules: Rules): number {
  const kept = keptWordForWord(messages, capacity, rules);
  const start = recentStart(messages, capacity);
  let bytes = 0;
  let length = 0;
  for (const [index, message] of messages.slice(0, start).entries()) {
    bytes += jsonBytes(withoutGathered(message));
    for (const each of kept[index]!) bytes -= jsonBytes(withoutGathered(each));
    if (messages[index + 1]?.role === 'tool' || bytes < capacity / 8) continue;
    if (bytes > capacity * 0.75 && length > 0) break;
    length = index + 1;
  }
  return length;
}

/** The record of side effects comes from the ledger, so it does not depend on what the model chose to keep. */
export function withSummary(
  messages: Message[],
  capacity: number,
  length: number,
  summary: string,
  effects: readonly SideEffect[],
  rules: Rules,
): Message[] {
  const { words } = rules;
  // A model wrote the summary from what users and tools said, so no line of it may pass for the list.
  const quoted = rules.marksNotices ? summary.replace(/^/gm, '> ') : summary;
  const listed = effects.filter((effect, index) => isUnknown(effect) || index >= effects.length - LISTED_EFFECTS);
  const lines = listed.map(
    (effect) => `- ${effect.tool} ${effect.brief}: ${isUnknown(effect) ? words.effectUnknown : words.effectDone}`,
  );
  if (listed.length < effects.length) lines.unshift(`- and ${effects.length - listed.length} ${words.earlierEffects}`);
  const list = lines.length > 0 ? `\n\n${words.effectsSoFar}\n${lines.join('\n')}` : '';
  return [
    ...keptWordForWord(messages, capacity, rules).slice(0, length).flat(),
    { role: 'user', content: `${words.summary}\n${quoted}${list}`, ...noticeField(rules) },
    ...messages.slice(length),
  ];
}
