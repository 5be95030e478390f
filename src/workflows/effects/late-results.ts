/** Results of writes that a worker has sent after Temporal gave their activity up, as it does in an outage. */
import { type LateResult, parseLateResult, type ToolBusy, type ToolVerdict } from '../../protocol';
import type { Attempted } from '../host/host';
import type { Setting } from '../run/setting';

/** When Temporal is back, its timers fire at once, and workers need a few seconds to reach it again. */
const RECONNECT_MS = 8_000;
/** Writes run one at a time, so only the newest can still be of use. */
const KEPT = 10;
const NO_WORD = 'The call timed out: its worker was lost, stopped responding or could not reach Temporal.';

export type AttemptedWrite = Attempted<ToolVerdict | ToolBusy>;

export class LateResults {
  private received: LateResult[] = [];

  constructor(private readonly run: Setting) {}

  receive(signal: unknown): void {
    const late = parseLateResult(signal);
    if (late && this.run.switches.takesLateResults) this.received = [...this.received, late].slice(-KEPT);
  }

  find(id: string): LateResult | undefined {
    return this.received.find((late) => late.id === id);
  }

  /** What became of a write's activity. If Temporal lost it, its worker first gets `waitMs` to say. */
  async orLate(id: string, attempted: AttemptedWrite, waitMs = RECONNECT_MS): Promise<AttemptedWrite> {
    if (attempted.type !== 'lost' || !attempted.begun || !this.run.switches.takesLateResults) return attempted;
    await this.run.host.wait(() => this.find(id) !== undefined, waitMs, 'the worker of a lost write');
    const late = this.find(id);
    return late ? { type: 'ok', value: late.verdict } : { ...attempted, message: NO_WORD };
  }
}
