import { type Agent, contextSchemasOf, misnamedTools } from '../agent/agent';
import { whyUnfit } from '../agent/context';
import { describeIssues } from '../agent/definition';
import type { Model } from '../agent/model';
import { runInput } from '../agent/run-options';
import { hashOf } from '../agent/shared-ids';
import {
  type Activities,
  type Limits,
  type ModelPolicy,
  type Refusal,
  REVISION,
  type RunErrorCode,
  type RunInput,
  type RunOptions,
  taskMessage,
} from '../protocol';
import { isObject, jsonBytes } from '../text';
import { type Agents, queueOf } from './agents';
import type { Attempt } from './attempt';
import { callUserCode, PATIENCE_MS } from './deadline';
import { errorText } from './error-text';
import { offeredTools } from './offered-tools';
import type { Services } from './services';
import { budgetsOf } from './shared';

const DEFAULT_LIMITS: Limits<number> = { modelCalls: 25, repeats: 2, failures: 5 };
/** For the recovery guide, and for instructions that are made later. */
const PROMPT_ALLOWANCE = 600;
/** Every run on a thread meets these before its first request, which their markers would delay. */
const CHANGES_ON_THREAD = ['thread-by-reference', 'publish-late-turn'];

export const refusal = (code: RunErrorCode, cause: unknown): Refusal => ({
  type: 'refused',
  code,
  message: errorText(cause),
});

const defined = (limits: Limits<number> = {}) =>
  Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== undefined));

function policyOf(model: Model, taskQueue: string): ModelPolicy {
  const { name, timeoutMs, retry, contextWindow, stream, local } = model;
  const usd = model.cost({ inputTokens: 1_000, cachedTokens: 0, outputTokens: 0 });
  const usdPerInputToken = usd === undefined ? undefined : usd / 1_000;
  return {
    name,
    timeoutMs,
    retry,
    contextWindow,
    usdPerInputToken,
    stream,
    local,
    taskQueue: queueOf(model, taskQueue),
  };
}

async function refusalOfContext(agent: Agent, { context = {}, allowTools }: RunOptions): Promise<Refusal | undefined> {
  try {
    for (const schema of contextSchemasOf(agent, allowTools)) {
      const problem = await callUserCode('context', PATIENCE_MS.question, () => whyUnfit(schema, context));
      const whose = schema === agent.contextSchema ? '' : ' A sub-agent requires this.';
      if (problem) return refusal('invalid_input', `Invalid run: ${problem}.${whose}`);
    }
    return undefined;
  } catch (error) {
    return refusal('agent_code_failed', `The run's context could not be checked. ${errorText(error)}`);
  }
}

function agentOf(agents: Agents, given: unknown) {
  if (!isObject(given) || typeof given.agent !== 'string') return undefined;
  return given.refuseSubAgent ? agents.findTopLevel(given.agent) : agents.find(given.agent);
}

/** Checks a run's input, and states the policy that the run keeps to its end. */
export async function open(
  { agents, traces, transcripts }: Services,
  given: unknown,
  attempt: Attempt,
): ReturnType<Activities['holdfast.open']> {
  const agent = agentOf(agents, given);
  const hasOnEnd = agent?.definition.onEnd ? true : undefined;
  const parsed = runInput.safeParse(given);
  if (!parsed.success)
    return { ...refusal('invalid_input', `Invalid run: ${describeIssues(parsed.error)}.`), hasOnEnd };
  const input = parsed.data;
  if (!agent) return refusal('unknown_agent', agents.missing(input.agent, attempt.taskQueue));

  const problem = misnamedTools(agent, input);
  if (problem) return { ...refusal('invalid_input', problem), hasOnEnd };
  const unfit = await refusalOfContext(agent, input);
  if (unfit) return { ...unfit, hasOnEnd };
  let budgets;
  try {
    budgets = await budgetsOf(agent, input.context ?? {});
  } catch (error) {
    return { ...refusal('agent_code_failed', `The run's budget is not known. ${errorText(error)}`), hasOnEnd };
  }

  const { instructions, threadLimits, onLimit = 'answer', onFailure, onApproval } = agent.definition;
  const registered = await attempt.searchAttributes();
  const perTool = { ...agent.limits.perTool, ...input.limits?.perTool };
  return {
    type: 'opened',
    taskRef: transcripts.keep(taskMessage(given as RunInput)),
    policy: {
      revision: REVISION,
      rules: attempt.blobs ? 2 : undefined,
      changes: input.thread === undefined ? undefined : CHANGES_ON_THREAD,
      limits: { ...DEFAULT_LIMITS, ...defined(agent.limits), ...defined(input.limits), perTool },
      threadLimits,
      budgets,
      thread: input.thread === undefined ? undefined : { name: input.thread, hash: hashOf(input.thread) },
      onLimit: input.onLimit ?? onLimit,
      onFailure,
      approvalTimeoutMs: agent.approvalTimeoutMs,
      outageTimeoutMs: agent.outageTimeoutMs,
      models: agent.models.map((model) => policyOf(model, attempt.taskQueue)),
      promptBytes: jsonBytes([instructions, offeredTools(agent, input, [])]) + PROMPT_ALLOWANCE,
      delayMs: input.delay,
      hasOnEnd,
      untrusted: agent.untrusted,
      authorizes: agent.definition.authorize ? true : undefined,
      notifies: onApproval ? true : undefined,
      hasOnApprovalClosed: agent.definition.onApprovalClosed ? true : undefined,
      labels: input.labels,
      searchAttributes: registered !== 'none',
      labelsAttribute: registered === 'all' ? true : undefined,
      trace: traces.begin(agent.name, attempt.runId, input.thread),
    },
  };
}
