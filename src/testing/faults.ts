import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { AgentActivities } from '../activities';
import { STOP_MS } from '../activities/tool/run-tool';
import type { Agent, AgentTool } from '../agent/agent';
import { options } from '../agent/definition';
import { ModelError, ToolError } from '../agent/errors';
import type { Model } from '../agent/model';
import type { Tool, ToolContext } from '../agent/tool';
import { standInFor, unlistedIn } from '../agent/unlisted-tools';
import { withBadGateway } from './bad-gateway';

export interface Fault {
  type: 'timeout' | 'rate_limit' | 'lost_worker' | 'server_error' | 'late_commit';
  /** Without it, the fault hits the model. */
  tool?: string;
  /** How many attempts it hits, from the first. Default 1. */
  times?: number;
  /** Default true: a tool's code runs, and then its result is lost. A rate limit always comes first. */
  ran?: boolean;
}

/** One time that a tool's code ran. */
export interface MadeCall {
  tool: string;
  args: unknown;
  idempotencyKey: string;
  /** It was the tool's `undo`. */
  undo?: true;
  /** With `reachedTool: false`, the tool's code saw nothing of the fault, so its own error handling was not tested. */
  fault?: { type: Fault['type']; reachedTool: boolean };
}

export const fault = options({
  type: z.enum(['timeout', 'rate_limit', 'lost_worker', 'server_error', 'late_commit']),
  tool: z.string().optional(),
  times: z.int().positive().default(1),
  ran: z.boolean().default(true),
}).refine(({ type, tool }) => type !== 'late_commit' || tool !== undefined, 'a late_commit needs a tool');

const MODEL_KINDS = { timeout: 'timeout', rate_limit: 'rate_limited', server_error: 'transient' } as const;

const NOT_REACHED = "It did not reach the tool's code, so the tool's own error handling was not tested.";

/** The faults that are still to come, and the calls that were made. */
export class Faults {
  readonly calls: MadeCall[] = [];
  private readonly copies = new Map<Agent, Agent>();

  constructor(
    private readonly planned: z.output<typeof fault>[],
    private readonly replacementModel?: Model,
  ) {}

  /** Takes the next fault of a tool or of the model, if it is of one of these types. */
  take<Type extends Fault['type']>(
    tool: string | undefined,
    ...types: Type[]
  ): { type: Type; ran: boolean } | undefined {
    const next = this.next(tool);
    const type = types.find((each) => each === next?.type);
    if (!next || !type) return undefined;
    next.times--;
    return { type, ran: next.ran };
  }

  /** Runs an attempt whose worker is lost before it can give its result. */
  async lose(attempt: () => Promise<unknown>, tool: string): Promise<void> {
    const before = this.calls.length;
    await attempt().catch(() => {});
    const call = this.calls.slice(before).find((each) => each.tool === tool);
    if (call) call.fault ??= { type: 'lost_worker', reachedTool: false };
  }

  private next(tool: string | undefined) {
    return this.planned.find((each) => each.tool === tool && each.times > 0);
  }

  /** Leaves a write that is to commit late no time, so that a test need not wait for its timeout. */
  hurry(activities: AgentActivities): AgentActivities {
    return {
      ...activities,
      'holdfast.tool': (call, attempt) => {
        const isLate = !call.undo && this.next(call.tool)?.type === 'late_commit';
        return activities['holdfast.tool'](call, isLate ? { ...attempt, claim: () => Promise.resolve(1) } : attempt);
      },
    };
  }

  /** A copy of `agent` and its sub-agents whose tools and models suffer the faults. */
  inject(agent: Agent): Agent {
    const copy = this.copies.get(agent) ?? {
      ...agent,
      definition: { ...agent.definition, tools: agent.definition.tools?.map((tool) => this.onceListed(tool)) },
      models: agent.models.map((model) => this.model(model)),
      tools: new Map([...agent.tools].map(([name, tool]) => [name, this.tool(tool)])),
    };
    this.copies.set(agent, copy);
    return copy;
  }

  /** The tools of a server that was down come from its stand-in in the definition. */
  private onceListed(tool: Tool): Tool {
    const unlisted = unlistedIn(tool);
    if (!unlisted) return tool;
    return standInFor({
      get cause() {
        return unlisted.cause;
      },
      listed: () => unlisted.listed()?.map((each) => this.tool(each)),
      close: () => unlisted.close(),
    });
  }

  private model(model: Model): Model {
    // A model may be an instance of a class, whose methods and getters a spread would drop.
    const { name, provider, timeoutMs, retry, contextWindow, requestsPerSecond } = model;
    return {
      name,
      provider,
      timeoutMs,
      retry,
      contextWindow,
      requestsPerSecond,
      cost: (tokens) => model.cost(tokens),
      supportsToolChoice: (this.replacementModel ?? model).supportsToolChoice,
      accepts: (this.replacementModel ?? model).accepts,
      complete: (request, io) => {
        const hit = this.take(undefined, 'timeout', 'rate_limit', 'server_error');
        if (hit) throw new ModelError(MODEL_KINDS[hit.type], `Injected ${hit.type}.`);
        return (this.replacementModel ?? model).complete(request, io);
      },
    };
  }

  private tool(tool: Tool): Tool {
    const { name, definition, policy } = tool;
    const record = (args: unknown, { idempotencyKey }: ToolContext, more?: Partial<MadeCall>) =>
      this.calls.push({ tool: name, args, idempotencyKey, ...more });

    const run: Tool['definition']['run'] = async (args, context) => {
      const hit = this.take(name, 'timeout', 'rate_limit', 'server_error', 'late_commit');
      const fault = hit && { type: hit.type, reachedTool: false };
      const runCode = (signal = context.signal) => {
        record(args, context, fault && { fault });
        return definition.run(args, { ...context, signal });
      };
      if (!hit || !fault) return runCode();
      const message = `Injected ${hit.type}. ${NOT_REACHED}`;
      if (hit.type === 'rate_limit') throw new ToolError('rate_limited', message);
      if (hit.type === 'server_error') {
        const gateway = { hitsReads: policy.effect === 'read', onHit: () => (fault.reachedTool = true) };
        const result = hit.ran ? await withBadGateway(gateway, runCode) : undefined;
        if (fault.reachedTool) return result;
        throw Object.assign(new Error(message), { status: 502 });
      }
      if (hit.type === 'late_commit' && policy.effect === 'write') {
        await once(context.signal, 'abort');
        await sleep(STOP_MS * 1.5);
        // It stands for a request that the signal could not stop.
        if (hit.ran) return runCode(new AbortController().signal);
      }
      if (hit.ran) await runCode();
      throw new ToolError('timeout', message);
    };
    const undo: Tool['definition']['undo'] = (args, context) => {
      record(args, context, { undo: true });
      return definition.undo!(args, context);
    };
    // A file tool's mark, by which its changes are kept.
    Object.assign(run, tool.definition.run);
    const agent = tool.policy.agent ? this.inject((tool as AgentTool).agent) : undefined;
    return { ...tool, definition: { ...definition, run, undo: definition.undo && undo }, ...(agent && { agent }) };
  }
}
