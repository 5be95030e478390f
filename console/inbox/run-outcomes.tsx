import { useEffect, useState } from 'preact/hooks';
import type { OutcomeDetails } from '../../src/http/types';
import { get } from '../api';
import { words } from '../format';
import { link } from '../route';
import { Arguments } from '../ui/arguments';
import { Notice } from '../ui/states';
import { LIVE_MS, useData } from '../use-data';
import { FoundResult } from './finding-form';
import { findingReport, wordingOf } from './outcome-wording';

/** A run's unknown outcomes: each with its finding, or with a link to its card. Its page has seen `count` of them. */
export function RunOutcomes({ runId, count }: { runId: string; count: number }) {
  const [settled, setSettled] = useState(0);
  // Each answer takes the run's whole history, so this stops asking once nothing is left to change.
  const { data } = useData(
    count > 0 && String(count),
    () => get<{ items: OutcomeDetails[] }>(['runs', runId, 'outcomes']),
    settled >= count ? undefined : 2 * LIVE_MS,
  );
  const items = data?.items ?? [];
  useEffect(() => setSettled(items.every(({ settlement }) => settlement) ? items.length : 0), [data]);
  return (
    <>
      {items.map(({ outcome, settlement }) => {
        const title = wordingOf(outcome).title(words(outcome.tool));
        return (
          <section key={outcome.id} class="card item" aria-label={title}>
            <h2>{title}</h2>
            <Arguments call={outcome} args={outcome.args} />
            <dl class="facts origin">
              <FoundResult of={settlement} />
            </dl>
            {settlement ? (
              <Notice tone="good">{findingReport(outcome, settlement).text}</Notice>
            ) : (
              <Notice tone="warn">
                Nobody knows yet. <a href={link('outcomes', outcome.id)}>Say what happened</a>
              </Notice>
            )}
          </section>
        );
      })}
    </>
  );
}
