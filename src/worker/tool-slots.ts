/**
 * Keeps slow tools from filling a worker. A poll cannot choose its kind of task, so a tool call that finds no free slot
 * is handed back unbegun. Its run then puts it on an overflow queue, where it waits in Temporal and holds nothing here.
 */
import { activityInfo } from '@temporalio/activity';
import type { ActivitySlotInfo, CustomSlotSupplier, WorkerOptions } from '@temporalio/worker';
import { overflowQueueOf, type ToolCall, type ToolOutcome } from '../protocol';

export type ToolActivity = (call: ToolCall) => Promise<unknown>;

const DEFAULT_TOOL_SLOTS = 100;
/** What the SDK gives a worker that does not say. */
const SDK_SLOTS = { activities: 100, workflowTasks: 40 };
/** A local read holds its run's workflow task, so only this share of those may be in one. */
const LOCAL_SHARE = 0.75;

export class ToolSlots {
  private readonly overflowQueue: string;
  private readonly maxRunsReadingLocally: number;
  private free: number;
  /** The overflow queue's polls. They get a slot before a new call does, so that no call waits for ever. */
  private readonly polls = new Set<() => void>();
  /** How many local reads each execution has running. */
  private readonly localReads = new Map<string, number>();

  /** By default, tools get at most half of the worker's slots. */
  constructor(worker: WorkerOptions, slots?: number) {
    const all = worker.maxConcurrentActivityTaskExecutions ?? SDK_SLOTS.activities;
    this.free = slots ?? Math.min(DEFAULT_TOOL_SLOTS, Math.ceil(all / 2));
    this.maxRunsReadingLocally = (worker.maxConcurrentWorkflowTaskExecutions ?? SDK_SLOTS.workflowTasks) * LOCAL_SHARE;
    this.overflowQueue = overflowQueueOf(worker.taskQueue);
  }

  /** The tool activity of the main worker. */
  guard(run: ToolActivity): ToolActivity {
    return async (call) => {
      const { attempt, isLocal, workflowExecution } = activityInfo();
      const reader = isLocal ? workflowExecution!.runId : undefined;
      // Scheduling a later attempt anew would restart its count, and could repeat a write.
      const canWait = attempt === 1 && !call.undo;
      if (canWait && !this.hasRoom(reader))
        return { type: 'busy', taskQueue: this.overflowQueue, callId: call.callId, ms: 0 } satisfies ToolOutcome;

      this.free--;
      if (reader) this.countLocalReads(reader, 1);
      try {
        return await run(call);
      } finally {
        if (reader) this.countLocalReads(reader, -1);
        this.release();
      }
    };
  }

  /** The worker of the overflow queue. It polls only while it holds one of the slots. */
  overflowWorker(run: ToolActivity): WorkerOptions {
    const unused = { type: 'fixed-size', numSlots: 2 } as const;
    const supplier: CustomSlotSupplier<ActivitySlotInfo> = {
      type: 'custom',
      reserveSlot: (_, signal) => this.reserve(signal),
      tryReserveSlot: () => null,
      markSlotUsed() {},
      releaseSlot: () => this.release(),
    };
    return {
      taskQueue: this.overflowQueue,
      activities: { 'holdfast.tool': run },
      maxConcurrentActivityTaskPolls: 1,
      tuner: {
        activityTaskSlotSupplier: supplier,
        workflowTaskSlotSupplier: unused,
        localActivityTaskSlotSupplier: unused,
        nexusTaskSlotSupplier: unused,
      },
    };
  }

  private hasRoom(reader?: string): boolean {
    const takesWorkflowTask = reader !== undefined && !this.localReads.has(reader);
    return this.free > 0 && !(takesWorkflowTask && this.localReads.size + 1 > this.maxRunsReadingLocally);
  }

  private countLocalReads(reader: string, change: number): void {
    const reads = (this.localReads.get(reader) ?? 0) + change;
    if (reads > 0) this.localReads.set(reader, reads);
    else this.localReads.delete(reader);
  }

  private reserve(signal: AbortSignal): Promise<object> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const grant = () => resolve({});
      signal.addEventListener('abort', () => {
        if (this.polls.delete(grant)) reject(signal.reason as Error);
      });
      this.polls.add(grant);
      this.grantPolls();
    });
  }

  private release(): void {
    this.free++;
    this.grantPolls();
  }

  private grantPolls(): void {
    for (const grant of this.polls) {
      if (this.free <= 0) return;
      this.free--;
      this.polls.delete(grant);
      grant();
    }
  }
}
