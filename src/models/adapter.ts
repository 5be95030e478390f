/** Makes a Model of an adapter. Options, prices and the shape of a conversation are the same for every provider. */
import { z } from 'zod';
import { options, timeout } from '../agent/definition';
import { ModelError } from '../agent/errors';
import type { Model, ModelReply, ModelRequest } from '../agent/model';
import { type RetryOptions, retryOptions, toBackoff } from '../agent/retry';
import type { Duration, Json } from '../protocol';
import { type Failed, type Server, settleFailure, UnreadableReasoning } from './failures';
import { filesAfterResults } from './files';
import { costAt, listing, type Price, type Seller } from './prices';
import { withoutRefusedFiles } from './refused-files';
import { inTurns, nativeOf, readableBy, wellFormedJson, withoutNative } from './transcript';

export interface ModelOptions {
  /** Gives text as it is written, through `run.events()`. */
  stream?: boolean;
  /** Default true: a model that caches prompts only when it is told to, such as Claude, is told to. */
  cache?: boolean;
  /** The files that it is sent, besides text files. Default: both, until its API refuses one. */
  accepts?: ('image' | 'pdf')[];
  /** In tokens. Default: the model's entry in `@pydantic/genai-prices`. */
  contextWindow?: number;
  /** Default: the model's entry in `@pydantic/genai-prices`. */
  price?: Price;
  /** More fields of the request, such as `temperature`. */
  params?: Record<string, unknown>;
  /** Of one attempt, to the reply's last byte. Default 5 minutes. */
  timeout?: Duration;
  /** Default: 4 attempts, with waits from 1 to 60 seconds. */
  retry?: RetryOptions;
  /** Holds across all workers. */
  requestsPerSecond?: number;
  /** For a fast model that does not stream: a step skips Temporal's queues, and a crash can repeat its request. */
  local?: boolean;
}

const usd = z.number().nonnegative();

export const modelOptions = {
  stream: z.boolean().default(false),
  cache: z.boolean().default(true),
  accepts: z.array(z.enum(['image', 'pdf'])).default(['image', 'pdf']),
  contextWindow: z.int().positive().optional(),
  price: options({ input: usd, output: usd, cachedInput: usd.optional(), cacheWrite: usd.optional() }).optional(),
  params: z.record(z.string(), z.unknown()).default({}),
  timeout: timeout.prefault('5m'),
  retry: retryOptions.optional(),
  requestsPerSecond: z.number().positive().optional(),
  local: z.boolean().optional(),
};

export type Settings = z.output<z.ZodObject<typeof modelOptions>>;
export type Params = Record<string, unknown>;
export type Io = Parameters<Model['complete']>[1];
export type Decoded = Omit<ModelReply, 'native'> & { native?: object };

/** How one request reaches its model. */
export interface Route {
  /** Who may read the reasoning and signatures of the reply. */
  author: string;
  /** Fields that `params` may not set. */
  reserved: string[];
  /** Whether a tool's result can hold files. */
  takesFilesInResults: boolean;
  server: Server;
  send(request: ModelRequest, io: Io): Promise<Decoded>;
  /** What an error of `send` says. */
  explain(thrown: unknown): Failed;
}

export interface Adapter {
  name: string;
  /** These two are asked at first use, when the environment is set. */
  provider: () => string;
  seller: () => Seller;
  route(request: ModelRequest, params: Params, io: Io): Route | Promise<Route>;
}

const BACKOFF = { attempts: 4, initialMs: 1_000, maxMs: 60_000 };

/** OpenTelemetry's names, where they differ from those of the price list. */
const TRACED_AS: Record<string, string> = {
  aws: 'aws.bedrock',
  azure: 'azure.ai.openai',
  google: 'gcp.gemini',
  mistral: 'mistral_ai',
  'x-ai': 'x_ai',
};

export function once<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => (value ??= make());
}

export function clashIn(params: Params, reserved: string[]): string | undefined {
  const clashing = reserved.filter((key) => params[key] !== undefined);
  return clashing.length ? `params: Holdfast decides "${clashing.join('", "')}" itself` : undefined;
}

export function toModel(adapter: Adapter, settings: Settings): Model {
  const { name } = adapter;
  const { price, local } = settings;
  if (local && (settings.stream || settings.requestsPerSecond))
    throw new TypeError(`Model "${name}" is local, so it cannot have \`stream\` or \`requestsPerSecond\`.`);
  const listed = once(() => listing(name, adapter.seller()));
  const provider = once(adapter.provider);
  return {
    name,
    supportsToolChoice: true,
    accepts: settings.accepts,
    timeoutMs: settings.timeout,
    retry: toBackoff(BACKOFF, settings.retry),
    requestsPerSecond: settings.requestsPerSecond,
    stream: settings.stream,
    local,
    get provider() {
      return TRACED_AS[provider()] ?? provider();
    },
    get contextWindow() {
      return settings.contextWindow ?? listed().contextWindow;
    },
    cost: (tokens) => (price ? costAt(price, tokens) : listed().cost?.(tokens)),

    async complete(request, io) {
      const params = { ...settings.params, ...request.params };
      const route = await adapter.route(request, params, io);
      const clash = clashIn(params, route.reserved);
      if (clash) throw new ModelError('bad_request', `Invalid ${clash}.`);
      return withoutRefusedFiles(route.author, request.messages, (messages) =>
        converse(route, { ...request, messages }, io),
      );
    },
  };
}

/** Asks again with no earlier reasoning if the provider can no longer read that. */
async function converse(route: Route, request: ModelRequest, io: Io): Promise<ModelReply> {
  const { author } = route;
  const readable = readableBy(author, request.messages);
  const messages = inTurns(route.takesFilesInResults ? readable : filesAfterResults(readable));
  try {
    return await ask(route, { ...request, messages }, io);
  } catch (error) {
    if (!(error instanceof UnreadableReasoning) || !messages.some((each) => nativeOf(each, author))) throw error;
    const reply = await ask(route, { ...request, messages: messages.map(withoutNative) }, io);
    return { ...reply, native: { author, data: null, ...reply.native, afresh: true } };
  }
}

async function ask(route: Route, request: ModelRequest, io: Io): Promise<ModelReply> {
  try {
    const { native, ...reply } = await route.send(request, io);
    io.signal.throwIfAborted();
    return { ...reply, native: native && { author: route.author, data: JSON.parse(wellFormedJson(native)) as Json } };
  } catch (error) {
    io.signal.throwIfAborted();
    return settleFailure(route.explain(error), route.server, request.tools.length);
  }
}
