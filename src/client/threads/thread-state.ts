/** A thread's queue and conversation, as a client rebuilds them from the events of its history. */
import {
  fitsThread,
  isLabelled,
  isWorkflowId,
  type Labels,
  type Message,
  parseAppended,
  parseStoredMessage,
  parseThreadLeave,
  type TakenId,
  type ThreadClaim,
  type ThreadMemory,
  type ThreadTurn,
  withIdsOf,
} from '../../protocol';
import type { HistoryEvent } from '../transport/sdk-internals';

/** Where a reading begins: what an execution took over from the one before, or a snapshot. */
export interface Carried {
  memory?: ThreadMemory;
  queue?: string[];
  held?: Message[];
  turnGivenTo?: string;
  labels?: Labels;
  lastToLeave?: string;
  takenIds?: TakenId[];
}

export class ThreadState {
  readonly queue: Set<string>;
  left: string[];
  readonly joined: Set<string>;
  /** Those that were in the queue when the reading began. */
  readonly queuedBefore: string[];
  readonly refused = new Set<string>();
  messages: Message[];
  /** Appended, and not yet part of the conversation that a run was given. */
  held: Message[];
  takenIds: TakenId[];
  /** Of the conversation at the latest turn, as the thread measured it. */
  digest?: string;
  /** The run that has the turn. */
  private holder?: string;
  private labels: Labels;
  /** Who sent each message that came with labels. The thread may take its own labels only afterwards. */
  private readonly claims = new Map<Message, ThreadClaim>();

  constructor(
    public last: HistoryEvent,
    carried?: Carried,
    /** Bounds the size of the messages before `messages`, if the reading began at a snapshot. */
    readonly unreadBytes = 0,
  ) {
    this.queuedBefore = carried?.queue ?? [];
    this.queue = new Set(carried?.queue);
    this.left = carried?.lastToLeave === undefined ? [] : [carried.lastToLeave];
    this.messages = carried?.memory?.messages.filter(parseStoredMessage) ?? [];
    this.held = carried?.held?.filter(parseStoredMessage) ?? [];
    this.takenIds = carried?.takenIds ?? [];
    this.holder = carried?.turnGivenTo;
    this.joined = new Set(carried?.queue);
    this.labels = carried?.labels ?? {};
  }

  get allMessages(): Message[] {
    return [...this.messages, ...this.held];
  }

  join(runId: unknown): void {
    if (!isWorkflowId(runId)) return;
    // A run that finds the queue empty has the turn at once, and can leave before the thread has signalled it.
    if (this.queue.size === 0) this.giveTurn(runId);
    this.queue.add(runId);
    this.joined.add(runId);
    this.refused.delete(runId);
  }

  refuse(runId: string): void {
    this.queue.delete(runId);
    this.left = this.left.filter((each) => each !== runId);
    this.refused.add(runId);
  }

  belongTo(labels: Labels = {}): void {
    this.labels = labels;
    const isKept = (message: Message) => !this.claims.has(message) || fitsThread(labels, this.claims.get(message)!);
    this.messages = this.messages.filter(isKept);
    this.held = this.held.filter(isKept);
  }

  private hold(messages: Message[], claim?: ThreadClaim): void {
    if (claim && !fitsThread(this.labels, claim)) return;
    if (claim && isLabelled(claim.labels)) for (const message of messages) this.claims.set(message, claim);
    this.held.push(...messages);
  }

  append(signal: unknown): void {
    const { messages = [], claim } = parseAppended(signal) ?? {};
    this.hold(messages, claim);
  }

  giveTurn(runId: string, turn?: ThreadTurn | null): void {
    const { length = Infinity, digest } = turn?.conversation ?? {};
    this.queue.add(runId);
    this.holder = runId;
    this.digest = digest;
    this.messages = [...this.messages, ...this.held.splice(0, length - this.messages.length)];
  }

  /** `sender` is the run that signalled. History names it outside the payload, so it is known with no key. */
  leave(signal: unknown, sender?: string | null): void {
    const leave = parseThreadLeave(signal);
    const { runId, memory, said = [], claim } = leave ?? {};
    if (leave?.idHashes && this.queue.has(leave.runId)) this.takenIds = withIdsOf(leave, this.takenIds);
    if (runId !== undefined && runId === this.holder) {
      if (memory) this.messages = [...this.messages.slice(0, memory.keep), ...memory.messages];
      this.holder = undefined;
    }
    this.hold(said, claim);
    if (!sender || this.refused.has(sender)) return;
    this.queue.delete(sender);
    this.left.push(sender);
  }
}
