/** Changes to the files of a request's messages. */
import { type FileRef, filesField, leftOutNotice, marked, type ModelMessage } from '../protocol';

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

export const leavingOut = (messages: readonly ModelMessage[], isLeftOut: (file: FileRef) => boolean, why: string) =>
  mapFiles(messages, (file) => (isLeftOut(file) ? marked(leftOutNotice(file, why)) : file));
