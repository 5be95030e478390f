import * as temporal from '@temporalio/workflow';
import {
  type Inheritance,
  QUERIES,
  type RunEnding,
  type RunInput,
  type RunResult,
  SIGNALS,
  taskOf,
  type TranscriptPage,
} from '../protocol';
import { isObject } from '../text';
import { onSignal } from './host/signals';
import { TemporalHost } from './host/temporal-host';
import { loop } from './loop';
import { close, handBackOf } from './run/close';
import { CANCELLED } from './run/conclusion';
import { open } from './run/open';
import { Run } from './run/run';
import type { Checkpoint } from './run/state';
import { receiveDecision } from './waits/decisions';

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
  const host: TemporalHost = new TemporalHost(task, () => run.policy);
  const run = new Run(host, input, carried?.checkpoint);

  return temporal.CancellationScope.nonCancellable(async () => {
    listen(run);
    const refusal = carried?.checkpoint ? undefined : await open(run, carried?.inheritance);
    const conclusion = refusal ?? (await loop(run));
    if (conclusion.status !== 'continue_as_new') return end(run, host, await close(run, conclusion));

    await temporal.condition(temporal.allHandlersFinished);
    // A cancel that came during that wait would not reach the next execution.
    if (host.cancelled()) return end(run, host, await close(run, CANCELLED));
    const checkpoint = run.save();
    checkpoint.state.wasReset ||= host.wasReset();
    return temporal.continueAsNew<typeof agentRun>({ ...input, input: task }, { checkpoint });
  });
}

function listen(run: Run): void {
  temporal.setHandler(temporal.defineQuery(QUERIES.status), () => run.status, {
    description: 'State, spending, pending approvals and unknown outcomes',
  });
  temporal.setHandler(temporal.defineQuery<unknown, [TranscriptPage]>(QUERIES.transcript), (page) =>
    run.transcript.page(page),
  );
  onSignal(SIGNALS.undoOnCancel, () => void (run.undoOnCancel = true));
  onSignal(
    SIGNALS.decide,
    (value) => receiveDecision(run, value),
    'Answers an approval: { approvalId, type: "approve" | "edit" | "reject" | "happened", args?, result?, reason?, by? }',
  );
}

async function end(run: Run, host: TemporalHost, ending: RunEnding): Promise<RunResult> {
  const { parent } = temporal.workflowInfo();
  // A signal, because a workflow that ends as cancelled can return nothing.
  if (parent && run.depth > 0) {
    const back = handBackOf(run, ending);
    await host.signal(parent.workflowId, SIGNALS.handBack, { ...back, wasReset: back.wasReset || host.wasReset() });
  }
  await temporal.condition(temporal.allHandlersFinished);
  if (!('code' in ending)) return ending;
  if (ending.status === 'cancelled') throw new temporal.CancelledFailure(ending.message);
  throw temporal.ApplicationFailure.nonRetryable(ending.message, ending.code, ending);
}
