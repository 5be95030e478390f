import { RawValue } from '@temporalio/common';
import { z } from 'zod';
import { check, options } from '../../agent/definition';
import { appendedMessages, runInput } from '../../agent/run-options';
import { SET_A_STORE } from '../../blobs';
import {
  type Appended,
  type FileRef,
  filesField,
  isNotice,
  type JsonObject,
  MAX_BYTES,
  type Message,
  QUERIES,
  SIGNALS,
  type ThreadClaim,
  type ThreadMessage,
  threadWorkflowId,
  WORKFLOWS,
} from '../../protocol';
import { jsonBytes } from '../../text';
import { isOpen, type RunSummary } from '../listing';
import { query } from '../transport/query';
import { ignoreNotFound, type Server } from '../transport/server';
import { threadStart } from './join';
import { checkLabels } from './labels';
import { latestRuns, type ThreadRunsOptions } from './latest-runs';
import { checkThreadName } from './name';
import { maxBytesOf } from './recent';
import { currentMessages } from './state';

export interface ConversationMessage {
  role: 'user' | 'assistant' | 'tool';
  content: string;
  files?: FileRef[];
  /** The calls of an assistant's message. Their results are the next messages, in this order. */
  calls?: { name: string; args: JsonObject }[];
  /** The content is what the model was told of a failed call or an unusable reply. */
  failed?: true;
  /** Holdfast wrote this for the model. Its role is `user`, but no person said it. */
  notice?: true;
  /** What Holdfast told the model of files that it took out of this message. */
  leftOut?: string[];
}

const runsOptions = options({
  limit: z.int().positive().default(50),
  before: z.string().min(1).optional(),
  open: z.boolean().optional(),
});
const appendOptions = options({ labels: runInput.shape.labels, varyingLabels: runInput.shape.varyingLabels });

/** A handle on one thread's conversation. */
export class AgentThread {
  readonly #server: Server;
  readonly #taskQueue: string;

  constructor(
    readonly id: string,
    server: Server,
    taskQueue: string,
  ) {
    this.#server = server;
    this.#taskQueue = taskQueue;
  }

  /** Oldest first. An open run adds its messages when it ends. A worker has to answer. */
  async messages(): Promise<ConversationMessage[]> {
    const server = this.#server;
    const id = threadWorkflowId(this.id);
    const found = await server.describeWorkflow({ id }).catch(ignoreNotFound);
    const info = found?.workflowExecutionInfo;
    if (!info || !isOpen(info)) return [];
    const noWorker = () =>
      new Error(
        `No worker answered for thread ${JSON.stringify(this.id)}. Start one on task queue "${info.taskQueue}".`,
      );
    return (await query<Message[]>(server, { id }, QUERIES.conversation, { noWorker })).map(shown);
  }

  /** Its latest runs that Temporal still has, newest first and without sub-agents. It needs no worker. */
  async runs(options: ThreadRunsOptions = {}): Promise<RunSummary[]> {
    return latestRuns(this.#server, this.id, check('options of runs', runsOptions, options));
  }

  /**
   * Starts no run. While a run has the turn they wait, and follow its messages: to reach that run, use `send`.
   * With `labels`, it throws ThreadLabelsError if the thread belongs to others.
   */
  async append(messages: ThreadMessage[], options: ThreadClaim = {}): Promise<void> {
    const given = check('options of append', appendOptions, options);
    // Labels that are undefined by mistake are checked like any that are missing.
    const claim = 'labels' in options ? given : undefined;
    const checked = check('messages', appendedMessages, messages);
    if (checked.length === 0) return;
    await checkThreadName(this.#server, this.id);
    if (claim) await checkLabels(this.#server, this.id, claim);
    const hasStore = this.#server.store !== undefined;
    await checkRoom(this.#server, this.id, checked, hasStore);
    await this.#server.temporal.workflow.signalWithStart(WORKFLOWS.thread, {
      ...threadStart(this.id, this.#taskQueue, given),
      signal: SIGNALS.append,
      // Plain JSON whatever the payload converter is, as from the `temporal` CLI.
      signalArgs: [new RawValue({ messages: checked, hasStore, claim } satisfies Appended)],
    });
    // Another tenant may have begun the thread at the same moment, and the thread then drops these messages.
    if (claim) await checkLabels(this.#server, this.id, claim);
  }
}

async function checkRoom(server: Server, thread: string, messages: Message[], hasStore: boolean): Promise<void> {
  const limit = hasStore ? MAX_BYTES.threadWithStore : MAX_BYTES.thread;
  if ((await maxBytesOf(server, thread)) + jsonBytes(messages) <= limit) return;
  const bytes = jsonBytes([...(await currentMessages(server, thread)), ...messages]);
  if (bytes <= limit) return;
  const problem = `Thread ${JSON.stringify(thread)} would have ${bytes} bytes, over the limit of ${limit}.`;
  const advice = hasStore ? '' : ` A blob store raises the limit. ${SET_A_STORE}`;
  throw new Error(`Nothing was appended. ${problem} A run on the thread compacts it.${advice}`);
}

function shown(message: Message): ConversationMessage {
  const { role, content } = message;
  if (message.role === 'assistant') return { role, content, ...(message.calls && { calls: message.calls }) };
  return {
    role,
    content,
    ...filesField(message.files),
    ...(message.error && { failed: true }),
    ...(isNotice(message) && { notice: true }),
    ...(message.leftOut && { leftOut: message.leftOut }),
  };
}
