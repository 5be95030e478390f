/**
 * Gives up a local read that keeps killing its worker. Temporal records no attempt of a local activity whose worker
 * dies: it repeats the whole workflow task, without end. So the attempts of that task stand in for the read's.
 * Temporal does not count the loss of a worker that had the run cached, so the read may get one attempt more.
 */
import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { Agents } from '../activities/agents';
import { attemptFailed } from '../activities/attempt';
import { TOOL_BACKOFF, type ToolCall, type ToolOutcome } from '../protocol';

/** Less than the 10 s after which Temporal repeats a workflow task. */
const HEALTHY_FOR_MS = 5_000;
const DESCRIBE_MS = 2_000;

export class LocalReads {
  /** Executions that were just seen to move. A read that follows this worker's model call needs no question. */
  private readonly healthy = new LRUCache<string, true>({ max: 10_000, ttl: HEALTHY_FOR_MS });

  constructor(private readonly agents: Agents) {}

  /** Call this when a model's ordinary activity ends. Only a workflow task that succeeded can have scheduled it. */
  sawProgress(): void {
    this.healthy.set(Context.current().info.workflowExecution!.runId, true);
  }

  /** The failure to return without running `call`, if it is a local read that has used up its attempts. */
  async giveUp(call: ToolCall): Promise<ToolOutcome | undefined> {
    const { info, log } = Context.current();
    if (!info.isLocal) return undefined;
    const lost = await this.lostTasks();
    const { attempts } = this.agents.find(call.agent)?.tools.get(call.tool)?.policy.retry ?? TOOL_BACKOFF;
    if (lost < attempts) return undefined;

    const { agent, tool, callId } = call;
    log.error('local read given up', { runId: info.workflowExecution!.workflowId, agent, tool, callId, lost });
    const message = 'The worker was lost or stopped responding at each attempt.';
    return { type: 'failed', error: { kind: 'timeout', message }, callId, ms: 0 };
  }

  /** Leaves a local model call to an ordinary activity, whose attempts are counted, once a worker has been lost. */
  async refuseAfterLoss(): Promise<void> {
    if ((await this.lostTasks()) > 0) throw attemptFailed('not_local', 'A worker was lost during this step.');
  }

  /** How often the current workflow task was begun and not finished. 0 if Temporal does not say. */
  private async lostTasks(): Promise<number> {
    const { client, info } = Context.current();
    const execution = info.workflowExecution!;
    if (this.healthy.has(execution.runId)) return 0;
    const described = await client
      .withDeadline(Date.now() + DESCRIBE_MS, () =>
        client.workflowService.describeWorkflowExecution({ namespace: client.options.namespace, execution }),
      )
      .catch(() => undefined);
    const lost = (described?.pendingWorkflowTask?.attempt ?? 1) - 1;
    if (lost === 0) this.sawProgress();
    return lost;
  }
}
