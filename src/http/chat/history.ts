/** A chat's earlier messages, as `useChat` takes them after a reload. */
import pLimit from 'p-limit';
import { z } from 'zod';
import type { RunSummary } from '../../client';
import { ignoreMissing } from '../errors';
import type { Chat } from './chat';
import { type ChatMetadata, replyId } from './chunks';
import type { Part } from './turns';

interface Message<Shown = Part> {
  id: string;
  role: 'user' | 'assistant';
  parts: Shown[];
  metadata?: ChatMetadata;
}

const PAGE_RUNS = 10;
const MAX_RUNS = 50;
/** Of a page's newest files together. Older ones are left out. */
const MAX_FILE_BYTES = 10_000_000;
const PARALLEL_READS = 8;

export const historyQuery = z.object({
  limit: z.coerce.number().int().min(1).max(MAX_RUNS).default(PAGE_RUNS).describe('How many runs the page shows.'),
  after: z.string().min(1).max(255).optional().describe('The `next` of the page before.'),
});

/** The messages of the latest runs, or of those before an earlier page, oldest first. */
export async function historyPage(chat: Chat, { limit, after }: z.output<typeof historyQuery>) {
  // One more run says whether there is another page.
  const found = await chat.runs({ limit: limit + 1, before: after });
  const runs = found.slice(-limit);
  const inTurn = pLimit(PARALLEL_READS);
  const ofRuns = await Promise.all(runs.map((run) => inTurn(() => messagesOf(chat, run).catch(ignoreMissing))));
  const messages = ofRuns.flatMap((each) => each ?? []);
  // The stream gives the reply that is under way, from its start. One that ends in a card can be answered as it is.
  const last = messages.at(-1)?.parts.at(-1);
  const endsInCard = last && 'state' in last && last.state === 'approval-requested';
  if (after === undefined && runs.at(-1)?.endedAt === undefined && !endsInCard) messages.pop();
  return { messages: await withFileData(chat, messages), next: found.length > limit ? runs[0]!.id : undefined };
}

function withFileData(chat: Chat, messages: Message[]): Promise<Message<{ type: string }>[]> {
  const limit = pLimit(PARALLEL_READS);
  let room = MAX_FILE_BYTES;
  const all = messages.flatMap(({ parts }) => parts).reverse();
  const kept = new Set(all.filter((part) => part.type !== 'file' || (room -= part.file.size) >= 0));
  const shown = (part: Part) => (part.type === 'file' ? limit(() => chat.filePart(part.file)) : Promise.resolve(part));
  return Promise.all(
    messages.map(async ({ parts, ...message }) => ({
      ...message,
      parts: await Promise.all(parts.filter((part) => kept.has(part)).map(shown)),
    })),
  );
}

async function messagesOf(chat: Chat, { id: runId }: RunSummary): Promise<Message[]> {
  const messages: Message[] = [];
  for await (const update of chat.updates(chat.client.get(runId), { follow: false })) {
    const reply = messages.at(-1)!;
    if (update.type === 'turn') {
      messages.push(
        { id: update.id, role: 'user', parts: [{ type: 'text', text: update.text, state: 'done' }] },
        { id: replyId(update.id), role: 'assistant', parts: [], metadata: { runId } },
      );
    } else if (update.type === 'uploads') {
      const files = update.files.map((file) => ({ type: 'file' as const, file }));
      messages.findLast(({ id }) => id === update.id)!.parts.unshift(...files);
    } else if (update.type === 'forwarded' && messages.at(-2)?.id === update.id) {
      // The next run shows the turn. What this run did after the message came belongs to the reply before it.
      messages.splice(-2);
      messages.at(-1)?.parts.push(...reply.parts);
    } else if (update.type === 'part') {
      if (!replaceCall(messages, update.part)) reply.parts.push(update.part);
    } else if (update.type === 'ending') reply.metadata = { runId, status: update.ending?.status };
  }
  return messages;
}

function replaceCall(messages: Message[], part: Part): boolean {
  if (!('toolCallId' in part) || part.state === 'input-available') return false;
  for (const { parts } of messages.toReversed()) {
    const index = parts.findLastIndex((each) => 'toolCallId' in each && each.toolCallId === part.toolCallId);
    if (index < 0) continue;
    parts[index] = part;
    return true;
  }
  return false;
}
