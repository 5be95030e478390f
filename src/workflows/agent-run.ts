import * as temporal from '@temporalio/workflow';
import { QUERIES, type RunInput, type RunResult, SIGNALS, taskOf, type TranscriptPage } from '../protocol';
import type { HandBack, Inheritance } from './host/host';
import { close, open } from './run/lifecycle';
import { loop } from './loop';
import { isObject } from '../text';
import { Run } from './run/run';
import { onSignal } from './host/signals';
import { type Checkpoint, restore, STATE_VERSION } from './run/state';
import { TemporalHost } from './host/temporal-host';

/** Only Holdfast passes this: to a sub-agent, or to the next execution of a long run. */
interface Carried {
  inheritance?: Inheritance;
  checkpoint?: Checkpoint;
}

/** One run of an agent. A failed run throws an ApplicationFailure whose type is its code and whose detail is a RunFailure. */
export async function agentRun(given: RunInput, carried?: Carried): Promise<RunResult> {
  // `open` refuses a wrong input. Until then it only has to be harmless.
  const input = isObject(given) ? given : ({} as RunInput);
  const task = typeof input.input === 'string' ? taskOf(input.input) : '';
  const checkpoint = carried?.checkpoint && restore(carried.checkpoint);
  const host: TemporalHost = new TemporalHost(task, () => run.state.policy.searchAttributes === true);
  const run = new Run(host, input, checkpoint);

  return temporal.CancellationScope.nonCancellable(async () => {
    listen(run);
    const conclusion = (checkpoint ? undefined : await open(run, carried?.inheritance)) ?? (await loop(run));
    if (conclusion) return end(run, host, await close(run, conclusion));

    await temporal.condition(temporal.allHandlersFinished);
    // A cancel that came during that wait would not reach the next execution.
    if (host.cancelled()) return end(run, host, await close(run, (await loop(run))!));
    const state = { ...run.state, wasReset: run.state.wasReset || host.wasReset() };
    return temporal.continueAsNew<typeof agentRun>(
      { ...input, input: task },
      { checkpoint: { version: STATE_VERSION, state, messages: run.transcript.messages } },
    );
  });
}

function listen(run: Run): void {
  temporal.setHandler(temporal.defineQuery(QUERIES.status), () => run.status, {
    description: 'State, spending, pending approvals and unknown outcomes',
  });
  temporal.setHandler(temporal.defineQuery<unknown, [TranscriptPage]>(QUERIES.transcript), (page) =>
    run.transcript.page(page),
  );
  onSignal(SIGNALS.undoOnCancel, () => void (run.state.undoOnCancel = true));
  onSignal(
    SIGNALS.decide,
    (value) => run.approvals.receive(value),
    'Answers an approval: { approvalId, type: "approve" | "edit" | "reject" | "happened", args?, result?, reason?, by? }',
  );
}

async function end(run: Run, host: TemporalHost, ending: HandBack['ending']): Promise<RunResult> {
  const { parent } = temporal.workflowInfo();
  // A signal, because a workflow that ends as cancelled can return nothing.
  if (parent && run.state.depth > 0) {
    const back = run.handBack(ending);
    await host.signal(parent.workflowId, SIGNALS.handBack, { ...back, wasReset: back.wasReset || host.wasReset() });
  }
  await temporal.condition(temporal.allHandlersFinished);
  if (!('code' in ending)) return ending;
  if (ending.status === 'cancelled') throw new temporal.CancelledFailure(ending.message);
  throw temporal.ApplicationFailure.nonRetryable(ending.message, ending.code, ending);
}
