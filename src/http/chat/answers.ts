/** Takes the user's answer to a card. Of the page's message, only the card's id, yes or no, and a reason are used. */
import { z } from 'zod';
import { type AgentRun, type Approval, type Decision, DecisionError } from '../../client';
import { canonical, isObject } from '../../text';
import type { ClosedItems } from '../closed-items';
import { HttpError, notFound } from '../errors';
import { parse } from '../input';
import type { Chat } from './chat';
import { isCardOfRun } from './confirmations';

/** The run of a card that can still be answered is open, so it is among the chat's latest. */
const MAX_RUNS = 20;

const assistantMessage = z.object({ role: z.literal('assistant'), parts: z.array(z.unknown()) });

const answeredPart = z.object({
  input: z.unknown(),
  approval: z.object({ id: z.string(), approved: z.boolean(), reason: z.string().max(2_000).optional() }),
});

type Answer = z.output<typeof answeredPart>;

/** An earlier card of the message can still be in this state, while its call waits for staff. So the last one counts. */
export function answerIn(message: unknown): Answer | undefined {
  const { parts = [] } = assistantMessage.safeParse(message).data ?? {};
  const part = parts.findLast((each) => isObject(each) && each.state === 'approval-responded');
  return part === undefined ? undefined : parse('answer', answeredPart, part);
}

/** Gives the turn that the card is in. */
export async function takeAnswer(
  chat: Chat,
  answer: Answer,
  closed: ClosedItems,
): Promise<{ run: AgentRun; turn: string }> {
  const { id, approved, reason } = answer.approval;
  const { run, turn, approval } = await findCard(chat, id);
  if (approved && canonical(answer.input ?? null) !== canonical(approval.args))
    throw new HttpError(
      'invalid_request',
      'These are not the arguments of the call. A user can confirm it, but not edit it.',
    );

  const decision: Decision = { type: approved ? 'approve' : 'reject', by: chat.access.user.id, reason };
  try {
    const status = await chat.client.get(approval.runId).decide(approval.id, decision);
    if (status === 'applied') closed.add({ ...approval, since: approval.requestedAt });
  } catch (error) {
    if (!(error instanceof DecisionError)) throw error;
    // Its message can name a sub-agent, or quote an error of the agent's code. The run's events have it.
    if (error.code === 'unauthorized') throw new HttpError('forbidden', 'The agent does not accept your answer.');
    // If the card has closed, as after an answer from another tab, the stream shows what became of the call.
    if (error.code !== 'not_pending') throw error;
  }
  return { run, turn };
}

/** Only an approval that asks the user has a card, and only this chat's runs are searched. */
async function findCard(chat: Chat, id: string): Promise<{ run: AgentRun; turn: string; approval: Approval }> {
  const summary = (await chat.runs({ limit: MAX_RUNS })).find((each) => isCardOfRun(id, each.id));
  if (!summary) throw notFound('approval');
  const run = chat.client.get(summary.id);
  let turn = run.id;
  for await (const update of chat.updates(run, { follow: false })) {
    if (update.type === 'turn') turn = update.id;
    if (update.type === 'part' && update.asks?.card === id) return { run, turn, approval: update.asks.approval };
  }
  throw notFound('approval');
}
