import { randomBytes } from 'node:crypto';
import { Client } from '@temporalio/client';
import { z } from 'zod';
import type { Agent } from '../agent/agent';
import { check, options } from '../agent/definition';
import { idWithin } from '../agent/ids';
import { runInput } from '../agent/run-options';
import { type ConnectOptions, resolveConnection, taskQueueOf } from '../connection';
import { checkFiles, type FileInput } from '../files/input';
import { readFile, storeFiles } from '../files/store';
import {
  type Approval,
  areFileRefs,
  type FileRef,
  filesField,
  type KeyRecords,
  type Pause,
  type PauseScope,
  type Replaced,
  type RunOptions,
  type Settlement,
  MAX_ID_BYTES,
  type RunTotals,
  type UndoOptions,
} from '../protocol';
import { abortSignal, AgentRun, undoOptions } from './agent-run';
import { DECISIONS, type ListedDecision } from './audit/decisions';
import { type AuditOptions, auditOptions } from './audit/options';
import { scan } from './audit/scan';
import { type ListedSideEffect, SIDE_EFFECTS } from './audit/side-effects';
import { begin } from './begin';
import { type Allowance, type BudgetAllowance, readBudgets, readQuota } from './allowances';
import { approvalsOfAll, type ApprovalsOptions, approvalsOptions, waitingOptions, waitingRuns } from './approvals';
import { pruneBlobs, type PruneOptions, pruneOptions, type PruneReport } from './blobs/prune';
import { connect } from './transport/connect';
import { RunExistsError } from './errors';
import type { RunFilter } from './filter/filter';
import { forget, type ForgetOptions, forgetOptions, type ForgetReport } from './forget/forget';
import { untilClosed } from './history/executions';
import { Inbox, type InboxEntry } from './inbox';
import { freeKey, type FreeKeyOptions, freeKeyOptions, type KeyOptions, keyOptions, readKey } from './keys';
import { type ListOptions, listOptions, listRuns } from './list';
import type { RunSummary } from './listing';
import { listWithTotals } from './totals';
import { priority, type RunPriority } from './priority';
import { findOutcome, type FoundOutcome } from './outcomes/find';
import { type ListedOutcome, listOutcomes, type OutcomesOptions, outcomesOptions } from './outcomes/list';
import { reconcile, type Reconciliation, settle } from './outcomes/settle';
import { TerminatedRuns } from './outcomes/terminated';
import { pause, type PauseOptions, pauseOptions, type PauseReport, pauseScope } from './pauses/pause';
import { listPauses } from './pauses/store';
import { unpause, type UnpauseOptions, unpauseOptions, type UnpauseReport } from './pauses/unpause';
import { ignoreNotFound, Server } from './transport/server';
import { listedRows, type SideEffectsUndone, takeBack } from './taking-back/take-back';
import { AgentThread } from './threads/agent-thread';
import { deleteThread, type DeleteThreadOptions } from './threads/delete';
import { checkLabels } from './threads/labels';
import { checkThreadName } from './threads/name';
import { takerOf } from './threads/taken-ids';
import { checkReplaced, interrupt, steer } from './threads/when-busy';

export type AgentOutput<A> = A extends Agent<infer Output> ? Output : unknown;

export type AgentContext<A> = A extends Agent<unknown, infer Context> ? Context : unknown;

export interface StartOptions<Context = unknown> extends RunOptions {
  context?: RunOptions['context'] & Context;
  /** The run's workflow id. It can be used once for as long as Temporal keeps the run, and once on a thread. Default: a random one. */
  id?: string;
  /** Images, PDFs and text files for the model. A refusal throws FileError. */
  files?: FileInput[];
  /** Aborting it cancels the run. */
  signal?: AbortSignal;
  /**
   * For a thread that has an open run. `queue`, the default, waits behind it. `steer` sends it the input as a message,
   * and returns that run. `interrupt` cancels it, with no undo.
   */
  whenBusy?: 'queue' | 'steer' | 'interrupt';
  /**
   * Rewinds the thread to this message, whose place the input takes. Its open runs are cancelled. What the dropped turns
   * have done stands, and is not repeated unless a person approves.
   */
  replaces?: Replaced;
  priority?: RunPriority;
}

