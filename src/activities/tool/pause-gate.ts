import type { HeldAnswer, Pauses, ToolCall } from '../../protocol';

const NO_ANSWER = 'It had no answer within the timeout of the tool.';

/** Keeps one attempt of a call from beginning while a pause covers it. Reads and undos always pass. */
export class PauseGate {
  /** Why the call may not begin. It is also set while a check is under way, since the attempt can time out then. */
  held?: HeldAnswer;

  constructor(
    private readonly pauses: Pauses,
    private readonly call: ToolCall,
    private readonly scheduledAt?: number,
  ) {}

  async isOpen(): Promise<boolean> {
    const { tool, agent, callers = [], callersTools, labels, heldAt, effect, undo } = this.call;
    if (effect === 'read' || undo) return true;
    const since = heldAt ?? this.scheduledAt;
    this.held = { type: 'cannot_tell', cause: NO_ANSWER, heldAt: since };
    const call = { tool, agents: [...callers, agent], callersTools, labels };
    const answer = await this.pauses.check(call, heldAt, this.scheduledAt);
    if (answer.type === 'free') this.held = undefined;
    else this.held = answer.type === 'paused' ? answer : { heldAt: since, ...answer };
    return !this.held;
  }
}
