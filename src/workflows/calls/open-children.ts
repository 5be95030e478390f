import type { Setting } from '../run/setting';

/** The sub-agents that are at work, by the id of the call that started each. */
export class OpenChildren {
  private readonly byCall = new Map<string, string>();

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

  end(callId: string): void {
    this.byCall.delete(callId);
  }
}
