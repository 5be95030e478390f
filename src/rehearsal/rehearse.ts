/** Plays recordings side by side within a limit on spending, and compares each with what happened. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import { z } from 'zod';
import { Agents } from '../activities/agents';
import { errorText } from '../activities/error-text';
import type { Agent } from '../agent/agent';
import { check, DefinitionError, options as optionsOf } from '../agent/definition';
import type { Model } from '../agent/model';
import { NO_USAGE } from '../protocol';
import { type PlayedCase, shareKeysAndQuotas } from './across';
import { checkRecording } from './check-recording';
import { compare } from './compare';
import { problemsOf } from './findings';
import { Pairing } from './pairing';
import { play, writesIn } from './play';
import type { Played, Stop } from './played';
import type { Recording } from './recording';
import type { Comparison, RehearsalReport, RehearsedCase } from './report';

export interface RehearseOptions {
  /** Replies in place of the agent's models and those of its sub-agents. */
  model?: Model;
  /** Keeps each recording's replies and asks no model, which tests only rules such as `needsApproval`. */
  recordedReplies?: boolean;
  /** Runs a read that the recording cannot answer. */
  liveReads?: boolean;
  /** How often each case is played. Default 1. */
  times?: number;
  /** For all cases together. Default 5. Where a model has no price, no case starts after 1,000 model calls. */
  maxCostUsd?: number;
  /** Plays at once. Default 4. */
  concurrency?: number;
  onProgress?(progress: { done: number; total: number; spentUsd: number }): void;
  /** Sees each play of each case. It fails the case by throwing or by returning `false`. */
  check?(rehearsed: Comparison & { runId: string; recording: Recording }): unknown;
}

export const DEFAULT_MAX_COST_USD = 5;
export const MAX_UNPRICED_CALLS = 1_000;

const callback = z.custom((value) => typeof value === 'function', 'expected a function').optional();
const rehearseOptions = optionsOf({
  model: z.unknown().optional(),
  recordedReplies: z.boolean().optional(),
  liveReads: z.boolean().optional(),
  times: z.int().positive().optional(),
  maxCostUsd: z.number().nonnegative().optional(),
  concurrency: z.int().positive().optional(),
  onProgress: callback,
  check: callback,
}).refine(({ model, recordedReplies }) => !(model && recordedReplies), 'give model or recordedReplies, not both');

type OneOrMore = Agent | readonly Agent[];

/** A single agent plays every recording, so that it can be renamed. Among several, the recording's name chooses. */
function agentFor(agents: OneOrMore, { agent: name }: Recording): Agent | undefined {
  return 'definition' in agents ? agents : agents.find((each) => each.name === name);
}

/** What the recorded calls and tokens would cost at the prices of today's models. */
export function estimate(agents: OneOrMore, recordings: readonly Recording[], options: RehearseOptions) {
  const { model, recordedReplies, times = 1 } = options;
  const total = { modelCalls: 0, costUsd: 0, unpriced: new Set<string>() };
  for (const recording of recordedReplies ? [] : recordings) {
    const agent = agentFor(agents, recording);
    if (!agent) continue;
    const models = model ? [model] : new Agents(agent).all.flatMap((each) => each.models);
    const { inputTokens, outputTokens, modelCalls } = recording.usage;
    const tokens = { inputTokens, outputTokens, cachedTokens: 0 };
    for (const each of models) if (each.cost(tokens) === undefined) total.unpriced.add(each.name);
    total.modelCalls += modelCalls * times;
    total.costUsd += (models[0]!.cost(tokens) ?? 0) * times;
  }
  return total;
}

