/** Keeps the facts of a conversation when compaction shortens or removes the messages that had them. */
import {
  factsIn,
  factsField,
  latestFound,
  markIn,
  type Message,
  sourcesIn,
  tracksOrigins,
  withMark,
} from '../../protocol';
import { gather } from '../../protocol/gather';
import { plantedWithin } from '../../protocol/planted';
import { MAX_CHARS_IN_WORKFLOW, Trust } from '../../protocol/trust';
import type { Rules } from '../rules';

/** About 10 KB. A call whose target has lost its origin waits for a person. */
const MAX_ORIGINS = 500;

const UNGATHERED = { origins: undefined, planted: undefined, gathered: undefined };

const isModels = (message: Message) => message.role === 'assistant' || message.facts?.byModel;

const wordsOf = (message: Message): string =>
  message.role === 'assistant' ? `${message.content} ${JSON.stringify(message.calls ?? [])}` : message.content;

/** `after` is what compaction has made of `before`. A message that needs no change stays the same object. */
export function withFactsOf(before: Message[], after: Message[], rules: Rules): Message[] {
  const sources = sourcesIn(before, rules.untrusted);
  const tracks = sources !== undefined || tracksOrigins(before);
  const marked = (messages: Message[]) => messages.map((message) => withMark(message, sources));
  const unchanged = new Set(before);
  // A message that has only lost files keeps its words. A new summary may have the very words of an earlier one.
  const withFiles = new Set(before.flatMap((each) => (each.role !== 'assistant' && each.files ? each.content : [])));
  const isReworded = (message: Message) => !unchanged.has(message) && !withFiles.has(message.content);
  // A shortened result keeps its own mark and its found tools. A summary, or a notice of dropped steps, stands for others.
  const stays = new Set(factsIn(after));
  const removed = before.filter((message) => message.role !== 'assistant' && !stays.has(message.facts!));
  const reworded = after.map((message) => {
    if (message.role === 'assistant') return message;
    if (!isReworded(message))
      return message.facts?.gathered ? { ...message, facts: { ...message.facts, ...UNGATHERED } } : message;
    const standsFor = message.role === 'user' && { untrusted: markIn(marked(removed)), found: latestFound(before) };
    // A cut can leave the start of a value, which was no origin before.
    const noOrigin = tracks && { byModel: true as const, ...UNGATHERED };
    return { ...message, ...factsField({ ...message.facts, ...standsFor, ...noOrigin }) };
  });
  // A rewind keeps the start of a conversation, so the origins go into the earliest message that can hold them.
  const first = after.findIndex((each) => each.role !== 'assistant' && (each.facts?.gathered ?? isReworded(each)));
  const holder = reworded[first];
  if (!tracks || !holder || holder.role === 'assistant') return reworded;

  const holding = (origins?: string[], planted?: string[]) =>
    reworded.with(first, { ...holder, facts: { ...holder.facts, origins, planted, gathered: true } });
  const known = new Trust().read(marked(before), MAX_CHARS_IN_WORKFLOW);
  // Planted values keep later results from vouching, so they have to be in place before those are read.
  const planted = plantedWithin(known.planted, MAX_ORIGINS);
  const remaining = new Trust().read(marked(holding(undefined, planted)), MAX_CHARS_IN_WORKFLOW);
  const said = reworded.filter(isModels).reverse().map(wordsOf).join('\n');
  return holding(gather(known, said, MAX_ORIGINS, remaining), planted);
}
