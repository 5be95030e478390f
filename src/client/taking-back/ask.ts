/** Has the run that holds some calls in its ledger undo them, whether it is open or has ended, and waits for its report. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import { RawValue } from '@temporalio/common';
import {
  type ChosenCall,
  isMadeBy,
  type Note,
  QUERIES,
  type RunStatus,
  SIGNALS,
  type UndoAnswer,
  type UndoOptions,
  type UndoReport,
} from '../../protocol';
import { UndoError } from '../errors';
import { successor } from '../history/executions';
import { readStart } from '../history/read';
import { readFromStepOf } from '../history/recent';
import { isOpen } from '../listing';
import { query } from '../transport/query';
import { type Description, type Execution, ignoreNotFound, type Server } from '../transport/server';
import { askForUndo, beginUndo } from '../undo';

/** The run may have the request, so its calls may be undone by now, or later. Its message is fit for any user. */
export class Unanswered extends Error {}

const CHECK_EVERY_MS = 10_000;
const NO_WORKER = 'Its run has no worker, and goes on with the undo once it has one.';
const QUEUED = 'Its run waits for its turn on its thread, and does the undo then.';
const NO_REPORT = 'The undo may have begun, but its report could not be read. Ask again.';
const CUT_SHORT = 'The undo was cut short. Ask again to finish it.';

export class UndoAsker {
  /** When a worker last answered on each task queue. */
  private readonly answeredAt = new Map<string, number>();
  /** The task queues that have stayed silent through a whole question. Their other runs do not wait that long again. */
  private readonly silent = new Set<string>();

  constructor(
    private readonly server: Server,
    private readonly options: UndoOptions,
  ) {}

  /** `calls` are of one run and its sub-agents, newest first. It asks about the first, and all that the same run holds. */
  async ask(rootRunId: string, calls: ChosenCall[]): Promise<{ count: number; report: UndoReport }> {
    for (;;) {
      const holder = await this.holderOf(rootRunId, calls[0]!.runId);
      const end = calls.findIndex((call) => !isMadeBy(call, holder.id));
      const held = end > 0 ? calls.slice(0, end) : calls;
      const report = await this.askOnce(holder, held);
      if (report) return { count: held.length, report };
    }
  }

  /** A sub-agent holds its calls until it ends, and its caller from then on. */
  private async holderOf(rootRunId: string, runId: string): Promise<Description> {
    for (let id = runId; id.length > rootRunId.length; id = id.slice(0, id.lastIndexOf('/'))) {
      const subAgent = await this.server.describe({ id }).catch(ignoreNotFound);
      if (subAgent && isOpen(subAgent.info)) return subAgent;
    }
    return this.server.describe({ id: rootRunId });
  }

  /** Undefined if the run ended first, or if somebody else's undo or retry came first. */
  private async askOnce(holder: Description, calls: ChosenCall[]): Promise<UndoReport | undefined> {
    const { server, options } = this;
    const choice = { requestId: randomUUID(), calls };
    if (isOpen(holder.info) && (await readStart(server, holder)).isUndo)
      return unlessUnanswered(() => awaitReport(server, holder, choice.requestId));

    // This also keeps a request from lying in wait at a run that has no worker.
    const answer = await this.askWorker(holder);
    if (isOpen(holder.info)) {
      return unlessUnanswered(async () => {
        const handle = server.temporal.workflow.getHandle(holder.id, holder.executionId);
        try {
          await handle.signal(SIGNALS.undoCalls, new RawValue({ ...choice, ...options }));
        } catch (error) {
          if (error instanceof WorkflowNotFoundError) return undefined;
          throw error;
        }
        return awaitReport(server, holder, choice.requestId, Number(holder.info.historyLength));
      });
    }
    if (answer.type === 'nothing_to_undo') return answer.report;
    return unlessUnanswered(async () => {
      const next = await beginUndo(server, holder, answer, { ...options, choice });
      if (next?.undoRequestId !== choice.requestId) return undefined;
      const report = await awaitReport(server, { id: holder.id, executionId: next.executionId }, choice.requestId);
      if (!report) throw new Unanswered(CUT_SHORT);
      return report;
    });
  }

  private async askWorker(run: Description): Promise<UndoAnswer> {
    const queue = run.info.taskQueue!;
    if (this.silent.has(queue)) throw new UndoError(run.id, 'no_worker', `Its task queue is "${queue}".`);
    const began = Date.now();
    try {
      const answer = await askForUndo(this.server, run);
      this.answeredAt.set(queue, Date.now());
      this.silent.delete(queue);
      return answer;
    } catch (error) {
      const gotNoAnswer = error instanceof UndoError && error.code === 'no_worker';
      if (gotNoAnswer && (this.answeredAt.get(queue) ?? 0) <= began) this.silent.add(queue);
      throw error;
    }
  }
}

const unlessUnanswered = <Value>(work: () => Promise<Value>): Promise<Value> =>
  work().catch((cause: Error) => {
    throw cause instanceof Unanswered ? cause : new Unanswered(NO_REPORT, { cause });
  });

/**
 * Undefined if the run closes with no report on the request. With `sentAfter`, a history event's id, the run is one that
 * goes on. Otherwise it only undoes, and this waits for its end too.
 */
async function awaitReport(server: Server, from: Required<Execution>, requestId: string, sentAfter?: number) {
  const stop = new AbortController();
  const options = { wait: true, signal: stop.signal };
  async function read(execution: Required<Execution>, eventId: number): Promise<UndoReport | undefined> {
    let report: UndoReport | undefined;
    for await (const entry of readFromStepOf(server, execution, eventId, options)) {
      const notes = entry.type === 'local' && entry.name === 'holdfast.note' && 'result' in entry ? entry.result : [];
      for (const note of notes as Note[])
        if (note.type === 'undo_finished' && note.requestId === requestId) report = note.report;
      if (report && sentAfter !== undefined) break;
      const executionId = await successor(server, execution, entry, options);
      if (executionId) return report ?? read({ id: execution.id, executionId }, 0);
    }
    return report;
  }
  try {
    return await Promise.race([read(from, sentAfter ?? 0), failOnceStuck(server, from.id, stop.signal)]);
  } finally {
    stop.abort();
  }
}

/** A run that is in a long call gets as long as that takes. */
async function failOnceStuck(server: Server, id: string, signal: AbortSignal): Promise<never> {
  for (;;) {
    await sleep(CHECK_EVERY_MS, undefined, { signal });
    const { state } = await query<RunStatus>(server, { id }, QUERIES.status, {
      noWorker: () => new Unanswered(NO_WORKER),
    });
    if (state === 'queued') throw new Unanswered(QUEUED);
  }
}
