import type { ModelPolicy } from '../../protocol';
import type { Setting } from '../run/setting';

/** When each model last failed, by its position. */
export type LastFailures = Record<number, number>;

const COOLDOWN_MS = 300_000;

/** The order in which a run tries its models. One that has just failed goes to the back. */
export class Fallbacks {
  constructor(
    private readonly run: Setting,
    private lastFailures: LastFailures,
  ) {}

  save(): LastFailures {
    return this.lastFailures;
  }

  /** Positions in the policy's models. */
  get order(): number[] {
    const all = [...this.run.policy.models.keys()];
    const isDown = (index: number) => this.run.host.now() - (this.lastFailures[index] ?? -Infinity) < COOLDOWN_MS;
    return [...all.filter((index) => !isDown(index)), ...all.filter(isDown)];
  }

  get next(): ModelPolicy | undefined {
    return this.run.policy.models[this.order[0] ?? 0];
  }

  recordFailure(index: number): void {
    this.lastFailures = { ...this.lastFailures, [index]: this.run.host.now() };
  }
}
