import type { HeldAnswer, Pauses, ToolCall } from '../../protocol';

const NO_ANSWER: HeldAnswer = { type: 'cannot_tell', cause: 'It had no answer within the timeout of the tool.' };

/** Keeps one attempt of a call from beginning while a pause covers it. Reads and undos always pass. */
export class PauseGate {
  /** Why the call may not begin. It is also set while a check is under way, since the attempt can time out then. */
  held?: HeldAnswer;

  constructor(
    private readonly pauses: Pauses,
    private readonly call: ToolCall,
  ) {}

  async isOpen(): Promise<boolean> {
    const { tool, agent, callers = [], callersTools, labels, heldAt, effect, undo } = this.call;
    if (effect === 'read' || undo) return true;
    this.held = NO_ANSWER;
    const answer = await this.pauses.check({ tool, agents: [...callers, agent], callersTools, labels }, heldAt);
    this.held = answer.type === 'free' ? undefined : answer;
    return !this.held;
  }
}