/** Shows what today's agent would have done in recorded runs. No side effect runs, whatever the options are. */
export async function rehearse(
  agents: Agent | readonly Agent[],
  recordings: readonly Recording[],
  options: RehearseOptions = {},
): Promise<RehearsalReport> {
  check('options of rehearse', rehearseOptions, options);
  if (recordings.length === 0) throw new DefinitionError('There is no recording to rehearse.');
  recordings.forEach((each, index) => checkRecording(`Recording ${index + 1}`, each));
  const { model, recordedReplies, liveReads, times = 1, maxCostUsd, concurrency = 4 } = options;
  const [unpriced] = estimate(agents, recordings, options).unpriced;
  if (unpriced && maxCostUsd !== undefined)
    throw new DefinitionError(`A limit in dollars needs the price of model "${unpriced}". Set its \`price\` option.`);

  const limitUsd = maxCostUsd ?? DEFAULT_MAX_COST_USD;
  const spend = unpriced ? undefined : { limitUsd, spentUsd: 0 };
  const writes = writesIn(recordings);
  const progress = { done: 0, total: recordings.length * times, spentUsd: 0 };
  let modelCalls = 0;

  async function playOnce(recording: Recording): Promise<PlayedCase> {
    // A play with no model never leaves the microtask queue, which would starve timers and Ctrl-C.
    await nextTurn();
    const agent = agentFor(agents, recording);
    const isSpent = unpriced && (modelCalls >= MAX_UNPRICED_CALLS || progress.spentUsd >= limitUsd);
    let played: Played;
    if (!agent) played = notPlayed('error', `There is no agent "${recording.agent}".`);
    else if (isSpent) played = notPlayed('cost_limit', `Model "${unpriced}" has no price. Set one to rehearse more.`);
    else played = await play(agent, recording, { model, recordedReplies, liveReads, writes, spend });
    modelCalls += played.usage.modelCalls;
    progress.spentUsd += played.spentUsd;
    progress.done++;
    options.onProgress?.({ ...progress });
    return { recording, played };
  }

  const compareOnce = ({ recording, played }: PlayedCase) =>
    compare(recording, played, new Pairing(agentFor(agents, recording), recording));

  const inTurn = pLimit(concurrency);
  const played = await Promise.all(
    recordings.map((recording) => Promise.all(Array.from({ length: times }, () => inTurn(playOnce, recording)))),
  ).finally(() => inTurn.clearQueue());
  for (let time = 0; time < times; time++) shareKeysAndQuotas(played.map((plays) => plays[time]!));
  const cases = await Promise.all(
    recordings.map(async (recording, index) => {
      const plays = await Promise.all(played[index]!.map((each) => inTurn(compareOnce, each)));
      return { ...caseOf(recording, plays), failedCheck: await failureOfCheck(recording, plays, options) };
    }),
  ).finally(() => inTurn.clearQueue());
  const problems = cases.flatMap((each) => problemsOf(each).map((problem) => `${each.runId}: ${problem}`));
  const passed = cases.every(({ verdict, failedCheck }) => verdict === 'same' && failedCheck === undefined);
  return { passed, problems, cases, spentUsd: progress.spentUsd };
}

function notPlayed(because: Stop['because'], message: string): Played {
  const nothing = { effects: [], acts: [], unmatched: [], approvals: [], liveReads: [], steps: [] };
  return { ...nothing, stopped: { because, message }, usage: NO_USAGE, spentUsd: 0 };
}

function caseOf(recording: Recording, plays: Comparison[]): RehearsedCase {
  const having = (verdict: Comparison['verdict']) => plays.filter((each) => each.verdict === verdict);
  const [same, changed, inconclusive] = [having('same'), having('changed'), having('inconclusive')];
  return {
    runId: recording.runId,
    ...(changed[0] ?? inconclusive[0] ?? same[0]!),
    recording,
    times: { same: same.length, changed: changed.length, inconclusive: inconclusive.length },
    noise: changed.length > 0 && same.length > 0,
  };
}

async function failureOfCheck(recording: Recording, plays: Comparison[], options: RehearseOptions) {
  try {
    for (const each of plays)
      if ((await options.check?.({ ...each, runId: recording.runId, recording })) === false) return 'It gave false.';
    return undefined;
  } catch (error) {
    return errorText(error);
  }
}
