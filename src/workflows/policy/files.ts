/** What files weigh in a conversation, and which of them compaction drops. A notice takes the place of each. */
import { type FileRef, filesField, leftOutNotice, type Message } from '../../protocol';
import { BYTES_PER_TOKEN, jsonBytes } from '../../text';
import type { Rules } from '../rules';

const OLD = 'it was removed to save space. Get it again if you need it';
const TOO_LARGE = 'it is too large to send';

const filesOf = (message: Message): FileRef[] => (message.role === 'assistant' ? [] : (message.files ?? []));
const sum = <Each>(all: Each[], measure: (each: Each) => number) =>
  all.reduce((total, each) => total + measure(each), 0);

/** What a file's tokens add to the JSON of its reference. */
const extraBytes = ({ tokens, data = '' }: FileRef) => Math.max(0, tokens * BYTES_PER_TOKEN - data.length);

/** Gathered origins reach no model, and compaction cannot make them smaller. So they must not fill a small window. */
export const withoutGathered = (message: Message): Message =>
  message.role !== 'assistant' && message.facts?.gathered
    ? { ...message, facts: { ...message.facts, origins: undefined, planted: undefined } }
    : message;

/** The size of a message as JSON, and of the text that has as many tokens as its files. */
export const weightOf = (message: Message): number =>
  jsonBytes(withoutGathered(message)) + sum(filesOf(message), extraBytes);

export const sizeOf = (messages: Message[]): number => sum(messages, weightOf);

/** The part of their weight that is a guess: that of images and PDFs. */
export const guessedBytes = (messages: Message[]): number =>
  sum(messages.flatMap(filesOf), (file) => (file.kind === 'text' ? 0 : extraBytes(file)));

export const hasFiles = (messages: Message[]): boolean => messages.some((message) => filesOf(message).length > 0);

/** What tells one result from another: a new screenshot comes with the same words as the last. */
export const withFileIds = ({ content, files = [] }: { content: string; files?: FileRef[] }): string =>
  [content, ...files.map(({ blob, data }) => blob ?? data)].join('\n');

/** Drops files of the first `length` messages, oldest first, until their `measure` adds up to `excess`. */
function dropOldest(
  messages: Message[],
  length: number,
  excess: number,
  measure: (file: FileRef) => number,
  why: string,
  { marksNotices }: Rules,
): Message[] {
  return messages.map((message, index) => {
    if (index >= length || message.role === 'assistant') return message;
    const { files = [], ...rest } = message;
    const kept: FileRef[] = [];
    const notices: string[] = [];
    for (const file of files) {
      const freed = excess > 0 ? measure(file) : 0;
      excess -= freed;
      if (freed > 0) notices.push(leftOutNotice(file, why));
      else kept.push(file);
    }
    if (notices.length === 0) return message;
    if (marksNotices) return { ...rest, leftOut: [...(rest.leftOut ?? []), ...notices], ...filesField(kept) };
    return { ...rest, content: [rest.content, ...notices].join('\n\n'), ...filesField(kept) };
  });
}

/** What dropping it saves. A file that is no larger than its notice stays. */
const saving = (file: FileRef) =>
  Math.max(0, jsonBytes(file) + extraBytes(file) - jsonBytes(`\n\n${leftOutNotice(file, OLD)}`));

/** Drops files before `recentStart` until the conversation weighs no more than `target`. */
export const withoutOldFiles = (messages: Message[], recentStart: number, target: number, rules: Rules): Message[] =>
  dropOldest(messages, recentStart, sizeOf(messages) - target, saving, OLD, rules);

/**
 * For recent steps that alone weigh more than `capacity`. Their text files are cut. The tokens of an image or a PDF are
 * a guess, so those stay unless the steps weigh more than `certainLimit`.
 */
export function withRecentFilesCut(
  messages: Message[],
  recentStart: number,
  capacity: number,
  certainLimit: number,
  rules: Rules,
): Message[] {
  const recentWeight = (all: Message[]) => sizeOf(all.slice(recentStart));
  if (recentWeight(messages) <= capacity) return messages;
  const texts = messages
    .slice(recentStart)
    .flatMap(filesOf)
    .filter(({ kind }) => kind === 'text');
  const tokens = Math.floor(capacity / 2 / texts.length / BYTES_PER_TOKEN);
  const isLong = (file: FileRef) => file.kind === 'text' && file.tokens > tokens;
  const cut = messages.map((message, index) =>
    index >= recentStart && filesOf(message).some(isLong)
      ? { ...message, files: filesOf(message).map((file) => (isLong(file) ? cutTo(file, tokens) : file)) }
      : message,
  );
  const unlessText = (file: FileRef) => (file.kind === 'text' ? 0 : saving(file));
  return dropOldest(cut, cut.length, recentWeight(cut) - certainLimit, unlessText, TOO_LARGE, rules);
}

/** Four characters of base64 are three bytes. */
function cutTo(file: FileRef, tokens: number): FileRef {
  const data = file.data?.slice(0, Math.ceil((tokens * BYTES_PER_TOKEN) / 3) * 4);
  return { ...file, tokens, ...(data !== undefined && { data }) };
}
