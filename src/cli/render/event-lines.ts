/** A run's events as lines of text, for a live run and for `show`. */
import type { AttemptFailure, DecisionEvent, ModelEvent, RunEvent, ToolEvent } from '../../client';
import type { Json, RunEnding } from '../../protocol';
import { tallyOf } from './approval-card';
import { changedFileLines, undoLines } from './change-lines';
import { fileLines } from './file-lines';
import { clipLine, cost, count, elapsed, joined, line, spending, tokens } from './format';
import type { Line } from './terminal';
import { waitEndedLine, waitLines } from './wait-lines';

export interface LineOptions {
  /** Events of any other run are a sub-agent's. */
  runId: string;
  /** Arguments are not cut. */
  whole?: boolean;
}

const SOURCES = {
  key: 'done before, not run again',
  reconcile: 'outcome checked after a loss',
  person: 'stated by a person',
  agent: 'sub-agent',
};
const DECIDED = {
  approve: 'approved',
  edit: 'approved with other arguments',
  reject: 'rejected',
  happened: 'not run: the earlier call happened',
  not_happened: 'no longer held back: the earlier call did not happen',
  expired: 'rejected: nobody answered in time',
  withdrawn: 'no longer needs an answer',
};

export function eventLines(event: RunEvent, { runId, whole }: LineOptions): Line[] {
  const lines = linesOf(event, (value) => (whole ? JSON.stringify(value) : clipLine(JSON.stringify(value), 100)));
  return event.runId === runId ? lines : lines.map(({ text, style }) => line(`  [${event.agent}] ${text}`, style));
}

function linesOf(event: RunEvent, show: (value: Json) => string): Line[] {
  switch (event.type) {
    case 'start':
    case 'model_start':
    case 'text':
      return [];
    case 'model':
      return modelLines(event);
    case 'retry':
      return [line(`↻ ${event.model}, attempt ${event.attempt}${after(event.failure)}`, 'yellow')];
    case 'model_failure':
      return [line(`✗ ${event.model} failed in ${count(event.attempts, 'attempt')}: ${cause(event)}`, 'red')];
    case 'model_cut_off':
      return [line(`✗ ${event.model} was cut off · ${tokens(event.usage.inputTokens, true)}`, 'yellow')];
    case 'tool_start':
      return [line(`  … ${event.undo ? 'undo ' : ''}${event.tool} ${show(event.args)}`, 'dim')];
    case 'tool':
      return toolLines(event, show(event.args));
    case 'approval':
      return [
        line(
          `  ? ${event.approval.tool} ${show(event.approval.args)} waits for ${event.approval.from ? 'the user to confirm' : 'approval'}`,
          'yellow',
        ),
      ];
    case 'decision':
      return [decisionLine(event, show)];
    case 'decision_ignored':
      return [line(`  ! a decision was ignored (${event.because}): ${event.message}`, 'yellow')];
    case 'approved':
      return [line(`  » ${event.approval.tool} still waits · ${tallyOf(event.approval)}`, 'yellow')];
    case 'message':
      return [line(`» message: ${clipLine(event.text, 300)}`, 'bold'), ...fileLines(event.files)];
    case 'message_forwarded':
      return [line(`  » a message came as the run ended, and went to ${event.to}`, 'yellow')];
    case 'emitted':
      return [line(joined(`  » event ${event.event}`, event.payload !== undefined && show(event.payload)), 'yellow')];
    case 'signal_refused':
      return [line(`  ! a ${event.signal} signal was refused (${event.because}): ${event.message}`, 'yellow')];
    case 'event_ignored':
      return [line(`  ! event ${event.event} was ignored: ${clipLine(event.message, 300)}`, 'yellow')];
    case 'wait':
      return waitLines(event.wait);
    case 'wait_ended':
      return [waitEndedLine(event)];
    case 'cancel_requested':
      return [line(`» cancel requested by ${event.by}`, 'bold')];
    case 'retried':
      return [line(`↻ retried${event.by ? ` by ${event.by}` : ''}: the run goes on from here`, 'bold')];
    case 'undo_requested':
      return [line(`↶ undo requested${event.by ? ` by ${event.by}` : ''}`, 'bold')];
    case 'undo_finished':
      // Each undo has had its own line.
      return [];
    case 'compacted':
      return [line(`  context compacted (${event.method}): ${event.fromBytes} to ${event.toBytes} bytes`, 'dim')];
    case 'end':
      return endingLines(event.ending);
    default:
      // A newer worker can write events that this release does not know.
      event satisfies never;
      return [];
  }
}

