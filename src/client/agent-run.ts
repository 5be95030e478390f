import { z } from 'zod';
import { check, options } from '../agent/definition';
import { limits } from '../agent/run-options';
import { checkFiles, type FileInput } from '../files/input';
import {
  type Approval,
  type Decision,
  filesField,
  type Limits,
  MAX_NAME_LENGTH,
  parseEvent,
  parseMessage,
  type RunContext,
  type RunResult,
  type RunTotals,
  type UndoOptions,
  type UndoReport,
  type Wait,
} from '../protocol';
import type { Recording } from '../rehearsal/recording';
import { approvalsToShow } from './approvals';
import { cancel } from './cancel';
import { decide } from './decide';
import { AgentRunError, type RetryErrorCode } from './errors';
import type { RunEvent } from './event-types';
import { storeForRun } from './files';
import { type EventOptions, eventsOf } from './history/events';
import { endingOf } from './history/executions';
import { type RunSideEffect, sideEffectsOf } from './history/side-effects';
import { contextOfRun, describeRun, type RunSummary } from './listing';
import { type FoundOutcome, outcomesOfRun } from './outcomes/find';
import { type Edit, type EditPreview, previewEdit } from './preview-edit';
import { retry, whyNoRetry } from './retry';
import { asJson, type Delivery, send, unlessRefused } from './send';
import { stallOfRun } from './stall';
import type { StepRequest } from './history/request-reader';
import { requestOf } from './request';
import { totalsOf } from './totals';
import type { Server } from './transport/server';
import { canUndo, undo } from './undo';
import { waitsOfRun } from './waits';

// eslint-disable-next-line @typescript-eslint/no-require-imports -- most programs never ask for a recording
const recorder = () => require('./recording/record') as typeof import('./recording/record');

export const abortSignal = z.instanceof(AbortSignal, { error: 'expected an AbortSignal' });
const once = z.string().min(1).max(MAX_NAME_LENGTH).optional();
const by = z.string().max(2_000).optional();
const decideOptions = options({ id: once });
const cancelOptions = options({ undo: z.boolean().optional(), id: once, by });
const retryOptions = options({ limits: limits.optional(), id: once, by });
export const undoOptions = options({ by, evenIfReliedOn: z.boolean().optional() });
const emitOptions = options({ id: z.string().optional() });
const sendOptions = options({ ...emitOptions.shape, files: z.unknown().optional(), by });
const eventOptions = options({
  after: z.string().optional(),
  follow: z.boolean().optional(),
  signal: abortSignal.optional(),
});

/**
 * A handle on one run. It holds no state, so any process can make one with `client.get(id)`.
 * Where a method takes an `id`, two calls with the same one act once. Where it takes `by`, the run's events name that person.
 */
export class AgentRun<Output = unknown> {
  readonly #server: Server;

  constructor(
    readonly id: string,
    server: Server,
  ) {
    this.#server = server;
  }

