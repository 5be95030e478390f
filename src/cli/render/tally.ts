/** Sums over the totals of many runs. */
import type { RunSummary } from '../../client';
import type { ModelTotals, RunTotals } from '../../protocol';

/** Rows that are told apart by their labels, and whose other fields add up. */
class Sums<Labels extends object, Totals extends Record<string, number>> {
  private readonly byLabels = new Map<string, { labels: Labels; totals: Record<string, number> }>();

  add(labels: Labels, amounts: Totals): void {
    const key = JSON.stringify(labels);
    const totals = this.byLabels.get(key)?.totals ?? {};
    for (const [name, amount] of Object.entries(amounts)) totals[name] = (totals[name] ?? 0) + amount;
    this.byLabels.set(key, { labels, totals });
  }

  /** The largest `field` first. */
  by(field: keyof Totals): (Labels & Totals)[] {
    const rows = [...this.byLabels].sort(([a], [b]) => (a < b ? -1 : 1));
    return rows
      .map(([, { labels, totals }]) => ({ ...labels, ...(totals as Totals) }))
      .sort((a, b) => b[field]! - a[field]!);
  }
}

export class Tally {
  private readonly endings = new Sums<{ agent: string; state: string; code?: string }, { runs: number }>();
  private readonly limits = new Sums<{ agent: string; limit: string }, { runs: number }>();
  private readonly toolFailures = new Sums<{ tool: string; kind: string }, { calls: number }>();
  private readonly byAgent = new Sums<{ agent: string }, ModelTotals>();
  private readonly byModel = new Sums<{ model: string }, ModelTotals>();

  /** A sub-agent's run is in the list too, and is counted by itself. */
  add({ agent, state }: RunSummary, { code, reason, models, toolFailures }: RunTotals): void {
    for (const { model, ...spent } of models) {
      this.byAgent.add({ agent }, spent);
      this.byModel.add({ model }, spent);
    }
    for (const { calls, ...failure } of toolFailures) this.toolFailures.add(failure, { calls });
    if (reason) this.limits.add({ agent, limit: reason }, { runs: 1 });
    this.endings.add({ agent, state, code }, { runs: 1 });
  }

  get report() {
    return {
      endings: this.endings.by('runs'),
      limits: this.limits.by('runs'),
      toolFailures: this.toolFailures.by('calls'),
      costByAgent: this.byAgent.by('costUsd'),
      costByModel: this.byModel.by('costUsd'),
    };
  }
}
