import { z } from 'zod';
import { check, options } from '../../agent/definition';
import type { Model, ModelRequest } from '../../agent/model';
import { clashIn, type Io, type ModelOptions, modelOptions, once, type Params, type Route, toModel } from '../adapter';
import { baseUrl, credentialsFor, dependsOnRun, type PerRun, perRun } from '../credentials';
import type { Failed } from '../failures';
import { providerAt } from '../prices';
import { authorOf } from '../transcript';
import { chat } from './chat';
import { asResponsesParams, needsResponses } from './choose-api';
import { connect, isAt, locate, OPENAI_URL, type OpenAIClient } from './endpoint';
import { responses } from './responses';
import { readBody, readEvents } from './wire';

export interface OpenAIOptions extends ModelOptions {
  /** Default: OPENAI_BASE_URL, else OpenAI's own. */
  baseURL?: PerRun;
  /** Default: OPENAI_API_KEY. A custom `baseURL` needs none, and one that is a function never gets the default. */
  apiKey?: PerRun;
  /** Your own `OpenAI` or `AzureOpenAI`, in place of `baseURL` and `apiKey`. Its retries are not used. */
  client?: OpenAIClient;
  /** Default: Chat Completions, except where OpenAI's own host would refuse the request there. */
  api?: 'chat' | 'responses';
}

const APIS = { chat, responses };

/** A server's own words seldom name the setting that is wrong. */
const ADVICE = {
  401: 'Check OPENAI_API_KEY, or the `apiKey` option.',
  404: "Check the model's name, and the base URL, which often ends in /v1.",
};

const reservedBy = (api: keyof typeof APIS) => ['model', 'messages', 'input', 'tools', 'stream', ...APIS[api].reserved];
const isClient = (value: unknown) => typeof (value as Partial<OpenAIClient> | null)?.post === 'function';

const openaiOptions = options({
  baseURL: perRun(baseUrl).optional(),
  apiKey: perRun(z.string().trim()).optional(),
  client: z.custom<OpenAIClient>(isClient, 'expected a client of the openai package').optional(),
  api: z.enum(['chat', 'responses']).optional(),
  ...modelOptions,
}).superRefine(({ client, baseURL, apiKey, api = 'chat', params }, issues) => {
  if (client && (baseURL ?? apiKey) !== undefined)
    issues.addIssue('with `client`, set baseURL and apiKey on the client');
  const clash = clashIn(params, reservedBy(api));
  if (clash) issues.addIssue(clash);
});

/** Lays `params` over what Holdfast encoded. Of the fields that it sets, they can leave out only `stream_options`. */
function withParams(encoded: Params, params: Params, { tools, toolChoice }: ModelRequest): Params {
  const body = { ...encoded, ...Object.fromEntries(Object.entries(params).filter(([, value]) => value !== undefined)) };
  if (!body.stream || ('stream_options' in params && !params.stream_options)) delete body.stream_options;
  if (tools.length > 0) return { ...body, ...(toolChoice && { tool_choice: toolChoice }) };
  // Servers refuse a request that says how to use tools and offers none.
  const { tool_choice, parallel_tool_calls, ...rest } = body;
  return rest;
}

const objectsToStreamOptions = ({ status, error, message }: Failed) =>
  (status === 400 || status === 422) && /stream_options|include_usage/.test(JSON.stringify([error, message]));

/** A model behind OpenAI's API or a compatible one. */
export function openai(name: string, given: OpenAIOptions = {}): Model {
  check('model name', z.string().min(1), name);
  const settings = check(`options of model "${name}"`, openaiOptions, given);
  const { stream } = settings;
  const endpoint = once(() => locate(settings));
  const sharedClient = once(() => settings.client ?? connect(endpoint()));
  const refusingStreamOptions = new Set<string>();

  async function clientFor({ context }: Io): Promise<OpenAIClient> {
    if (!dependsOnRun(settings)) return sharedClient();
    const { apiKey, baseURL = endpoint().baseURL } = await credentialsFor(settings, context);
    return connect({ apiKey, baseURL }, { isolated: true });
  }

  async function post(client: OpenAIClient, path: string, body: Params, signal: AbortSignal): Promise<Response> {
    const { stream_options, ...plain } = body;
    const withOptions = !refusingStreamOptions.has(client.baseURL) && stream_options !== undefined;
    // The client's own timeout, 10 minutes unless told, must not come before the caller's.
    const limits = { signal, maxRetries: 0, timeout: settings.timeout + 1_000 };
    try {
      return await client.post(path, { body: withOptions ? body : plain, ...limits }).asResponse();
    } catch (error) {
      if (!withOptions || !objectsToStreamOptions(error as Failed)) throw error;
      const response = await post(client, path, plain, signal);
      refusingStreamOptions.add(client.baseURL);
      return response;
    }
  }

  async function route({ tools }: ModelRequest, params: Params, io: Io): Promise<Route> {
    const client = await clientFor(io);
    const { baseURL, apiKey } = client;
    const moved = !settings.api && isAt('api.openai.com', baseURL) && needsResponses(name, params, tools.length > 0);
    const apiName = settings.api ?? (moved ? 'responses' : 'chat');
    const api = APIS[apiName];
    const author = authorOf(apiName, baseURL, name);
    const mustAskForCache = settings.cache && isAt('openrouter.ai', baseURL) && name.includes('claude');
    let headers: Headers | undefined;
    return {
      author,
      reserved: reservedBy(apiName),
      takesFilesInResults: apiName === 'responses',
      server: {
        name: URL.parse(baseURL)?.host ?? 'the server',
        secrets: apiKey ? [apiKey] : [],
        privateUrl: typeof settings.baseURL === 'function' ? baseURL : undefined,
        advice: ADVICE,
      },
      async send(request, io) {
        const encoded = {
          model: name,
          ...api.encode(request, { name, author, stream }),
          ...(mustAskForCache && { cache_control: { type: 'ephemeral' } }),
        };
        const body = withParams(encoded, moved ? asResponsesParams(params) : params, request);
        const response = await post(client, api.path, body, io.signal);
        headers = response.headers;
        // Some servers answer a request for a stream with one JSON body, and some mislabel their streams.
        const type = headers.get('content-type') ?? '';
        const streamed = type.includes('event-stream') || (stream && !type.includes('application/json'));
        const whole = streamed ? api.assemble(readEvents(response), (text) => io.onText(text)) : readBody(response);
        return api.decode(await whole);
      },
      explain(thrown) {
        const { status, error, message, cause, headers: own } = thrown as Failed;
        return { status, error, message, cause, headers: own ?? headers };
      },
    };
  }

  const provider = () => providerAt(endpoint().baseURL ?? OPENAI_URL) ?? 'openai';
  return toModel({ name, provider, seller: () => ({ providerApiUrl: endpoint().baseURL }), route }, settings);
}
