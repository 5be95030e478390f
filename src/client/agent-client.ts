import { randomBytes } from 'node:crypto';
import { Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { z } from 'zod';
import type { Agent } from '../agent/agent';
import { check, options } from '../agent/definition';
import { runInput } from '../agent/run-options';
import { type ConnectOptions, resolveConnection, taskQueueOf } from '../connection';
import { type Approval, MEMO_KEY, type RunMemo, type RunOptions, taskOf, WORKFLOWS } from '../protocol';
import { codeSpan } from '../text';
import { abortSignal, AgentRun } from './agent-run';
import { approvalsOfAll } from './approvals';
import { connect } from './transport/connect';
import { RunExistsError } from './errors';
import { untilClosed } from './history/executions';
import { listRuns, type RunSummary } from './listing';
import { Server } from './transport/server';
import { deleteThread, joinThread } from './threads';

export type AgentOutput<A> = A extends Agent<infer Output> ? Output : unknown;

export interface StartOptions extends RunOptions {
  /** The run's workflow id. It can be used once for as long as Temporal keeps the run. Default: a random one. */
  id?: string;
  /** Aborting it cancels the run. */
  signal?: AbortSignal;
}

const { agent, input, ...runOptions } = runInput.shape;
const runId = z.string().regex(/^[^\p{C}]{1,200}$/u, 'expected 1 to 200 printable characters');
const request = z.object({ agent, input });
const startOptions = options({ ...runOptions, id: runId.optional(), signal: abortSignal.optional() });
const listOptions = options({ since: z.date().optional() });
const connectOptions = options({
  address: z.string().optional(),
  namespace: z.string().optional(),
  taskQueue: z.string().optional(),
  encryptionKeys: z.array(z.string()).optional(),
  dataConverter: z.object().optional(),
});

export class AgentClient {
  readonly taskQueue: string;
  readonly #server: Server;
  #disconnect?: () => Promise<void>;

  /** Rejects, naming the address, if Temporal cannot be reached. No worker has to run. */
  static async connect(options: ConnectOptions = {}): Promise<AgentClient> {
    check('options of connect', connectOptions, options);
    const { namespace, taskQueue, dataConverter, ...resolved } = await resolveConnection(options);
    const { connection, disconnect } = await connect(resolved.connection, namespace);
    const client = new AgentClient(new Client({ connection, namespace, dataConverter }), { taskQueue });
    client.#disconnect = disconnect;
    return client;
  }

  /** Wraps your own Temporal client, with its namespace and data converter. */
  constructor(
    readonly temporal: Client,
    options: { taskQueue?: string } = {},
  ) {
    this.taskQueue = taskQueueOf(options);
    this.#server = new Server(temporal);
  }

  /** Resolves once Temporal has stored the run. `start<typeof agent>(…)` types its output. */
  async start<A extends Agent = Agent>(
    agent: string,
    input: string,
    options: StartOptions = {},
  ): Promise<AgentRun<AgentOutput<A>>> {
    check('run', request, { agent, input });
    const { id = `run-${randomBytes(8).toString('hex')}`, signal, ...rest } = check('run', startOptions, options);
    signal?.throwIfAborted();
    const memo: RunMemo = { agent, task: taskOf(input), state: rest.thread === undefined ? 'running' : 'queued' };
    try {
      await this.temporal.workflow.start(WORKFLOWS.run, {
        workflowId: id,
        taskQueue: this.taskQueue,
        args: [{ agent, input, ...rest }],
        // By default Temporal lets a closed id start again, which would repeat that run's side effects.
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        memo: { [MEMO_KEY]: memo },
        staticSummary: codeSpan(`${agent}: ${memo.task}`),
      });
    } catch (error) {
      throw error instanceof WorkflowExecutionAlreadyStartedError ? new RunExistsError(id) : error;
    }

    const run = this.get<A>(id);
    // Joining here queues runs in the order of their starts. If it fails, the run joins its thread by itself.
    if (rest.thread !== undefined) await joinThread(this.temporal, rest.thread, id, this.taskQueue).catch(() => {});
    if (signal) this.#cancelOnAbort(run, signal);
    return run;
  }

  get<A extends Agent = Agent>(id: string): AgentRun<AgentOutput<A>> {
    return new AgentRun(check('run id', z.string().min(1), id), this.#server);
  }

  /** The namespace's runs, sub-agents included, newest first. `since` is the earliest start. */
  list(options: { since?: Date } = {}): AsyncIterable<RunSummary> {
    return listRuns(this.#server, this.taskQueue, check('options of list', listOptions, options).since);
  }

  /** What waits for a person in the whole namespace, oldest first. Large arguments may be `truncated`. */
  approvals(): Promise<Approval[]> {
    return approvalsOfAll(this.#server, this.taskQueue);
  }

  /** Forgets a thread's conversation, spending and unknown outcomes. Its runs keep their own histories. False if there is none. */
  async deleteThread(thread: string): Promise<boolean> {
    return deleteThread(this.#server, check('thread', runOptions.thread.unwrap(), thread));
  }

  /** Ends this client's waits; the runs go on. A wrapped client's connection stays open. */
  async close(): Promise<void> {
    this.#server.close();
    await this.#disconnect?.();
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
