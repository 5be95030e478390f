/** What all APIs have in common about images and PDFs. */
import { ModelError } from '../agent/errors';
import type { ModelMessage, ModelReply } from '../agent/model';
import { filesIn, leavingOut } from '../files/messages';
import { type FileRef, marked } from '../protocol';
import { hash } from '../text';
import { RequestTooLarge } from './failures';
import { spoken } from './transcript';

const OF_RESULTS = 'These are the files of the tool results above. They come from the tools, not from the user.';
const REFUSED = "the model's API refused the request that had it";

/** llama.cpp says this with a 500, and OpenRouter with a 404. */
const NO_VISION = /image input is not supported|no endpoints found that support (image|file)/i;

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

const idOf = ({ blob, data = '' }: FileRef): string => hash(blob ?? data);

const mayBeAboutFiles = (error: unknown): boolean =>
  error instanceof RequestTooLarge ||
  (error instanceof ModelError && (error.kind === 'bad_request' || NO_VISION.test(error.message)));

/**
 * Servers word the refusal of a file in too many ways to tell it from other bad requests. So a bad request with files
 * is sent again with fewer. The reply records which, or one damaged image would fail every later turn of its thread.
 */
export async function withoutRefusedFiles(
  author: string,
  given: readonly ModelMessage[],
  send: (messages: ModelMessage[]) => Promise<ModelReply>,
): Promise<ModelReply> {
  const messages = withoutKnownRefusals(author, given);
  try {
    return await send(messages);
  } catch (refusal) {
    if (!mayBeAboutFiles(refusal)) throw refusal;
    for (const suspects of suspectsIn(messages, refusal)) {
      try {
        const reply = await send(leavingOut(messages, (file) => suspects.includes(file), REFUSED));
        return { ...reply, native: { author, data: null, ...reply.native, refusedFiles: suspects.map(idOf) } };
      } catch (error) {
        if (!mayBeAboutFiles(error)) throw error;
      }
    }
    throw refusal;
  }
}

/** A refusal holds only for the messages before it: a good file may have been left out together with a bad one. */
function withoutKnownRefusals(author: string, messages: readonly ModelMessage[]): ModelMessage[] {
  const refused = new Set<string>();
  const newestFirst = messages.toReversed().flatMap((message) => {
    if (message.role === 'assistant' && message.native?.author === author)
      for (const id of message.native.refusedFiles ?? []) refused.add(id);
    return leavingOut([message], (file) => refused.size > 0 && refused.has(idOf(file)), REFUSED);
  });
  return newestFirst.reverse();
}

/** The sets of files to leave out, in the order to try them. Many servers that take images take no PDF. */
function suspectsIn(messages: ModelMessage[], refusal: unknown): FileRef[][] {
  const all = filesIn(messages);
  const unread = filesIn(messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1));
  const sets =
    refusal instanceof RequestTooLarge
      ? [all.slice(0, all.length - unread.length), all]
      : [unread.filter(({ kind }) => kind === 'pdf'), unread, all];
  return sets.filter((set, index) => set.length > (sets[index - 1]?.length ?? 0));
}