const { agent, input, inputId, ...runOptions } = runInput.shape;
const runId = z.string().regex(/^[^\p{C}]{1,200}$/u, 'expected 1 to 200 printable characters');
const request = z.object({ agent, input });
const startOptions = options({
  ...runOptions,
  id: runId.optional(),
  files: z.unknown().optional(),
  priority: priority.optional(),
  signal: abortSignal.optional(),
  whenBusy: z.enum(['queue', 'steer', 'interrupt']).default('queue'),
})
  .refine(({ whenBusy, thread, delay }) => whenBusy === 'queue' || (thread !== undefined && delay === undefined), {
    path: ['whenBusy'],
    error: '"steer" and "interrupt" need a thread, and cannot have a delay',
  })
  .refine(
    ({ replaces, whenBusy, thread, delay }) =>
      !replaces || (thread !== undefined && delay === undefined && whenBusy !== 'steer'),
    {
      path: ['replaces'],
      error: 'needs a thread, and cannot steer or have a delay',
    },
  );
const fileRef = z.custom<FileRef>(
  (file) => areFileRefs([file]),
  'expected one of the `files` of an event or a message',
);
const threadName = runOptions.thread.unwrap();
const outcomeId = z.union([runId, z.object({ id: runId }).transform(({ id }) => id)], 'expected an outcome or its id');
const counted = z.union([z.string().min(1), z.number()], 'expected text or a number').transform(String);
const deleteOptions = options({
  cancel: z.boolean().optional(),
  runs: z.boolean().optional(),
  keepIds: z.boolean().optional(),
});
const connectOptions = options({
  address: z.string().optional(),
  namespace: z.string().optional(),
  taskQueue: z.string().optional(),
  encryptionKeys: z.array(z.string()).optional(),
  blobStore: z.string().optional(),
  dataConverter: z.object().optional(),
});

export class AgentClient {
  readonly taskQueue: string;
  readonly #server: Server;
  readonly #terminated: TerminatedRuns;
  readonly #inbox: Inbox;
  #disconnect?: () => Promise<void>;

  /** Rejects, naming the address, if Temporal cannot be reached. No worker has to run. */
  static async connect(options: ConnectOptions = {}): Promise<AgentClient> {
    check('options of connect', connectOptions, options);
    const { namespace, taskQueue, dataConverter, ...resolved } = await resolveConnection(options);
    const { connection, disconnect } = await connect(resolved.connection, namespace);
    const client = new AgentClient(new Client({ connection, namespace, dataConverter }), { taskQueue });
    client.#disconnect = disconnect;
    client.#server.storeMayBeForeign = resolved.storeMayBeForeign;
    return client;
  }

  /** Wraps your own Temporal client, with its namespace and data converter. */
  constructor(
    readonly temporal: Client,
    options: { taskQueue?: string } = {},
  ) {
    this.taskQueue = taskQueueOf(options);
    this.#server = new Server(temporal);
    this.#terminated = new TerminatedRuns(this.#server, this.taskQueue);
    this.#inbox = new Inbox(this.#server, this.taskQueue, this.#terminated);
  }

