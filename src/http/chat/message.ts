/** What is taken from a request of `useChat`: its newest message. The thread has the rest, and a page could forge it. */
import { z } from 'zod';
import { base64 } from '../files';
import { parse } from '../input';
import { chatId } from '../user';

export const chatBody = z.object({
  id: chatId,
  messages: z.array(z.unknown()).min(1).describe('Only the last is read.'),
  trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
  messageId: z.string().optional().describe('The message that is edited.'),
});

/** The server fetches no address that a user gives. */
const dataUrl = z
  .string()
  .regex(/^data:[^,]{0,300};base64,/, 'expected a data URL in base64')
  .transform((url) => url.slice(url.indexOf(',') + 1))
  .pipe(base64);

const userMessage = z.object({
  id: z.string().min(1),
  role: z.literal('user', 'the newest message has to be from the user'),
  parts: z
    .array(
      z.discriminatedUnion('type', [
        z.object({ type: z.literal('text'), text: z.string() }),
        z.object({ type: z.literal('file'), filename: z.string().optional(), mediaType: z.string(), url: dataUrl }),
      ]),
    )
    .refine((parts) => parts.some((part) => part.type === 'file' || part.text.trim()), 'expected some text or a file'),
});

export type NewestMessage = ReturnType<typeof newestMessage>;

export function newestMessage({ messages }: z.output<typeof chatBody>) {
  const { id, parts } = parse('message', userMessage, messages.at(-1));
  const files = parts
    .filter((part) => part.type === 'file')
    .map(({ filename, mediaType, url }) => ({ name: filename || 'file', mediaType, data: url }));
  const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
  return { id, files, text: text.trim() ? text : files.map(({ name }) => name).join(', ') };
}
