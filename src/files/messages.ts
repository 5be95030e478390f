/** Changes to the files of a request's messages. */
import { type FileRef, filesField, type LeftOutFiles, leftOutNotice, marked, type ModelMessage } from '../protocol';

export const filesIn = (messages: readonly ModelMessage[]): FileRef[] =>
  messages.flatMap((message) => (message.role === 'assistant' ? [] : (message.files ?? [])));

/** Each file stays as `change` returns it, or gives way to text at the end of its message. */
export const mapFiles = (
  messages: readonly ModelMessage[],
  change: (file: FileRef) => FileRef | string,
): ModelMessage[] =>
  messages.map((message) => {
    if (message.role === 'assistant' || !message.files) return message;
    const changed = message.files.map(change);
    const texts = changed.filter((each) => typeof each === 'string');
    const files = changed.filter((each) => typeof each !== 'string');
    return { role: message.role, content: [message.content, ...texts].join('\n\n'), ...filesField(files) };
  });

type Reason = keyof LeftOutFiles;

const REASONS: Record<Reason, string> = {
  type: 'you cannot be sent a file of this type',
  room: 'later files took its place in the request',
  refused: "the model's API refused the request that had it",
};

/** A notice takes the place of each of `files`. */
export const leavingOut = (messages: readonly ModelMessage[], files: FileRef[], reason: Reason): ModelMessage[] =>
  mapFiles(messages, (file) => (files.includes(file) ? marked(leftOutNotice(file, REASONS[reason])) : file));

/** Says where the files are, by ranges, so that the record of a step does not grow with its conversation. */
export function recordLeftOut(messages: ModelMessage[], leftOut: Record<Reason, FileRef[]>): LeftOutFiles | undefined {
  const record: LeftOutFiles = {};
  for (const [index, file] of filesIn(messages).entries()) {
    const reason = (Object.keys(REASONS) as Reason[]).find((each) => leftOut[each].includes(file));
    if (!reason) continue;
    const ranges = (record[reason] ??= []);
    const last = ranges.at(-1);
    if (last?.[1] === index) last[1]++;
    else ranges.push([index, index + 1]);
  }
  return Object.keys(record).length > 0 ? record : undefined;
}

/** The messages with the notices that `recordLeftOut` has recorded. */
export function withRecordedNotices(messages: ModelMessage[], record: LeftOutFiles = {}): ModelMessage[] {
  const files = filesIn(messages);
  return (Object.keys(REASONS) as Reason[]).reduce((rest, reason) => {
    const leftOut = (record[reason] ?? []).flatMap(([from, to]) => files.slice(from, to));
    return leavingOut(rest, leftOut, reason);
  }, messages);
}
