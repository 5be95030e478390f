/** Finds where a thread's conversation ends if a message is taken back. It answers a query, so no replay depends on it. */
import {
  type Cut,
  type CutQuestion,
  digestOfMessages,
  type Facts,
  factsField,
  isNotice,
  latestFound,
  markIn,
  type Message,
  sourcesIn,
  withMark,
} from '../../protocol';
import { plantedWithin } from '../../protocol/planted';
import { MAX_CHARS_IN_WORKFLOW, Trust } from '../../protocol/trust';
import { sizeOf } from '../policy/files';
import type { Rules } from '../rules';

const MAX_NOTICES = 50;
const MAX_PLANTED = 100;

const idOf = (message: Message): string | undefined => (message.role === 'assistant' ? undefined : message.id);

export function cutOf(messages: Message[], question: CutQuestion, rules: Rules): Cut {
  const { length, at } = placeOfCut(messages, question, rules);
  const kept = messages.slice(0, length);
  const lasting = messages.slice(length).filter((each) => each.role === 'user' && each.lasts);
  const notices = lasting.slice(-MAX_NOTICES).map(({ content }) => content);
  const facts = factsField(lastingFacts(messages, length));
  return { kept: { length, bytes: sizeOf(kept), digest: digestOfMessages(kept) }, at, notices, ...facts };
}

/** The side effects of the dropped turns stand, and the notices of them quote what the model wrote there. */
function lastingFacts(messages: Message[], length: number): Facts {
  const sources = sourcesIn(messages);
  const dropped = messages.slice(length).map((each) => withMark(each, sources));
  const trust = new Trust();
  trust.source = markIn(messages.slice(0, length));
  if (markIn(messages) !== undefined) trust.read(dropped, MAX_CHARS_IN_WORKFLOW);
  return {
    untrusted: markIn(dropped),
    found: latestFound(dropped),
    planted: plantedWithin(trust.planted, MAX_PLANTED),
  };
}

function placeOfCut(messages: Message[], { replaced, ids }: CutQuestion, { words }: Rules) {
  const firstDropped = messages.findIndex((each) => ids.some((id) => id === idOf(each)));
  const end = firstDropped < 0 ? messages.length : firstDropped;
  const index = messages.some((each) => idOf(each) === replaced.id) ? end : findByText(messages, end, replaced.text);
  // A summary stands for all that came before it, and follows the few messages that were kept of that.
  const afterSummary = messages.findLastIndex((each) => isNotice(each) && each.content.startsWith(words.summary)) + 1;
  if (index < afterSummary) return { length: Math.max(index < 0 ? end : 0, afterSummary), at: 'summary' } as const;
  if (messages[index]!.role !== 'tool') return { length: index, at: 'message' } as const;
  const reply = messages.findLastIndex(({ role }, each) => each < index && role === 'assistant');
  return { length: reply, at: 'answer' } as const;
}

/** An answer to a question has no id, and nor has the input of a start that was given none. */
function findByText(messages: Message[], end: number, text: string): number {
  const index = messages.findLastIndex(
    (each, at) => at < end && (idOf(each) !== undefined || (each.role !== 'assistant' && each.content === text)),
  );
  return index >= 0 && idOf(messages[index]!) === undefined ? index : -1;
}
