import { z } from 'zod';
import { DEFAULT_MODEL } from '../models/default-model';
import type {
  Approval,
  ApprovalOutcome,
  BudgetPeriod,
  Decision,
  Duration,
  Failure,
  Limits,
  OnFailure,
  OnLimit,
  RunContext,
  RunEnding,
  RunOptions,
  ThreadLimits,
  UntrustedSources,
} from '../protocol';
import { contextSchema } from './context';
import { atMostDays, callback, check, options } from './definition';
import { FIND_TOOLS, findToolsTool, isDeferred } from './find-tools';
import type { Middleware, RunInfo } from './middleware';
import type { Model } from './model';
import { ANSWER_TOOL, type AnswerFormat, answerFormat } from './output';
import { limits, onLimit, threadLimits } from './run-options';
import { anySchema, toParser } from './schema/read';
import type { DescribedBy, JsonSchema, Schema, StandardSchema } from './schema/types';
import type { Awaitable, Tool } from './tool';
import { unlistedIn, type UnlistedTools } from './unlisted-tools';

/** Bounds what models may use for each `by` in a UTC day or month, over all runs and sub-agents. */
export interface ModelBudget<Context = RunContext> {
  by: (context: Context) => unknown;
  tokens?: number;
  costUsd?: number;
  per: BudgetPeriod;
}

/** The type of an answer. A Standard Schema states it, and plain JSON Schema is read for it. */
type Answer<Output, Given> = [Given] extends [StandardSchema] ? Output : DescribedBy<Given>;

export interface AgentDefinition<Output = string, Context = RunContext, Given = never> {
  name: string;
  /**
   * A run whose context does not fit fails before its first request, and so does a run that could call this agent.
   * The schema only checks: it cannot have defaults or transforms.
   */
  context?: StandardSchema<Context> | JsonSchema;
  instructions: string | ((context: NoInfer<Context>) => Awaitable<string>);
  model: Model;
  /** Tried in order when the model before them fails. */
  fallbacks?: Model[];
  tools?: Tool[];
  /** What comes from outsiders, as in a mailbox: the `input` with every later message and answer, or only their `files`. */
  untrusted?: ('input' | 'files')[];
  /** The answer is validated by this schema. Without it, the answer is text. */
  output?: StandardSchema<Output> | Given;
  /** Default: 25 model calls. */
  limits?: Limits;
  /** Over all runs of one thread. */
  threadLimits?: ThreadLimits;
  budget?: ModelBudget<NoInfer<Context>> | ModelBudget<NoInfer<Context>>[];
  /** Default `answer`: ask the model, with no tools, for its best answer so far. */
  onLimit?: OnLimit;
  /** Default `keep`, and for a sub-agent that of its caller. `undo`: a run that fails reverses its side effects. */
  onFailure?: OnFailure;
  /**
   * How long to wait for models that are down. By default an hour, and not at all for a run's very first request.
   * 0 gives up when the models' `retry` is spent.
   */
  outageTimeout?: Duration;
  /** Default 7 days, and at most 365. An approval that nobody answers is a rejection. */
  approvalTimeout?: Duration;
  /** Tells a chat or a queue that an approval waits. It is retried, so it can run more than once. */
  onApproval?: (approval: Approval, run: RunInfo<NoInfer<Context>>) => unknown;
  /** Called when an approval closes, however it does, and never before its `onApproval`. It is retried too. */
  onApprovalClosed?: (approval: Approval, outcome: ApprovalOutcome, run: RunInfo<NoInfer<Context>>) => unknown;
  /** Asked about every decision, also in this agent's sub-agents. Anything but `true` refuses it. */
  authorize?: (decision: Decision, approval: Approval, run: RunInfo<NoInfer<Context>>) => Awaitable<boolean>;
  /**
   * Called when a run ends, unless it is terminated. It is retried, so it can run more than once.
   * It also hears of a run whose context did not fit, so the schema does not type its `context`.
   */
  onEnd?(ending: RunEnding<Answer<Output, Given>>, run: RunInfo): unknown;
  middleware?: Middleware[];
  /** Words a failed call or an unusable reply for the model. Return undefined to keep Holdfast's wording. */
  wordFailure?: (failure: Required<Failure> & { tool?: string }) => string | undefined;
  /** Default true: a few lines on how to recover from failed calls follow the instructions. */
  recoveryGuide?: boolean;
}

