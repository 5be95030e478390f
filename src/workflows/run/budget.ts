import {
  addUsage,
  type Allowance,
  type CallUsage,
  type Counts,
  type HandBack,
  type Limits,
  type StopReason,
  type Usage,
  usageOfCall,
} from '../../protocol';
import { addCounts, hasRoomForTool, narrow, narrowTools, remaining, toolsLeft } from '../policy/limits';
import type { Setting } from './setting';

export interface SavedBudget {
  /** The policy's limits, narrowed to what the thread and the caller have left. */
  limits: Limits<number>;
  usage: Usage;
  /** Calls of the tools that have their own limit. */
  perTool: Counts;
  startedAt: number;
  waitedMs: number;
  /** A limit that ends the run before its next step. */
  stop?: StopReason;
}

/** What a run may spend, and what it has spent. */
export class Budget {
  private readonly state: SavedBudget;

  constructor(
    private readonly run: Setting,
    { limits, usage, perTool, startedAt, waitedMs, stop }: SavedBudget,
  ) {
    this.state = { limits, usage, perTool, startedAt, waitedMs, stop };
  }

  save(): SavedBudget {
    return { ...this.state };
  }

  get limits(): Limits<number> {
    return this.state.limits;
  }

  get usage(): Usage {
    return this.state.usage;
  }

  get left(): Allowance {
    const { limits, usage, startedAt, waitedMs } = this.state;
    return remaining(limits, { ...usage, duration: this.run.host.now() - startedAt - waitedMs });
  }

  get toolsLeft(): Counts {
    return toolsLeft(this.state.limits, this.state.perTool);
  }

  get boundsCost(): boolean {
    const { budgets = [] } = this.run.policy;
    return this.state.limits.costUsd !== undefined || budgets.some(({ measure }) => measure === 'costUsd');
  }

  get isOutOfTime(): boolean {
    return this.left.duration === 0;
  }

  /** Why the run may take no further step, if that is settled. */
  get stop(): StopReason | undefined {
    return this.state.stop ?? (this.isOutOfTime ? 'duration' : undefined);
  }

  hasRoomFor(tool: string): boolean {
    const { limits, usage, perTool } = this.state;
    return hasRoomForTool(limits, usage.toolCalls, perTool, tool);
  }

  setLimits(limits: Limits<number>, callersTools: Counts = {}): void {
    this.state.limits = narrowTools(limits, callersTools);
  }

  narrowTo(allowance: Allowance): void {
    this.state.limits = narrow(this.state.limits, allowance);
  }

  /** The first reason stands. */
  stopFor(reason: StopReason): void {
    this.state.stop ??= reason;
  }

  spendOnModel(usage: CallUsage | undefined): void {
    const { state } = this;
    if (usage) state.usage = addUsage(state.usage, usageOfCall(usage));
    // Only a deploy that changed the model can get here with a limit on cost, which then cannot be kept.
    if (state.usage.unpriced && this.boundsCost) this.stopFor('cost');
  }

  spendOnTool(tool: string): void {
    this.countCalls(tool, 1);
  }

  /** For a call that was scheduled and did not run. */
  refundTool(tool: string): void {
    this.countCalls(tool, -1);
  }

  spendOnSubAgent({ ending, perTool, waitedMs }: HandBack): void {
    const { state } = this;
    state.usage = addUsage(state.usage, ending.usage);
    state.perTool = addCounts(state.limits, state.perTool, perTool);
    state.waitedMs += waitedMs;
  }

  /** Time spent in `wait` is no working time. */
  async idle<Value>(wait: () => Promise<Value>): Promise<Value> {
    const since = this.run.host.now();
    const value = await wait();
    this.countAsIdle(this.run.host.now() - since);
    return value;
  }

  countAsIdle(ms: number): void {
    this.state.waitedMs += ms;
  }

  private countCalls(tool: string, calls: number): void {
    const { state } = this;
    state.usage = { ...state.usage, toolCalls: state.usage.toolCalls + calls };
    state.perTool = addCounts(state.limits, state.perTool, { [tool]: calls });
  }
}
