/**
 * Puts the approvals that ask the user into what a chat shows, as cards.
 *
 * `useChat` sends an answer only when every call in the message's last step has an answer or a result, and it adds the
 * stream that follows to that message. So a card has a step of its own, and all that follows it is held back until it
 * has closed. A page that answers a card then has exactly the updates up to that card.
 */
import type { Approval, RunEvent, ToolEvent } from '../../client';
import type { ToolPart, Update } from './turns';

interface Card {
  /** A page finds a card by this. It names the chat's run first, and differs for each card of one approval. */
  id: string;
  approval: Approval;
  isOpen: boolean;
  /** Absent if it has closed with no answer. */
  approved?: boolean;
}

const STEP: Update = { type: 'part', part: { type: 'step-start' } };
const ASKED_AGAIN = 'This was changed, and has to be confirmed again.';

const callIdOf = (runId: string, callId: string): string => `${runId}/${callId}`;
const toolPartOf = (update: Update): ToolPart | undefined =>
  update.type === 'part' && 'toolCallId' in update.part ? update.part : undefined;

export const isCardOfRun = (cardId: string, runId: string): boolean => cardId.startsWith(`${runId}/`);

export class Confirmations {
  private count = 0;
  /** The latest card of each call that has no result yet. */
  private readonly cards = new Map<string, Card>();
  private readonly held: (Update | Card)[] = [];
  private showing?: Card;
  private step = 0;
  /** The calls in this turn's message that have no result yet. */
  private readonly shown = new Map<string, { part: ToolPart; step: number }>();

  constructor(
    private readonly runId: string,
    private readonly resultOf: (event: ToolEvent) => Promise<Update[]>,
  ) {}

  /** `updates` are what the chat would show of `event` if there were no cards. */
  async read(event: RunEvent, updates: Update[]): Promise<Update[]> {
    // A new message withdraws the approvals before it.
    if (updates.some(({ type }) => type === 'turn' || type === 'ending')) this.closeAll();
    this.held.push(...(await this.withCards(event, updates)));
    return [...this.release()];
  }

  private async withCards(event: RunEvent, updates: Update[]): Promise<(Update | Card)[]> {
    switch (event.type) {
      case 'model': {
        // These calls first show as their cards.
        const toConfirm = event.calls.filter(({ from }) => from).map(({ id }) => callIdOf(event.runId, id));
        return updates.filter((update) => !toConfirm.includes(toolPartOf(update)?.toolCallId ?? ''));
      }
      case 'approval':
        return event.approval.from === 'user' ? [...updates, this.open(event.approval)] : updates;
      case 'decision': {
        const card = this.cards.get(callIdOf(event.runId, event.callId));
        if (card?.approval.id !== event.approvalId) return updates;
        const { type } = event.decision;
        card.isOpen = false;
        if (type === 'approve' || type === 'reject') card.approved = type === 'approve';
        return updates;
      }
      case 'tool':
        return event.undo ? updates : this.finished(event, updates);
      default:
        return updates;
    }
  }

  private open(approval: Approval): Card {
    const card = { id: `${this.runId}/${approval.id}/${++this.count}`, approval, isOpen: true };
    this.cards.set(callIdOf(approval.runId, approval.callId), card);
    return card;
  }

  private closeAll(): void {
    for (const card of this.cards.values()) card.isOpen = false;
  }

  /** Of a sub-agent's calls, only those with a card are shown. */
  private async finished(event: ToolEvent, updates: Update[]): Promise<Update[]> {
    const toolCallId = callIdOf(event.runId, event.callId);
    const card = this.cards.get(toolCallId);
    if (!card) return updates;
    this.cards.delete(toolCallId);
    card.isOpen = false;
    const { id, approved } = card;
    const call = { ...partOf(card), ...(approved !== undefined && { approval: { id, approved } }) };
    if (approved === false) return [{ type: 'part', part: { ...call, state: 'output-denied' } }];
    return (await this.resultOf(event)).map((update) => {
      const result = toolPartOf(update);
      return result ? { type: 'part', part: { ...result, ...call, state: result.state } } : update;
    });
  }

  private *release(): Generator<Update> {
    while (!this.showing?.isOpen) {
      // An answered card that stayed in the last step would have `useChat` send its answer again.
      if (this.showing) yield this.show(STEP);
      this.showing = undefined;
      const next = this.held.shift();
      if (!next) return;
      if ('type' in next) yield this.show(next);
      else yield* this.showCard(next);
    }
  }

  private *showCard(card: Card): Generator<Update> {
    const part = partOf(card);
    // Staff have edited the call since it was shown.
    const earlier = this.shown.get(part.toolCallId)?.part;
    if (earlier) yield this.show({ type: 'part', part: { ...earlier, state: 'output-error', errorText: ASKED_AGAIN } });
    yield this.show(STEP);
    yield this.show({ type: 'part', part });
    yield {
      type: 'part',
      part: { ...part, state: 'approval-requested', approval: { id: card.id } },
      asks: { card: card.id, approval: card.approval },
    };
    this.showing = card;
  }

  private show(update: Update): Update {
    if (update.type === 'turn') this.shown.clear();
    if (update.type !== 'part') return update;
    if (update.part.type === 'step-start') this.step++;
    const part = toolPartOf(update);
    if (!part) return update;
    const { step = this.step } = this.shown.get(part.toolCallId) ?? {};
    if (part.state === 'input-available') this.shown.set(part.toolCallId, { part, step });
    else this.shown.delete(part.toolCallId);
    return step === this.step ? update : { ...update, isInEarlierStep: true };
  }
}

/** The user has to see what they confirm, whatever `see_tool` says. */
const partOf = ({ approval: { runId, callId, tool, args } }: Card): ToolPart => ({
  type: `tool-${tool}`,
  toolCallId: callIdOf(runId, callId),
  state: 'input-available',
  input: args,
  providerExecuted: true,
});
