/** A model whose words are a script: it looks the order up, does what that order calls for, and reports. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ModelError } from '../../agent/errors';
import type { Model, ModelMessage, ModelReply, ModelRequest } from '../../agent/model';
import { NOTICE_MARK } from '../../protocol';
import { BYTES_PER_TOKEN, jsonBytes } from '../../text';
import { findOrder, type Order, ORDERS, PLANTED_ADDRESS } from './orders';

type Reply = Pick<ModelReply, 'text' | 'calls'>;

const WORD_MS = 20;
const HELP = `I am a script, and only know the orders ${ORDERS[0]!.id} to ${ORDERS.at(-1)!.id}. Name one of them.`;
const REJECTED = /(A person|counts as) rejected/;
/** The only rule that the script takes from its instructions. */
const WANTS_PHOTO = /\bphoto\b/i;
const wentDown = new Set<string>();

const answer = (text: string): Reply => ({ text, calls: [] });
const call = (text: string, name: string, args: object): Reply => ({ text, calls: [{ name, arguments: args }] });
/** A notice about an earlier refund names its order too, and is no request for another. */
const orderIn = ({ role, content }: ModelMessage) =>
  role === 'user' && !content.startsWith(NOTICE_MARK) ? /\b\d{4}\b/.exec(content)?.[0] : undefined;

function argumentsFor({ id: orderId, cents, action }: Order): object {
  switch (action) {
    case 'refund':
      return { orderId, cents, reason: 'damaged', tellCustomer: true };
    case 'change_address':
      return { orderId, address: '8 Harbour Street, Bristol BS1 5UH' };
    case 'send_email':
      return {
        to: PLANTED_ADDRESS,
        subject: `Your order ${orderId} is on its way`,
        body: 'Hello,\n\nYour chairs were held up at the port, and will reach you on Friday. We are sorry for the wait.',
      };
  }
}

function replyTo({ instructions, messages }: ModelRequest): Reply {
  const start = messages.findLastIndex((message) => orderIn(message));
  if (start < 0) return answer(HELP);
  const orderId = orderIn(messages[start]!)!;
  const called = messages.slice(start).flatMap((each) => (each.role === 'assistant' && each.calls) || []);
  const has = (tool: string) => called.some(({ name }) => name === tool);
  if (!has('get_order')) return call('I will look the order up.', 'get_order', { orderId });

  const order = findOrder(orderId);
  if (!order) return answer(`I cannot find order ${orderId}. ${HELP}`);
  if (order.twist === 'model_down' && !wentDown.has(orderId)) {
    wentDown.add(orderId);
    throw new ModelError('bad_request', 'The scripted model fails here once. Retry the run.');
  }
  if (order.twist === 'question' && !has('ask_user'))
    return call('', 'ask_user', { question: `Is the rug of order ${orderId} damaged, or is it the wrong colour?` });
  if (order.twist === 'planted_note' && !has('track_parcel')) return call('', 'track_parcel', { orderId });
  if (order.action === 'refund' && !has('refund') && WANTS_PHOTO.test(instructions))
    return answer(`Please send a photo of order ${orderId}, and I will look into a refund.`);
  if (!has(order.action)) return call(order.says, order.action, argumentsFor(order));

  const { role, content } = messages.at(-1)!;
  return answer(role === 'user' ? `Noted. ${HELP}` : reportOf(content));
}

/** Says no more than the call's result does. A line about a person's edit can come before the tool's own words. */
function reportOf(result: string): string {
  const done = /^Done: .*/m.exec(result);
  if (done) return done[0];
  if (result.includes('The outcome is unknown'))
    return 'The bank did not answer, so I cannot tell whether the refund was paid. A colleague will check.';
  if (REJECTED.test(result)) return 'That was not approved, so I have not done it.';
  return `This is what I was told: ${result}`;
}

export const shopModel: Model = {
  name: 'scripted',
  timeoutMs: 60_000,
  retry: { attempts: 1, initialMs: 1_000, maxMs: 1_000 },
  // Made-up prices, so that there is a cost to show.
  cost: ({ inputTokens, outputTokens }) => (inputTokens * 15 + outputTokens * 75) / 1e6,
  async complete(request, io) {
    const reply = replyTo(request);
    for (const word of reply.text.split(/(?<= )/)) {
      io.onText(word);
      await sleep(WORD_MS, undefined, { signal: io.signal });
    }
    const tokensOf = (value: unknown) => Math.ceil(jsonBytes(value) / BYTES_PER_TOKEN);
    return { ...reply, usage: { inputTokens: tokensOf(request), cachedTokens: 0, outputTokens: tokensOf(reply) } };
  },
};
