import type { Setting } from '../run/setting';

/** The sub-agents that are at work, by the id of the call that started each. */
export class OpenChildren {
  private readonly byCall = new Map<string, string>();

  constructor(private readonly run: Setting) {}

  get runIds(): string[] {
    return [...this.byCall.values()];
  }

  /** Returns the sub-agent's run id. */
  begin(callId: string): string {
    const runId = `${this.run.host.runId}/${callId}`;
    this.byCall.set(callId, runId);
    return runId;
  }

  end(callId: string): void {
    this.byCall.delete(callId);
  }
}
