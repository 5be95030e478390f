/** The models of a played agent. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Agent } from '../agent/agent';
import { ModelError } from '../agent/errors';
import type { Model, ModelReply, ModelRequest } from '../agent/model';
import { filesIn, mapFiles } from '../files/messages';
import { PASSING_KINDS } from '../protocol';
import { BYTES_PER_TOKEN, jsonBytes } from '../text';
import type { Case } from './case';

/** What a reply is taken to need, until it has come. */
const OUTPUT_TOKENS = 1_000;
const BROKEN_JSON = '{"';

export function modelsOf(agent: Agent, played: Case): Model[] {
  const { model, recordedReplies } = played.options;
  if (recordedReplies) return [withComplete(agent.models[0]!, () => Promise.resolve(recordedReply(played)))];
  return (model ? [model] : agent.models).map((each) =>
    withComplete(each, (request, io) => completeWithinLimit(each, request, io, played)),
  );
}

/** A model may be an instance of a class, whose methods and getters a spread would drop. */
function withComplete(model: Model, complete: Model['complete']): Model {
  const { name, provider, timeoutMs, retry, contextWindow, supportsToolChoice, accepts } = model;
  const cost: Model['cost'] = (tokens) => model.cost(tokens);
  return { name, provider, timeoutMs, retry, contextWindow, supportsToolChoice, accepts, cost, complete };
}

function recordedReply({ nextStep }: Case): ModelReply {
  const { reply, calls: results, problem, usage } = nextStep!;
  const calls = reply.calls.map(({ tool, args }, index) => ({
    name: tool,
    arguments: results?.[index]?.kind === 'parse_error' ? BROKEN_JSON : args,
  }));
  const flaw = problem?.kind === 'parse_error' ? 'malformed' : problem?.kind === 'cut_off_reply' && 'cut_off';
  return { text: reply.text, calls, usage, ...(flaw && { flaw: { type: flaw, message: problem!.message } }) };
}

async function completeWithinLimit(
  model: Model,
  request: ModelRequest,
  io: Parameters<Model['complete']>[1],
  played: Case,
): Promise<ModelReply> {
  const { spend, signal: caseSignal } = played.options;
  const inputTokens = tokensOf(request);
  const estimate = model.cost({ inputTokens, cachedTokens: 0, outputTokens: OUTPUT_TOKENS });
  if (spend && estimate === undefined)
    played.stop('cost_limit', `A limit in dollars needs the price of model "${model.name}". Set its \`price\` option.`);
  else if (spend && spend.spentUsd + estimate! > spend.limitUsd)
    played.stop('cost_limit', `Another request could pass the limit of $${spend.limitUsd}.`);
  if (played.stopped) throw new ModelError('bad_request', played.stopped.message);

  const charge = (usd = 0) => {
    played.spentUsd += usd;
    if (spend) spend.spentUsd += usd;
  };
  const signal = caseSignal ? AbortSignal.any([io.signal, caseSignal]) : io.signal;
  charge(estimate);
  try {
    const reply = await model.complete(request, { ...io, signal });
    const outputTokens = Math.ceil(jsonBytes([reply.text, reply.calls]) / BYTES_PER_TOKEN);
    charge(-(estimate ?? 0));
    charge(model.cost(reply.usage ?? { inputTokens, cachedTokens: 0, outputTokens }));
    return reply;
  } catch (error) {
    if (caseSignal?.aborted) played.stop('aborted', 'The rehearsal was stopped.');
    // A provider bills a request that was cut off.
    if (signal.aborted) throw error;
    charge(-(estimate ?? 0));
    // The in-memory host skips the pause before a retry, which a real provider needs.
    if (error instanceof ModelError && PASSING_KINDS.includes(error.kind))
      await sleep(error.retryAfterMs ?? model.retry.initialMs, undefined, { signal }).catch(() => {});
    throw error;
  }
}

function tokensOf({ instructions, messages, tools }: ModelRequest): number {
  const bytes = jsonBytes([instructions, mapFiles(messages, ({ name }) => name), tools]);
  return Math.ceil(bytes / BYTES_PER_TOKEN) + filesIn(messages).reduce((sum, { tokens }) => sum + tokens, 0);
}
