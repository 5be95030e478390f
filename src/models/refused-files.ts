/** Finds the files for which an API refuses a request, and keeps them out of later requests. */
import { ModelError } from '../agent/errors';
import type { ModelMessage, ModelReply } from '../agent/model';
import { filesIn, leavingOut } from '../files/messages';
import type { FileRef } from '../protocol';
import { hash } from '../text';
import { RequestTooLarge } from './failures';

/** llama.cpp says this with a 500, and OpenRouter with a 404. */
const NO_VISION = /image input is not supported|no endpoints found that support (image|file)/i;
const NAMES_IMAGES = /\bimage/i;
const NAMES_PDFS = /\b(pdf|document)/i;
/** Claude says "many-image requests" and "a maximum of 100 PDF pages", and Bedrock "more than 5 documents". */
const TOO_MANY = /too m(any|uch)|many-image|(more than|at most|maximum of|up to) \d|number of/i;

const idOf = ({ blob, data = '' }: FileRef): string => hash(blob ?? data);

const mayBeAboutFiles = (error: unknown): error is ModelError =>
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
  const known = refusedFiles(author, given);
  const messages = leavingOut(given, known, 'refused');
  const sendWithout = async (suspects: FileRef[]): Promise<ModelReply> => {
    const reply = await send(leavingOut(messages, suspects, 'refused'));
    if (known.length + suspects.length === 0) return reply;
    // Even with no new refusal, the reply names its author, which tells whose earlier refusals applied to it.
    const native = { author, data: null, ...reply.native };
    return { ...reply, native: suspects.length > 0 ? { ...native, refusedFiles: suspects.map(idOf) } : native };
  };
  try {
    return await sendWithout([]);
  } catch (refusal) {
    if (!mayBeAboutFiles(refusal) || filesIn(messages).length === 0) throw refusal;
    for (const suspects of suspectsIn(messages, refusal)) {
      try {
        return await sendWithout(suspects);
      } catch (error) {
        if (!mayBeAboutFiles(error)) throw error;
      }
    }
    throw refusal;
  }
}

/**
 * The files that the replies of `author` record as refused. A record stands for one copy of a file, the oldest before
 * that reply: the same file may be taken when it is attached again.
 */
export function refusedFiles(author: string, messages: readonly ModelMessage[]): FileRef[] {
  const refusedBy = (message: ModelMessage) =>
    (message.role === 'assistant' && message.native?.author === author && message.native.refusedFiles) || [];
  if (messages.flatMap(refusedBy).length === 0) return [];
  const sent: { id: string; file: FileRef }[] = [];
  return messages.flatMap((message) => {
    sent.push(...filesIn([message]).map((file) => ({ id: idOf(file), file })));
    return refusedBy(message).flatMap((id) => {
      const index = sent.findIndex((each) => each.id === id);
      return index < 0 ? [] : sent.splice(index, 1).map(({ file }) => file);
    });
  });
}

/** The sets of files to leave out, in the order to try them. The first set that the API accepts is lost to the model. */
function suspectsIn(messages: ModelMessage[], refusal: ModelError): FileRef[][] {
  const all = filesIn(messages);
  const unread = filesIn(messages.slice(messages.findLastIndex(({ role }) => role === 'assistant') + 1));
  const [namesImages, namesPdfs] = [NAMES_IMAGES.test(refusal.message), NAMES_PDFS.test(refusal.message)];
  const isTooLarge = refusal instanceof RequestTooLarge;
  const namesFiles = isTooLarge || namesImages || namesPdfs;
  const isPastLimit = isTooLarge || (namesFiles && TOO_MANY.test(refusal.message));

  // A limit on PDFs costs no image, and the other way round.
  const counted = all.filter(({ kind }) => namesImages === namesPdfs || (kind === 'pdf') === namesPdfs);
  const read = counted.filter((file) => !unread.includes(file)).length;
  // Half of the earlier files go at once, since each change to earlier messages costs the provider's prompt cache.
  const counts = [Math.ceil(read / 2), read];
  // A new file goes before a newer one only for a limit. Otherwise it is as likely that the newer one is damaged.
  if (isPastLimit) for (let more = 1; read + more < counted.length; more *= 2) counts.push(read + more);
  const oldest = counts.map((count) => counted.slice(0, count));

  // Many servers that take images take no PDF.
  const sets = [...oldest, unread.filter(({ kind }) => kind === 'pdf'), unread, all].filter((set) => set.length > 0);
  const places = sets.map((set) => set.map((file) => all.indexOf(file)).join());
  const distinct = sets.filter((_, index) => places.indexOf(places[index]!) === index);
  // A refusal that names no file may be a passing fault of the server. The files are blamed only if it comes again.
  return namesFiles ? distinct : [[], ...distinct];
}