const cause = ({ kind, message }: AttemptFailure) => `${kind}: ${clipLine(message, 300)}`;
const after = (failure?: AttemptFailure) => (failure ? `, after ${cause(failure)}` : '');
const retried = ({ attempts, lastFailure }: ModelEvent | ToolEvent) =>
  attempts > 1 && `${attempts} attempts${after(lastFailure)}`;

function modelLines(event: ModelEvent): Line[] {
  const { step, model, purpose, ms, usage, problem } = event;
  const facts = joined(
    `step ${step}`,
    model,
    purpose?.replace('_', ' '),
    elapsed(ms),
    usage && tokens(usage.inputTokens + usage.outputTokens, usage.estimated),
    usage?.costUsd !== undefined && cost({ costUsd: usage.costUsd, unpriced: false }),
    usage?.promptCut && 'prompt seems cut',
    retried(event),
  );
  return [line(`● ${facts}`, 'cyan'), ...(problem ? [line(`  ✗ ${cause(problem)}`, 'red')] : [])];
}

function toolLines(event: ToolEvent, args: string): Line[] {
  const { tool, undo, status, kind, content, ms, via } = event;
  const call = joined(
    `${undo ? 'undo ' : ''}${tool} ${args}`,
    ms !== undefined && elapsed(ms),
    via && SOURCES[via],
    event.thrownAt && `thrown at ${event.thrownAt}`,
    retried(event),
  );
  switch (status) {
    case 'done':
      return [
        line(`  ✓ ${call}`, 'green'),
        ...(content.trim() ? [line(`    ${clipLine(content, 110)}`, 'dim')] : []),
        ...fileLines(event.files, '    '),
      ];
    case 'failed':
      return [line(`  ✗ ${call}`, 'red'), line(`    ${cause({ kind: kind ?? 'failed', message: content })}`, 'dim')];
    case 'unknown':
      return [line(`  ! OUTCOME UNKNOWN: ${call}`, 'alarm'), line(`    ${clipLine(content, 300)}`, 'red')];
  }
}

function decisionLine({ tool, decision, waitedMs }: DecisionEvent, show: (value: Json) => string): Line {
  const facts = joined(
    `${tool} ${DECIDED[decision.type]}`,
    decision.type === 'edit' && show(decision.args),
    'by' in decision && decision.by && `by ${decision.by}`,
    `after ${elapsed(waitedMs)}`,
    'reason' in decision && decision.reason && `reason: ${decision.reason}`,
  );
  return line(`  » ${facts}`, 'yellow');
}

export function endingLines(ending: RunEnding): Line[] {
  const spent = spending(ending.usage);
  const files = changedFileLines(ending.changedFiles);
  const unknown = ending.unknownOutcomes.flatMap(({ tool, args, cause }) => [
    line(`! OUTCOME UNKNOWN: ${tool} ${JSON.stringify(args)}`, 'alarm'),
    line(`  It may or may not have happened, so check before you repeat it. ${cause}`, 'red'),
  ]);
  if (ending.status === 'completed') return [line(joined('Completed', spent), 'bold'), ...files, ...unknown];
  if (ending.status === 'stopped') {
    return [line(joined(`Stopped at a limit (${ending.reason})`, spent), 'yellow'), ...files, ...unknown];
  }
  const { status, code, message, undo } = ending;
  return [
    line(joined(status === 'cancelled' ? 'Cancelled' : `Failed (${code})`, spent), 'red'),
    ...(status === 'failed' ? message.split('\n').map((row) => line(`  ${row}`)) : []),
    ...undoLines(undo),
    ...files,
    ...unknown,
  ];
}
