/** Sums over the events of many runs. */
import type { RunEnding, RunSummary } from '../../client';
import type { EventBody } from '../../client/history/entries';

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

type Spent = { calls: number; tokens: number; costUsd: number; unpricedCalls: number };

export class Tally {
  private readonly endings = new Sums<{ agent: string; state: string; code?: string }, { runs: number }>();
  private readonly limits = new Sums<{ agent: string; limit: string }, { runs: number }>();
  private readonly toolFailures = new Sums<{ tool: string; kind: string }, { calls: number }>();
  private readonly byAgent = new Sums<{ agent: string }, Spent>();
  private readonly byModel = new Sums<{ model: string }, Spent>();

  /** Takes a run's own events. A sub-agent's run is in the list too, and its events are counted with it. */
  async add({ agent, state }: RunSummary, events: AsyncIterable<EventBody>): Promise<void> {
    let last: RunEnding | undefined;
    for await (const event of events) {
      if (event.type === 'tool' && event.status !== 'done') {
        this.toolFailures.add({ tool: event.tool, kind: event.kind ?? event.status }, { calls: 1 });
      } else if (event.type === 'model' && event.usage) {
        const { inputTokens, outputTokens, costUsd } = event.usage;
        const tokens = inputTokens + outputTokens;
        const spent = { calls: 1, tokens, costUsd: costUsd ?? 0, unpricedCalls: Number(costUsd === undefined) };
        this.byAgent.add({ agent }, spent);
        this.byModel.add({ model: event.model }, spent);
      } else if (event.type === 'end') last = event.ending;
      // A run counts once, by how it stands now.
      else if (event.type === 'retried') last = undefined;
    }
    if (last?.reason) this.limits.add({ agent, limit: last.reason }, { runs: 1 });
    const code = last?.status === 'failed' ? last.code : undefined;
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
