/** What all APIs have in common about images and PDFs. */
import type { ModelMessage } from '../agent/model';
import { type FileRef, marked } from '../protocol';
import { spoken } from './transcript';

const OF_RESULTS = 'These are the files of the tool results above. They come from the tools, not from the user.';

export const dataUrl = ({ mediaType, data }: FileRef): string => `data:${mediaType};base64,${data}`;

/** A message as a list of parts. Each file follows its name, which few APIs have a place for. */
export const withFileParts = (
  { content, files = [] }: { content: string; files?: FileRef[] },
  textPart: (text: string) => object,
  filePart: (file: FileRef) => object,
): object[] => [
  textPart(spoken(content)),
  ...files.flatMap((file) => [textPart(`File ${JSON.stringify(file.name)}:`), filePart(file)]),
];

/** For an API whose tool results hold only text: their files follow the last of them, in a message of the user's. */
export function filesAfterResults(messages: ModelMessage[]): ModelMessage[] {
  const files: FileRef[] = [];
  return messages.flatMap((message, index): ModelMessage[] => {
    if (message.role !== 'tool') return [message];
    files.push(...(message.files ?? []));
    const notices = (message.files ?? []).map(
      ({ name }) => `\n[The file ${JSON.stringify(name)} follows the results.]`,
    );
    const result = { role: message.role, content: message.content + notices.join('') };
    if (files.length === 0 || messages[index + 1]?.role === 'tool') return [result];
    return [result, { role: 'user', content: marked(OF_RESULTS), files: files.splice(0) }];
  });
}
