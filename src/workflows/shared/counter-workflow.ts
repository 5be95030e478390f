import * as temporal from '@temporalio/workflow';
import {
  type Adjustment,
  type CounterQuestion,
  parseAdjustment,
  QUERIES,
  type SavedCounter,
  SIGNALS,
} from '../../protocol';
import { checksSignals, onSignal } from '../host/signals';
import { checkVersion, STATE_VERSIONS } from '../versions';
import { Counter } from './counter';
import { onQuestions } from './questions';

const SHORTEST_LIFE_MS = 60_000;

/** Holds one counter until its last share has expired. */
export async function agentCounter(carried?: SavedCounter & { version: number }): Promise<void> {
  if (carried) checkVersion('counter', carried);
  const counter = new Counter(() => Date.now(), carried);
  onQuestions((question: CounterQuestion) => counter.ask(question));
  temporal.setHandler(temporal.defineQuery(QUERIES.shares), () => counter.state);
  onSignal(SIGNALS.adjust, (signal) => {
    if (parseAdjustment(signal) || (signal && !checksSignals())) counter.adjust(signal as Adjustment);
  });

  const isLong = () => temporal.workflowInfo().continueAsNewSuggested;
  do {
    if (await temporal.condition(isLong, Math.max(SHORTEST_LIFE_MS, counter.msLeft)))
      await temporal.continueAsNew<typeof agentCounter>({ ...counter.state, version: STATE_VERSIONS.counter });
  } while (counter.msLeft > 0);
}