export interface Agent<Output = unknown, Context = unknown> {
  readonly name: string;
  readonly contextSchema?: z.ZodType<Context>;
  readonly definition: AgentDefinition<Output>;
  /** The model, then its fallbacks. */
  readonly models: readonly Model[];
  readonly tools: ReadonlyMap<string, Tool>;
  /** Those of MCP servers that were down when the agent was defined. They are not in `tools`. */
  readonly unlisted?: readonly UnlistedTools[];
  /** Present if outside text can enter its conversations, also through a tool or a sub-agent. */
  readonly untrusted?: UntrustedSources;
  readonly answer?: AnswerFormat;
  readonly limits: Limits<number>;
  readonly approvalTimeoutMs: number;
  readonly outageTimeoutMs?: number;
}

export interface AgentTool extends Tool {
  readonly agent: Agent;
}

const having = <Value>(field: string, message: string) =>
  z.custom<Value>((value) => typeof value === 'object' && value !== null && field in value, message);
const model = having<Model>('complete', `expected a model, such as openai("${DEFAULT_MODEL}")`);

const budget = options({
  by: callback,
  tokens: threadLimits.shape.tokens,
  costUsd: threadLimits.shape.costUsd,
  per: z.enum(['day', 'month']),
}).refine(({ tokens, costUsd }) => (tokens ?? costUsd) !== undefined, 'expected tokens or costUsd');

const agentOptions = options({
  name: z.string().regex(/^[^\s\p{C}]{1,200}$/u, 'expected 1 to 200 characters and no spaces'),
  context: contextSchema.optional(),
  instructions: z.union([z.string(), callback], 'expected text or a function'),
  model,
  fallbacks: z.array(model).default([]),
  tools: z
    .array(having<Tool>('policy', 'expected a tool from defineTool(); spread a list of tools with ...'))
    .default([]),
  untrusted: z.array(z.enum(['input', 'files'])).optional(),
  output: anySchema.optional(),
  limits: limits.default({}),
  threadLimits: threadLimits.optional(),
  budget: z.preprocess((given) => [given ?? []].flat(), z.array(budget)).optional(),
  onLimit: onLimit.optional(),
  onFailure: z.enum(['undo', 'keep']).optional(),
  outageTimeout: z.literal(0).or(atMostDays(365)).optional(),
  approvalTimeout: atMostDays(365).prefault('7d'),
  onApproval: callback.optional(),
  onApprovalClosed: callback.optional(),
  authorize: callback.optional(),
  onEnd: callback.optional(),
  middleware: z
    .array(
      options({
        name: z.string().min(1),
        wrapModelCall: callback.optional(),
        filterLiveText: callback.optional(),
        wrapToolCall: callback.optional(),
      }),
    )
    .optional(),
  wordFailure: callback.optional(),
  recoveryGuide: z.boolean().optional(),
}).superRefine(({ tools: given, output, limits, threadLimits, budget = [], model, fallbacks }, issues) => {
  const tools = given.filter((tool) => !unlistedIn(tool));
  const boundsCost = [limits, threadLimits, ...budget].some((each) => each?.costUsd !== undefined);
  const names = tools.map(({ name }) => name);
  const builtIn = tools.some(isDeferred) ? [FIND_TOOLS] : [];
  const problems = [
    ...twice(names).map((name) => `two tools are named "${name}"`),
    ...keyClashes(tools),
    ...(output && names.includes(ANSWER_TOOL) ? [`the tool name "${ANSWER_TOOL}" is taken by \`output\``] : []),
    ...builtIn
      .filter((name) => names.includes(name))
      .map((name) => `the tool name "${name}" is taken, since some tools are \`deferred\`; rename yours`),
    ...(tools.length < given.length
      ? []
      : unknownTools('limits.perTool', Object.keys(limits.perTool ?? {}), [...names, ...builtIn])),
    ...(boundsCost ? missingPrices([model, ...fallbacks]) : []),
  ];
  for (const problem of problems) issues.addIssue(problem);
});

const withSubAgents = (tools: Tool[]): Tool[] =>
  tools.flatMap((tool) => (tool.policy.agent ? withSubAgents([...(tool as AgentTool).agent.tools.values()]) : tool));

/** An agent and its sub-agents share one record of side effects, in which a tool's name and a key name an action. */
function keyClashes(tools: Tool[]): string[] {
  const keyed = [...new Set(withSubAgents(tools))].filter(({ definition }) => definition.key);
  return twice(keyed.map(({ name }) => name)).map(
    (name) => `with its sub-agents it has two tools named "${name}" that have a key; share one tool, or rename one`,
  );
}

const twice = (names: string[]) => names.filter((name, index) => names.indexOf(name) < index);

const LISTED_NAMES = 50;