  /** Resolves once Temporal has stored the run. `start<typeof agent>(…)` types its output and context. */
  async start<A extends Agent = Agent>(
    agent: string,
    input: string,
    options: StartOptions<AgentContext<A>> = {},
  ): Promise<AgentRun<AgentOutput<A>>> {
    check('run', request, { agent, input });
    const { id, signal, whenBusy, priority, files: given, ...rest } = check('run', startOptions, options);
    const checked = checkFiles(given);
    signal?.throwIfAborted();
    if (rest.thread !== undefined) await checkThreadName(this.#server, rest.thread);
    if (rest.thread !== undefined) await checkLabels(this.#server, rest.thread, rest);
    // A request that arrives twice must not store files, steer or cancel, even if its first run has been deleted.
    const taker = id === undefined ? undefined : await this.#takerOf(id, rest.thread);
    if (taker !== undefined && taker === id) throw new RunExistsError(id);
    if (taker !== undefined) return this.get<A>(taker);
    if (rest.replaces) await checkReplaced(this.#server, rest.thread!, rest.replaces);
    const runId = check('run id', idWithin(MAX_ID_BYTES.run), id ?? `run-${randomBytes(8).toString('hex')}`);
    const files = filesField(await storeFiles(checked, this.#server.blobs, { runId, thread: rest.thread }));
    if (checked.length > 0) signal?.throwIfAborted();
    if (whenBusy === 'interrupt' || rest.replaces) await interrupt(this.#server, rest.thread!, rest, id);
    const start = { id: runId, taskQueue: this.taskQueue, priority };
    const named = rest.thread !== undefined && (id !== undefined || rest.replaces) ? { inputId: runId } : {};
    const nextRun = { ...start, options: { agent, ...rest, ...named, thread: rest.thread! } };
    const steered =
      whenBusy === 'steer' ? await steer(this.#server, { message: { text: input, ...files, id }, nextRun }) : undefined;
    const run = this.get<A>(
      steered ?? (await begin(this.temporal, { agent, input, ...files, ...rest, ...named }, start)),
    );
    if (signal) this.#cancelOnAbort(run, signal);
    return run;
  }

  get<A extends Agent = Agent>(id: string): AgentRun<AgentOutput<A>> {
    return new AgentRun(check('run id', z.string().min(1), id), this.#server);
  }

  /** The bytes of a file that an event or a message names. It needs no worker. Rejects with a BlobError. */
  async readFile(file: FileRef): Promise<Uint8Array> {
    return readFile(check('file', fileRef, file), this.#server.blobs);
  }

  /** The namespace's runs, sub-agents included, newest first. */
  list(options: ListOptions = {}): AsyncIterable<RunSummary> {
    return listRuns(this.#server, this.taskQueue, check('options of list', listOptions, options));
  }

  /** As `list`, with the `totals` that the listing has. For a run that lacks them, such as an open one, call `totals()`. */
  listWithTotals(options: ListOptions = {}): AsyncIterable<RunSummary & { totals?: RunTotals }> {
    return listWithTotals(this.#server, this.taskQueue, check('options of list', listOptions, options));
  }

  /** What the namespace's runs and sub-agents have done to the world, newest first. It needs no worker. */
  sideEffects(options: AuditOptions = {}): AsyncIterable<ListedSideEffect> {
    return scan(this.#server, this.taskQueue, SIDE_EFFECTS, check('options of sideEffects', auditOptions, options));
  }

  /**
   * Reverses these rows of `sideEffects()` and no other call, newest first and each at most once. It needs the runs'
   * workers. A run that is open is told. Trouble with a run goes into the report, and does not stop the others.
   */
  async undoSideEffects(rows: ListedSideEffect[], options: UndoOptions = {}): Promise<SideEffectsUndone> {
    check('rows of undoSideEffects', listedRows, rows);
    return takeBack(this.#server, rows, check('options of undoSideEffects', undoOptions, options));
  }

  /** What became of their approvals, rejections and expiries included, newest first. It needs no worker. */
  decisions(options: AuditOptions = {}): AsyncIterable<ListedDecision> {
    return scan(this.#server, this.taskQueue, DECISIONS, check('options of decisions', auditOptions, options));
  }

  /** What waits for a person in the whole namespace, oldest first. Large arguments may be `truncated`. */
  async approvals(options: ApprovalsOptions = {}): Promise<Approval[]> {
    return approvalsOfAll(this.#server, this.taskQueue, check('options of approvals', approvalsOptions, options));
  }

  /** The open runs that wait, in no order, each with its own `approvals` and `waits`. It takes one listing. */
  async waiting(filter: Omit<RunFilter, 'state'> = {}): Promise<RunSummary[]> {
    const which = check('filter of waiting', waitingOptions, filter);
    return (await waitingRuns(this.#server, this.taskQueue, which)).map(({ run }) => run);
  }

  /**
   * Approvals, questions and unknown outcomes, oldest first, for pages that poll. All calls share one listing of the
   * namespace, so it can be some seconds old, and they share its entries, which must not be changed.
   */
  async inbox(filter: Omit<RunFilter, 'state'> = {}): Promise<InboxEntry[]> {
    return this.#inbox.read(check('filter of inbox', waitingOptions, filter));
  }

  /** The namespace's unknown outcomes that nobody has settled, of open and ended runs, oldest first. */
  async unknownOutcomes(options: OutcomesOptions = {}): Promise<ListedOutcome[]> {
    const which = check('options of unknownOutcomes', outcomesOptions, options);
    return listOutcomes(this.#server, this.taskQueue, await this.#terminated.fileAll(), which);
  }

  /** One outcome, also after it was settled. Undefined if Temporal has none with this id. */
  async unknownOutcome(id: string): Promise<FoundOutcome | undefined> {
    return findOutcome(this.#server, this.#terminated, check('outcome', outcomeId, id));
  }

  /** Records what a person has found out, and releases what the outcome held back. Rejects with a SettleError. */
  async settle(outcome: string | { id: string }, settlement: Settlement): Promise<void> {
    await settle(this.#server, this.#terminated, check('outcome', outcomeId, outcome), settlement);
  }

  /** Asks the tool's `reconcile` again. Unless its answer is `unknown`, that settles the outcome. */
  async reconcile(outcome: string | { id: string }): Promise<Reconciliation> {
    return reconcile(this.#server, this.#terminated, check('outcome', outcomeId, outcome));
  }

  /**
   * Holds the side effects that match `scope`, in the whole namespace. Once it has resolved, which takes a few seconds,
   * none of them begins on any worker. `{}` is everything. It needs no worker.
   */
  async pause(scope: PauseScope, options: PauseOptions = {}): Promise<PauseReport> {
    const which = check('scope of pause', pauseScope, scope);
    return pause(this.#server, this.taskQueue, which, check('options of pause', pauseOptions, options));
  }

  /** Lifts the pause that has exactly this scope, and wakes 50 held runs a second. Throws PauseError if there is none. */
  async unpause(scope: PauseScope, options: UnpauseOptions = {}): Promise<UnpauseReport> {
    const which = check('scope of unpause', pauseScope, scope);
    return unpause(this.#server, this.taskQueue, which, check('options of unpause', unpauseOptions, options));
  }

  /** The namespace's pauses, oldest first. */
  pauses(): Promise<Pause[]> {
    return listPauses(this.#server);
  }

  /** What a tool's key remembers, and who has freed it. `key` is what the tool's `key` gives. */
  async key(tool: string, key: string | number, options: KeyOptions = {}): Promise<KeyRecords> {
    const which = check('options of key', keyOptions, options);
    return readKey(this.#server, check('tool', z.string().min(1), tool), check('key', counted, key), which);
  }

  /** Lets the next call with this key run as a new action, as after a reversal by hand. A refusal throws KeyError. */
  async freeKey(tool: string, key: string | number, options: FreeKeyOptions): Promise<KeyRecords> {
    const given = check('options of freeKey', freeKeyOptions, options);
    return freeKey(this.#server, check('tool', z.string().min(1), tool), check('key', counted, key), given);
  }

  /** What is used and left of a tool's quota. `by` is what the quota's `by` gives. */
  async quota(tool: string, by: string | number): Promise<Allowance> {
    return readQuota(this.#server, check('tool', z.string().min(1), tool), check('by', counted, by));
  }

  /** The budgets of `by` that runs have drawn on in this UTC day or month. */
  async budgets(by: string | number): Promise<BudgetAllowance[]> {
    return readBudgets(this.#server, check('by', counted, by));
  }

  /** A handle on a thread's conversation. The thread does not have to exist. */
  thread(id: string): AgentThread {
    return new AgentThread(check('thread', threadName, id), this.#server, this.taskQueue);
  }

  /** Forgets a thread's conversation, spending and unknown outcomes. False if there was nothing to delete. */
  async deleteThread(thread: string, options: DeleteThreadOptions = {}): Promise<boolean> {
    check('thread', threadName, thread);
    const given = check('options of deleteThread', deleteOptions, options);
    // Only its history knows of the call that a terminated run had in flight.
    if (given.runs) await this.#terminated.fileAll();
    return deleteThread(this.#server, thread, given);
  }

  /** Removes everything of the runs that have these labels, and waits until it is gone. A refusal throws ForgetError. */
  async forget(options: ForgetOptions): Promise<ForgetReport> {
    return forget(this.#server, this.taskQueue, this.#terminated, check('options of forget', forgetOptions, options));
  }

  /** Deletes the blobs that no history of the namespace refers to. It is safe while runs go on. */
  async pruneBlobs(options: PruneOptions = {}): Promise<PruneReport> {
    return pruneBlobs(this.#server, check('options of pruneBlobs', pruneOptions, options));
  }

  /** Ends this client's waits; the runs go on. A wrapped client's connection stays open. */
  async close(): Promise<void> {
    this.#server.close();
    await this.#disconnect?.();
  }

  /** The run that has this id, or that an earlier start with this id has steered and that has ended. */
  async #takerOf(id: string, thread?: string): Promise<string | undefined> {
    if (await this.#server.describeWorkflow({ id }).catch(ignoreNotFound)) return id;
    return thread === undefined ? undefined : takerOf(this.#server, thread, id);
  }

  #cancelOnAbort(run: AgentRun, given: AbortSignal): void {
    // Listen on a copy: many runs may share one signal, and Node warns of more than ten listeners on it.
    const signal = AbortSignal.any([given]);
    const cancel = () => {
      run.cancel().catch((error: Error) => process.emitWarning(`Could not cancel run "${run.id}": ${error.message}`));
    };
    if (signal.aborted) return cancel();
    signal.addEventListener('abort', cancel);
    const forget = () => signal.removeEventListener('abort', cancel);
    untilClosed(this.#server, run.id).then(forget, forget);
  }
}
