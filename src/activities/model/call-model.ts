import { z } from 'zod';
import { noAgent } from '../agents';
import { type Agent, whyToolsAreMissing } from '../../agent/agent';
import { CredentialsError, ModelError } from '../../agent/errors';
import type { MiddlewareModelRequest } from '../../agent/middleware';
import type { Model, ModelReply, ModelRequest } from '../../agent/model';
import { nextDelay } from '../../agent/retry';
import { filesIn, mapFiles } from '../../files/messages';
import {
  type CallUsage,
  failuresIn,
  hasLostEarlier,
  type Message,
  messagesOf,
  type ModelCall,
  type ModelOutcome,
  PASSING_KINDS,
  type Prompt,
  type Refusal,
} from '../../protocol';
import { BYTES_PER_TOKEN, jsonBytes } from '../../text';
import { type Attempt, attemptFailed, runInfo } from '../attempt';
import { isPassing } from '../classify';
import { errorText } from '../error-text';
import { within } from '../deadline';
import { type Judged, judgeReply } from './judge-reply';
import { MiddlewareError, through } from '../middleware';
import { foundBytes } from '../offered-tools';
import { refusal } from '../open';
import { withoutMoney } from '../../agent/money';
import { seemsCut } from './cut-prompt';
import { filesLeftOut, UnreadableFile, withFileContents } from './files';
import { LiveText } from './live-text';
import { ownInstructions, promptFor } from './prompt';
import { promptToStore } from './stored-prompt';
import type { Services } from '../services';
import { targetCheck } from '../tool/targets';

/** Time for a worker that is stopping to stop taking tasks. */
const HANDOVER_MS = 100;

const replyShape = z.object({ text: z.string(), calls: z.array(z.object({ name: z.string() })) });

type Exchanged = Judged & { usage?: CallUsage; prompt?: Prompt; earlierFailures?: number; foundBytes?: number };

/** One attempt at a reply. It throws only when the model gave none. */
export async function callModel(services: Services, call: ModelCall, attempt: Attempt): Promise<ModelOutcome> {
  const { agents, transcripts, monitor, traces } = services;
  const agent = agents.find(call.agent);
  // In a rolling deploy, another worker may have the agent.
  if (!agent) throw attemptFailed('transient', noAgent(call.agent, attempt.taskQueue), 1_000);
  const model = agent.models[call.model];
  if (!model) throw attemptFailed('unknown_model', 'The agent no longer has this fallback.');
  if (call.execution !== undefined && call.execution !== attempt.execution)
    throw attemptFailed('reset', 'The run was reset.', undefined, model.name, { resetTo: attempt.execution });
  if (call.local && !transcripts.holds(call.transcript, attempt))
    throw attemptFailed('not_local', 'This worker has to read the conversation first.');

  const started = Date.now();
  const span = traces.model(call, model);
  try {
    const { prompt, earlierFailures, ...exchanged } = await within(
      model.timeoutMs,
      { abandonOn: attempt.unwanted },
      async ({ signal }): Promise<Exchanged> => {
        const transcript = await transcripts.read(call.transcript, attempt);
        if (!transcript) return refused(refusal('thread_moved_on', hasLostEarlier(call.transcript.earlier!.thread)));
        return span.around(() => exchange(agent, model, call, transcript, attempt, signal));
      },
    );
    const { message, verdict, usage } = exchanged;
    const ref = verdict.type === 'calls' ? transcripts.keep(message) : undefined;
    if (verdict.type === 'answer') transcripts.expectOnThread(call.transcript, message, attempt);
    const outcome = { model: model.name, ...exchanged, ref, ms: Date.now() - started, call: toRecord(call) };
    span.end({ usage });
    monitor.model(call, outcome, attempt);
    return prompt && call.stored
      ? { ...outcome, prompt: promptToStore(prompt, call.stored, outcome, earlierFailures) }
      : outcome;
  } catch (error) {
    const { kind, message, retryAfterMs } = asModelError(error);
    span.end({ error: kind });
    if (attempt.cancelled.aborted) throw attempt.cancelled.reason;
    if (attempt.unwanted.aborted) throw attemptFailed('transient', 'Its worker had to stop.', HANDOVER_MS, model.name);
    monitor.modelFailed(
      call,
      { model: model.name, kind, message: errorText(message), ms: Date.now() - started },
      attempt,
    );
    const delayMs = PASSING_KINDS.includes(kind)
      ? nextDelay(model.retry, attempt.failures + 1, retryAfterMs)
      : undefined;
    throw attemptFailed(kind, errorText(message), delayMs, model.name, { retryAfterMs });
  }
}

const refused = (verdict: Refusal): Judged => ({ message: { role: 'assistant', content: '' }, verdict });

const toRecord = ({ local, step, model, purpose, maxBytes, transcript, stored }: ModelCall): ModelOutcome['call'] =>
  local && { step, model, purpose, maxBytes, transcript, stored };

function asModelError(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  return new ModelError((error as { kind?: unknown }).kind === 'timeout' ? 'timeout' : 'transient', errorText(error));
}