function someOf(names: string[]): string {
  const rest = names.length - LISTED_NAMES;
  return names.slice(0, LISTED_NAMES).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export const unknownTools = (option: string, named: string[], real: string[]): string[] =>
  named.filter((name) => !real.includes(name)).map((name) => `${option}: no tool "${name}" (tools: ${someOf(real)})`);

/** The names of these tools, and of the tools of the sub-agents among them, at any depth. */
const namesWithin = (tools: Agent['tools']): string[] =>
  [...tools.values()].flatMap((tool) => [
    tool.name,
    ...(tool.policy.agent ? namesWithin((tool as AgentTool).agent.tools) : []),
  ]);

const hasUnlistedWithin = ({ unlisted, tools }: Agent): boolean =>
  Boolean(unlisted) ||
  [...tools.values()].some((tool) => tool.policy.agent && hasUnlistedWithin((tool as AgentTool).agent));

/** Why a run cannot have all the tools that it may use, if it cannot. */
export function whyToolsAreMissing({ unlisted, tools }: Agent, allowTools?: string[]): string | undefined {
  if (!unlisted || allowTools?.every((name) => namesWithin(tools).includes(name))) return undefined;
  return unlisted.map(({ cause }) => cause).join('\n');
}

/** What is wrong with the tools that a run's options name, if anything. Any name may be that of an unlisted tool. */
export function misnamedTools(agent: Agent, { allowTools = [], limits }: RunOptions): string | undefined {
  const { tools, unlisted } = agent;
  const problems = [
    ...unknownTools('allowTools', hasUnlistedWithin(agent) ? [] : allowTools, [...new Set(namesWithin(tools))]),
    ...unknownTools('limits.perTool', unlisted ? [] : Object.keys(limits?.perTool ?? {}), [...tools.keys()]),
  ];
  return problems.length > 0 ? `Invalid run: ${problems.join('; ')}.` : undefined;
}

/** The context schemas of an agent, and of the sub-agents that a run of it can call, at any depth. */
export function contextSchemasOf({ contextSchema, tools }: Agent, allowTools?: string[]): z.ZodType[] {
  const callable = [...tools.values()].filter(
    ({ name, policy }) => policy.agent && (allowTools?.includes(name) ?? true),
  );
  const ofSubAgents = callable.flatMap((tool) => contextSchemasOf((tool as AgentTool).agent));
  return [...new Set([...(contextSchema ? [contextSchema] : []), ...ofSubAgents])];
}

export const missingPrices = (models: readonly Model[]): string[] =>
  models
    .filter((model) => model.cost({ inputTokens: 1, cachedTokens: 0, outputTokens: 1 }) === undefined)
    .map(({ name }) => `a costUsd limit needs the price of model "${name}"; set its \`price\` option`);

function untrustedIn(tool: Tool): UntrustedSources | undefined {
  const unlisted = unlistedIn(tool);
  if (unlisted) return unlisted.foreseen?.untrusted ? { sideEffects: true } : undefined;
  if (tool.policy.agent) return (tool as AgentTool).agent.untrusted;
  if (!tool.policy.untrusted) return undefined;
  return tool.policy.effect === 'read' ? {} : { sideEffects: true };
}

function untrustedSources(tools: Tool[], own: AgentDefinition['untrusted'] = []): UntrustedSources | undefined {
  const ofTools = tools.flatMap((tool) => untrustedIn(tool) ?? []);
  if (own.length === 0 && ofTools.length === 0) return undefined;
  return {
    ...(own.includes('input') && { input: true }),
    ...(own.includes('files') && { files: true }),
    ...(ofTools.some(({ sideEffects }) => sideEffects) && { sideEffects: true }),
  };
}

export function defineAgent<Output = string, Context = RunContext, const Given extends Schema = never>(
  definition: AgentDefinition<Output, Context, Given>,
): Agent<Answer<Output, Given>, Context> {
  const what = `agent "${definition?.name}"`;
  const { name, model, fallbacks, tools, output, limits, ...times } = check(what, agentOptions, definition);
  const unlisted = tools.flatMap((tool) => unlistedIn(tool) ?? []);
  const listed = tools.filter((tool) => !unlistedIn(tool));
  if (listed.some(isDeferred)) listed.push(findToolsTool());
  return {
    name,
    contextSchema: definition.context && (toParser(`context of ${what}`, definition.context) as z.ZodType<Context>),
    // A run begins only with a context that fits the schema.
    definition: definition as unknown as AgentDefinition<Answer<Output, Given>>,
    models: [model, ...fallbacks],
    tools: new Map(listed.map((tool) => [tool.name, tool])),
    ...(unlisted.length > 0 && { unlisted }),
    untrusted: untrustedSources(tools, definition.untrusted),
    answer: output && answerFormat(`output of ${what}`, output),
    limits,
    approvalTimeoutMs: times.approvalTimeout,
    outageTimeoutMs: times.outageTimeout,
  };
}
