/** A user's own threads. */
import { z } from 'zod';
import { parse } from '../input';
import { threadName } from '../listing';
import { type Call, route } from '../route';

const threadOf = ({ access, params }: Call<'/:thread'>) => access.thread(parse('thread', threadName, params.thread));

const messages = route({
  method: 'get',
  path: '/threads/:thread',
  summary: "The conversation of one of the user's threads, as the model has it",
  action: 'inspect',
  response: z.object({
    messages: z.array(
      z.object({
        role: z.enum(['user', 'assistant', 'tool']),
        content: z.string(),
        calls: z.array(z.object({ name: z.string(), args: z.looseObject({}) })).optional(),
        failed: z.literal(true).optional(),
        notice: z.literal(true).optional(),
        leftOut: z.array(z.string()).optional(),
        files: z.array(z.object({ name: z.string(), mediaType: z.string() })).optional(),
      }),
    ),
  }),
  handle: async (call) => ({ messages: await call.client.thread(threadOf(call)).messages() }),
});

const forget = route({
  method: 'delete',
  path: '/threads/:thread',
  summary: "Forget one of the user's threads, with its runs and their files",
  // Not `chat`: a thread also holds its spending and its unknown outcomes.
  action: 'forget',
  response: z.object({ deleted: z.boolean() }),
  async handle(call) {
    const deleted = await call.client.deleteThread(threadOf(call), { runs: true, keepIds: true });
    call.recent.dropListings();
    return { deleted };
  },
});

export const threadRoutes = [messages, forget];