async function exchange(
  agent: Agent,
  model: Model,
  call: ModelCall,
  transcript: Message[],
  attempt: Attempt,
  signal: AbortSignal,
): Promise<Exchanged> {
  // A model that is not offered a tool would answer that the task cannot be done.
  const missing = !call.purpose && whyToolsAreMissing(agent, call.allowTools);
  if (missing) return refused({ ...refusal('tools_unavailable', missing), passing: true });
  const run = runInfo(call, attempt);
  const { middleware = [] } = agent.definition;
  const { purpose } = call;
  const live = new LiveText(middleware, call.step, attempt);
  const layers = middleware.flatMap(({ name, wrapModelCall }) =>
    wrapModelCall ? [{ name, wrap: checked(wrapModelCall) }] : [],
  );
  // Whatever middleware makes of a reply, each request is paid for.
  const spent: CallUsage[] = [];
  const complete = async (request: MiddlewareModelRequest) => {
    const onText = purpose === 'summary' ? () => {} : live.listener(request);
    const reply = await model.complete(request, { signal, onText, context: run.context });
    spent.push(usageOf(model, request, reply));
    const refused = reply.native?.refusedFiles?.length;
    if (refused) attempt.log.warn(`"${model.name}" refused a request, and took it without ${refused} of its files.`);
    return reply;
  };
  const earlier = agent.definition.wordFailure ? [] : transcript.slice(0, call.transcript.earlier?.length ?? 0);
  const earlierFailures = failuresIn(earlier).length;
  let prompt: Prompt | undefined;
  try {
    prompt = await promptFor(agent, model, call, transcript);
    const { instructions, tools, toolChoice } = prompt;
    const messages = messagesOf(transcript, prompt, call);
    const made = {
      instructions,
      tools: tools.map(withoutMoney),
      messages: await withFileContents(messages, model, attempt.blobs, signal),
      ...(toolChoice && { toolChoice }),
    };
    // Middleware may change its request in place, and the transcript is this worker's cached copy.
    const request = layers.length > 0 ? structuredClone(made) : made;
    const reply = await through(layers, { ...request, ...run, model: model.name, purpose }, complete);
    prompt = { ...prompt, leftOut: filesLeftOut(messages, model, reply) };
    if (live.failure) throw live.failure;
    const checkTargets = targetCheck(agent, transcript, ownInstructions(prompt), run);
    return {
      ...(await judgeReply(agent, call, transcript, reply, run, checkTargets)),
      usage: total(spent),
      prompt,
      earlierFailures,
      foundBytes: foundBytes(agent, call, transcript),
    };
  } catch (error) {
    if (error instanceof ModelError || signal.aborted) throw error;
    if (error instanceof UnreadableFile) return { message: { role: 'assistant', content: '' }, verdict: error.refusal };
    const cause =
      error instanceof MiddlewareError ? error : `The code of agent "${agent.name}" failed: ${errorText(error)}`;
    const lacksCredentials = error instanceof CredentialsError;
    const passing = isPassing(lacksCredentials ? error.thrown : error) || undefined;
    // Once a request has been paid for, only a result can tell the run what it cost.
    // A model's failure also leads to the fallbacks, whose keys may not be this run's.
    if (passing && spent.length === 0 && !lacksCredentials) throw new ModelError('transient', errorText(cause));
    return {
      ...refused({ ...refusal('agent_code_failed', cause), passing }),
      usage: spent.length > 0 ? total(spent) : undefined,
      prompt,
    };
  }
}

/** A middleware that forgets to return the reply fails under its own name. */
const checked =
  <Args extends unknown[]>(wrap: (...args: Args) => ModelReply | Promise<ModelReply>) =>
  async (...args: Args): Promise<ModelReply> => {
    const reply = await wrap(...args);
    if (!replyShape.safeParse(reply).success)
      throw new TypeError('wrapModelCall must return a reply, with `text` and `calls`.');
    return reply;
  };

function usageOf(model: Model, request: ModelRequest, reply: ModelReply): CallUsage {
  const { instructions, messages, tools } = request;
  const estimate = (...parts: unknown[]) => Math.ceil(jsonBytes(parts) / BYTES_PER_TOKEN);
  const tokens = reply.usage ?? {
    inputTokens:
      estimate(
        instructions,
        mapFiles(messages, ({ name }) => name),
        tools,
      ) + filesIn(messages).reduce((sum, file) => sum + file.tokens, 0),
    cachedTokens: 0,
    outputTokens: estimate(reply.text, reply.calls),
    estimated: true,
  };
  return { ...tokens, costUsd: model.cost(tokens), promptCut: reply.usage && seemsCut(request, reply.usage) };
}

/** A reply that middleware made itself is free, but counts as a call, so that the run still ends. */
function total(spent: CallUsage[]): CallUsage {
  const sum = (field: Exclude<keyof CallUsage, 'estimated' | 'promptCut'>) =>
    spent.reduce((all, each) => all + (each[field] ?? 0), 0);
  return {
    inputTokens: sum('inputTokens'),
    cachedTokens: sum('cachedTokens'),
    outputTokens: sum('outputTokens'),
    costUsd: spent.some(({ costUsd }) => costUsd === undefined) ? undefined : sum('costUsd'),
    ...(spent.some(({ estimated }) => estimated) && { estimated: true }),
    ...(spent.some(({ promptCut }) => promptCut) && { promptCut: true }),
  };
}
