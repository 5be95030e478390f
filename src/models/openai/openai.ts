import { z } from 'zod';
import { check, options, timeout } from '../../agent/definition';
import { ModelError } from '../../agent/errors';
import type { Model } from '../../agent/model';
import { type RetryOptions, retryOptions, toBackoff } from '../../agent/retry';
import type { Duration, Json } from '../../protocol';
import { chat } from './chat';
import { baseUrl, connect, locate, type OpenAIClient } from './endpoint';
import { settleFailure } from './failures';
import { costAt, listing, type Price } from '../prices';
import { responses } from './responses';
import { authorOf } from './transcript';
import { type Api, readBody, readEvents } from './wire';

export interface OpenAIOptions {
  /** Default: OPENAI_BASE_URL, else OpenAI's own. */
  baseURL?: string;
  /** Default: OPENAI_API_KEY. A custom `baseURL` needs none. */
  apiKey?: string;
  /** Your own `OpenAI` or `AzureOpenAI`, in place of `baseURL` and `apiKey`. Its retries are not used. */
  client?: OpenAIClient;
  /** Gives text as it is written, through `run.events()`. */
  stream?: boolean;
  /** Default `chat`: Chat Completions. */
  api?: 'chat' | 'responses';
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
}

const APIS = { chat, responses };
const BACKOFF = { attempts: 4, initialMs: 1_000, maxMs: 60_000 };

const usd = z.number().nonnegative();
const isClient = (value: unknown) => typeof (value as Partial<OpenAIClient> | null)?.post === 'function';
const modelOptions = options({
  baseURL: baseUrl.optional(),
  apiKey: z.string().trim().optional(),
  client: z.custom<OpenAIClient>(isClient, 'expected a client of the openai package').optional(),
  stream: z.boolean().default(false),
  api: z.enum(['chat', 'responses']).default('chat'),
  contextWindow: z.int().positive().optional(),
  price: options({ input: usd, output: usd, cachedInput: usd.optional() }).optional(),
  params: z.record(z.string(), z.unknown()).default({}),
  timeout: timeout.prefault('5m'),
  retry: retryOptions.optional(),
  requestsPerSecond: z.number().positive().optional(),
}).superRefine(({ client, baseURL, apiKey, api, params }, issues) => {
  if (client && (baseURL ?? apiKey) !== undefined)
    issues.addIssue('with `client`, set baseURL and apiKey on the client');
  const clash = clashIn(params, APIS[api]);
  if (clash) issues.addIssue(clash);
});

function clashIn(params: Record<string, unknown>, api: Api): string | undefined {
  const taken = ['model', 'messages', 'input', 'tools', 'stream', 'stream_options', ...api.reserved];
  const clashing = taken.filter((key) => params[key] !== undefined);
  return clashing.length ? `params: Holdfast decides "${clashing.join('", "')}" itself` : undefined;
}

const definedIn = (params: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(params).filter(([, value]) => value !== undefined));

/** Servers refuse a request that says how to use tools and offers none. */
const withoutToolParams = ({ tool_choice, parallel_tool_calls, ...rest }: Record<string, unknown>) => rest;

function once<Value extends object>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => (value ??= make());
}

/** A model behind OpenAI's API or a compatible one. */
export function openai(name: string, given: OpenAIOptions = {}): Model {
  check('model name', z.string().min(1), name);
  const settings = check(`options of model "${name}"`, modelOptions, given);
  const { stream, price } = settings;
  const api = APIS[settings.api];
  const endpoint = once(() => locate(settings));
  const client = once(() => settings.client ?? connect(endpoint()));
  const listed = once(() => listing(name, endpoint().baseURL));

  return {
    name,
    timeoutMs: settings.timeout,
    retry: toBackoff(BACKOFF, settings.retry),
    requestsPerSecond: settings.requestsPerSecond,
    get contextWindow() {
      return settings.contextWindow ?? listed().contextWindow;
    },
    cost: (tokens) => (price ? costAt(price, tokens) : listed().cost?.(tokens)),

    async complete(request, io) {
      const { signal } = io;
      const params = definedIn({ ...settings.params, ...request.params });
      const clash = clashIn(params, api);
      if (clash) throw new ModelError('bad_request', `Invalid ${clash}.`);
      const server = client();
      const author = authorOf(settings.api, server.baseURL, name);
      const body = {
        model: name,
        ...api.encode(request, { name, author, stream }),
        ...(request.tools.length ? params : withoutToolParams(params)),
      };
      let headers: Headers | undefined;
      try {
        // The client's own timeout, 10 minutes unless told, must not come before the caller's.
        const limits = { signal, maxRetries: 0, timeout: settings.timeout + 1_000 };
        const response = await server.post(api.path, { body, ...limits }).asResponse();
        headers = response.headers;
        // Some servers answer a request for a stream with one JSON body, and some mislabel their streams.
        const type = headers.get('content-type') ?? '';
        const streamed = type.includes('event-stream') || (stream && !type.includes('application/json'));
        const whole = streamed ? api.assemble(readEvents(response), (text) => io.onText(text)) : readBody(response);
        const { native, ...reply } = api.decode(await whole);
        signal.throwIfAborted();
        return { ...reply, native: native && { author, data: native as Json } };
      } catch (error) {
        signal.throwIfAborted();
        return settleFailure(error, server, headers);
      }
    },
  };
}
