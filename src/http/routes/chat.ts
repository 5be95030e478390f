/** The routes that `useChat` calls. A reader who leaves only ends their stream. */
import { z } from 'zod';
import { answerIn, takeAnswer } from '../chat/answers';
import { Chat } from '../chat/chat';
import { streamOfTurn } from '../chat/chunks';
import { historyPage, historyQuery } from '../chat/history';
import { chatBody, newestMessage } from '../chat/message';
import { takeMessage } from '../chat/send';
import { parse, requireOwnOriginOrJson } from '../input';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import { chatId } from '../user';

/** Each message steers the open run, so only runs that were started at the same moment queue behind it. */
const MAX_OPEN_RUNS = 20;
/**
 * A page reads the history and then resumes, and would miss a reply that ends in between. If it has that reply already,
 * `useChat` replaces it.
 */
const RESUMABLE_AFTER_END_MS = 30_000;

const subject = ({ access, params }: Pick<Call<'/:agent'>, 'access' | 'params'>) => access.agent(params.agent);
const chatOf = ({ client, access, params }: Call<'/:agent/:chat'>) =>
  new Chat(client, access, params.agent, parse('chat id', chatId, params.chat));

const send = route({
  method: 'post',
  path: '/agents/:agent/chat',
  summary: "Send a chat's newest message, and stream the reply as the AI SDK's UI message stream",
  action: 'chat',
  body: chatBody,
  uploads: true,
  ifTooLarge: 'Only the newest message is read. `HoldfastChatTransport` from holdfast/chat sends no other.',
  response: 'stream',
  subject,
  async handle({ client, access, closed, params: { agent }, body, key }) {
    const chat = new Chat(client, access, agent, body.id);
    const answer = answerIn(body.messages.at(-1));
    if (answer) {
      const { run, turn } = await takeAnswer(chat, answer, closed);
      return streamOfTurn(chat, run, turn, answer.approval.id);
    }
    const intent = body.trigger === 'regenerate-message' ? 'regenerate' : body.messageId ? 'edit' : 'send';
    const { id, run } = await takeMessage(chat, { ...newestMessage(body), intent, key });
    return streamOfTurn(chat, run, id);
  },
});

const resume = route({
  method: 'get',
  path: '/agents/:agent/chat/:chat/stream',
  summary: 'Stream the reply that is under way or has just ended, from its start',
  action: 'chat',
  response: 'stream',
  subject,
  async handle(call) {
    const chat = chatOf(call);
    const [latest] = await chat.runs({ limit: 1 });
    const isLongOver = latest?.endedAt && Date.now() - latest.endedAt.getTime() > RESUMABLE_AFTER_END_MS;
    if (!latest || isLongOver) return new Response(null, { status: 204 });
    const run = call.client.get(latest.id);
    let turn = run.id;
    for await (const update of chat.updates(run, { follow: false })) if (update.type === 'turn') turn = update.id;
    return streamOfTurn(chat, run, turn);
  },
});

const history = route({
  method: 'get',
  path: '/agents/:agent/chat/:chat',
  summary: "A page of a chat's messages, the newest page first, without the reply that is under way",
  action: 'chat',
  query: historyQuery,
  response: z.object({
    messages: z.array(
      z.object({ id: z.string(), role: z.enum(['user', 'assistant']), parts: z.array(z.object({ type: z.string() })) }),
    ),
    next: z.string().optional().describe('Present if the chat has older messages.'),
  }),
  subject,
  handle: (call) => historyPage(chatOf(call), call.query),
});

const stop = route({
  method: 'post',
  path: '/agents/:agent/chat/:chat/stop',
  summary: "Cancel a chat's open run, with no undo",
  action: 'chat',
  response: schemas.status('accepted'),
  subject,
  async handle(call) {
    requireOwnOriginOrJson(call.request);
    const open = await chatOf(call).runs({ limit: MAX_OPEN_RUNS, open: true });
    // The run that has the turn is cancelled last, so that none behind it begins.
    for (const { id } of open.reverse()) await call.client.get(id).cancel({ id: call.key });
    return { status: 'accepted' as const };
  },
});

export const chatRoutes = [send, resume, history, stop];
