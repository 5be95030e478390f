import * as temporal from '@temporalio/workflow';
import {
  type HandBack,
  type LateUndo,
  QUERIES,
  type RunEnding,
  type RunInput,
  type RunResult,
  SIGNALS,
  taskOf,
  type ToolKey,
  type TranscriptPage,
} from '../protocol';
import { isObject } from '../text';
import { runCalls } from './calls/reply';
import { receiveKeyChange, receiveSettled } from './calls/news';
import { checksSignals, onSignal } from './host/signals';
import { TemporalHost } from './host/temporal-host';
import { loop } from './loop';
import { close, handBackOf } from './run/close';
import { CANCELLED } from './run/conclusion';
import { asEnded, retryAnswerOf } from './run/ended';
import { undoAnswerOf, undoLate } from './run/late-undo';
import { open } from './run/open';
import { receiveUndo } from './run/open-undo';
import { Run } from './run/run';
import type { Carried } from './run/state';
import { leaveOf } from './thread/leave';
import { receiveDecision } from './waits/decisions';
import { receiveEvent, receiveMessage } from './waits/mail';

/** One run of an agent. A failed run throws an ApplicationFailure whose type is its code and whose detail is a RunFailure. */
export async function agentRun(given: RunInput, carried?: Carried): Promise<RunResult> {
  // `open` refuses a malformed input. Until then, reading the input must not throw.
  const input = isObject(given) ? given : ({} as RunInput);
  const task = typeof input.input === 'string' ? taskOf(input.input) : '';
  const host: TemporalHost = new TemporalHost(task, () => run.policy);
  const run = new Run(host, input, carried?.checkpoint);

  return temporal.CancellationScope.nonCancellable(async () => {
    answerQueries(run, host, carried?.undo);
    // An execution that only undoes takes no messages. Close the mailbox before the handlers get any.
    if (carried?.undo) run.mailbox.close();
    listen(run);
    if (carried?.undo) return end(run, host, await undoLate(run, carried.undo));
    const isUnderWay = carried?.checkpoint && !carried.retry;
    const refusal = isUnderWay ? undefined : await open(run, carried);
    const conclusion = refusal ?? (await loop(run));
    if (conclusion.status !== 'continue_as_new') return end(run, host, await close(run, conclusion));

    await temporal.condition(temporal.allHandlersFinished);
    // A cancel that came during that wait would not reach the next execution.
    if (host.cancelled()) {
      if (run.calls.open) await runCalls(run);
      return end(run, host, await close(run, CANCELLED));
    }
    const checkpoint = run.save();
    checkpoint.state.wasReset ||= host.wasReset();
    return temporal.continueAsNew<typeof agentRun>({ ...input, input: task }, { checkpoint });
  });
}

function answerQueries(run: Run, host: TemporalHost, undo?: LateUndo): void {
  temporal.setHandler(temporal.defineQuery(QUERIES.status), () => run.status, {
    description: 'State, spending, pending approvals and unknown outcomes',
  });
  temporal.setHandler(temporal.defineQuery<unknown, [TranscriptPage]>(QUERIES.transcript), (page) =>
    run.transcript.page(page),
  );
  temporal.setHandler(temporal.defineQuery<unknown, [ToolKey]>(QUERIES.keyRecord), (key) => run.ledger.about(key));
  // A run that ended by itself has sent its `leave`. The thread still asks if the client's `join` arrived after it.
  temporal.setHandler(
    temporal.defineQuery(QUERIES.leave),
    () => undo?.leave ?? (run.ended ? { runId: host.runId } : leaveOf(...asEnded(run))),
  );
  temporal.setHandler(temporal.defineQuery(QUERIES.handBack), () => handBack(host, ...asEnded(run)));
  temporal.setHandler(temporal.defineQuery(QUERIES.retry), () =>
    retryAnswerOf(run, temporal.workflowInfo().runId, host.wasReset()),
  );
  temporal.setHandler(temporal.defineQuery(QUERIES.undo), () =>
    undoAnswerOf(run, temporal.workflowInfo().runId, host.wasReset(), undo),
  );
}

function listen(run: Run): void {
  let decisions = 0;
  onSignal(SIGNALS.undoOnCancel, () => void (run.undoOnCancel = true));
  onSignal(SIGNALS.undoCalls, (value) => temporal.CancellationScope.nonCancellable(() => receiveUndo(run, value)));
  onSignal(
    SIGNALS.send,
    (value, nextRun) => receiveMessage(run, value, nextRun),
    'Says something to the run: text, or { text, id? }',
  );
  onSignal(SIGNALS.emit, (value) => receiveEvent(run, value), 'Delivers an event: { event, payload?, id? }');
  onSignal(SIGNALS.keyChanged, async (key) => {
    if (typeof key === 'string' || !checksSignals()) await receiveKeyChange(run, key);
  });
  onSignal(SIGNALS.pausesChanged, () => void (run.waits.havePausesChanged = true));
  onSignal(SIGNALS.settled, (value) => receiveSettled(run, value));
  onSignal(SIGNALS.lateResult, (value) => run.lateResults.receive(value));
  onSignal(
    SIGNALS.decide,
    (value) => receiveDecision(run, value, decisions++),
    'Answers an approval: { approvalId, type: "approve" | "edit" | "reject" | "happened" | "not_happened", args?, result?, reason?, by? }',
  );
}

function handBack(host: TemporalHost, run: Run, ending: RunEnding): HandBack {
  const back = handBackOf(run, ending);
  return { ...back, wasReset: back.wasReset || host.wasReset() };
}

async function end(run: Run, host: TemporalHost, ending: RunEnding): Promise<RunResult> {
  const { parent } = temporal.workflowInfo();
  // A signal, because a workflow that ends as cancelled can return nothing.
  if (parent && run.depth > 0) await host.signal(parent.workflowId, SIGNALS.handBack, handBack(host, run, ending));
  await temporal.condition(temporal.allHandlersFinished);
  if (!('code' in ending)) return ending;
  if (ending.status === 'cancelled') throw new temporal.CancelledFailure(ending.message);
  throw temporal.ApplicationFailure.nonRetryable(ending.message, ending.code, ending);
}
