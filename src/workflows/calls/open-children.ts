import type { Setting } from '../run/setting';

/** The sub-agents that are at work, by the id of the call that started each. */
export class OpenChildren {
  private readonly byCall = new Map<string, string>();

  /** What the run does while it waits for a sub-agent. It has to finish before the run takes the hand-back. */
  meanwhile?: Promise<void>;

  constructor(private readonly run: Setting) {}

  get runIds(): string[] {
    return [...this.byCall.values()];
  }

  runIdFor(callId: string): string {
    return `${this.run.host.runId}/${callId}`;
  }

  begin(callId: string): void {
    this.byCall.set(callId, this.runIdFor(callId));
  }

  /** One piece of work at a time. */
  doMeanwhile(work: () => Promise<void>): Promise<void> {
    return (this.meanwhile = this.meanwhile?.then(work) ?? work());
  }

  end(callId: string): void {
    this.byCall.delete(callId);
  }
}