  /** Waits for the end, through restarts of workers and server. A failed or cancelled run rejects with AgentRunError. */
  async result(): Promise<RunResult<Output>> {
    const ending = await endingOf(this.#server, this.id);
    if ('code' in ending) throw new AgentRunError(ending);
    return ending as RunResult<Output>;
  }

  /** `executionId` is what Temporal calls the run id. */
  describe(): Promise<RunSummary & { executionId: string }> {
    return describeRun(this.#server, this.id);
  }

  /** The context that the run was started with. It needs no worker. No summary or event holds it, since users see those. */
  context(): Promise<RunContext> {
    return contextOfRun(this.#server, this.id);
  }

  /** What waits for a person in this run and its sub-agents, oldest first. */
  approvals(): Promise<Approval[]> {
    return approvalsToShow(this.#server, this.id);
  }

  /** What else this run and its sub-agents wait for, oldest first. */
  waits(): Promise<Wait[]> {
    return waitsOfRun(this.#server, this.id);
  }

  /** Why workers take the run and cannot go on with it, such as a lost blob or a missing key. Otherwise undefined. */
  whyStalled(): Promise<string | undefined> {
    return stallOfRun(this.#server, this.id);
  }

  /** `queued`: no worker took it within 3 s, and Temporal keeps it until one does. A refusal throws DecisionError. */
  async decide(approvalId: string, decision: Decision, options: { id?: string } = {}): Promise<'applied' | 'queued'> {
    return decide(this.#server, this.id, approvalId, decision, check('options of decide', decideOptions, options).id);
  }

  /** Has a worker check and preview an edit, and decides nothing. A refusal throws DecisionError. */
  previewEdit(approvalId: string, edit: Edit): Promise<EditPreview> {
    return previewEdit(this.#server, this.id, approvalId, edit);
  }

  /** The model reads it before its next call. Two with one `id` count once. A refusal throws SendError or FileError. */
  async send(text: string, options: { id?: string; files?: FileInput[]; by?: string } = {}): Promise<Delivery> {
    const { id, files: given, by } = check('options of send', sendOptions, options);
    const message = unlessRefused(parseMessage({ text, id }));
    const files = await storeForRun(this.#server, this.id, checkFiles(given));
    return send(this.#server, this.id, { ...message, ...filesField(files) }, by);
  }

  /** Delivers an event to a `waitForEvent` tool, now or when one waits for it. Otherwise as `send`. */
  async emit(event: string, payload?: unknown, options: { id?: string } = {}): Promise<Delivery> {
    const { id } = check('options of emit', emitOptions, options);
    return send(this.#server, this.id, unlessRefused(parseEvent({ event, payload: asJson(payload), id })));
  }

  /**
   * Asks the run to stop; a write in flight finishes first. A run that has ended stays as it is: with `undo`, that
   * throws UndoError.
   */
  async cancel(options: { undo?: boolean; id?: string; by?: string } = {}): Promise<void> {
    await cancel(this.#server, this.id, check('options of cancel', cancelOptions, options));
  }

  /**
   * Continues a failed, stopped or cancelled run from its last step. `result()` then waits for the new ending.
   * Each limit named here replaces the run's, and counts what was spent before. A refusal throws RetryError.
   */
  async retry(options: { limits?: Limits; id?: string; by?: string } = {}): Promise<void> {
    await retry(this.#server, this.id, check('options of retry', retryOptions, options));
  }

  /** The `code` with which `retry` would be refused, as far as that is known within 3 s. It changes nothing. */
  whyNoRetry(): Promise<RetryErrorCode | undefined> {
    return whyNoRetry(this.#server, this.id);
  }

  /** False if `undo` would be refused or find nothing to reverse, as far as that is known within 3 s. */
  canUndo(): Promise<boolean> {
    return canUndo(this.#server, this.id);
  }

  /**
   * Reverses the side effects of an ended run and its sub-agents, newest first and each at most once. It goes on if this
   * process ends. A refusal throws UndoError.
   */
  async undo(options: UndoOptions = {}): Promise<UndoReport> {
    return undo(this.#server, this.id, check('options of undo', undoOptions, options));
  }

  /** What the run and its sub-agents have done to the world and not undone, oldest first. It needs no worker. */
  sideEffects(): Promise<RunSideEffect[]> {
    return sideEffectsOf(this.#server, this.id);
  }

  /** The unknown outcomes of the run and its sub-agents, open or settled, oldest first. It needs no worker. */
  outcomes(): Promise<FoundOutcome[]> {
    return outcomesOfRun(this.#server, this.id);
  }

  /** What the run has spent on each model, and which of its calls failed. Sub-agents have their own. It needs no worker. */
  totals(): Promise<RunTotals> {
    return totalsOf(this.#server, this.id);
  }

  /** What a step asked of its model, before middleware. It needs no worker. Throws RequestNotFoundError. */
  request(step: number): Promise<StepRequest> {
    return requestOf(this.#server, this.id, step);
  }

  /** The run's whole story as JSON, to rehearse it with. It holds the context and the files, and needs no worker. */
  recording(): Promise<Recording> {
    return recorder().recordingOf(this.#server, this.id);
  }

  /** What happened in the run and its sub-agents, and then what happens, up to its `end`. */
  events(options: EventOptions = {}): AsyncIterable<RunEvent> {
    return eventsOf(this.#server, this.id, check('options of events', eventOptions, options));
  }
}
