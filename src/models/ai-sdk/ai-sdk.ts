import { z } from 'zod';
import { callback, check, options } from '../../agent/definition';
import type { Model, ModelRequest } from '../../agent/model';
import { isObject } from '../../text';
import { clashIn, type Io, type ModelOptions, modelOptions, type Params, type Route, toModel } from '../adapter';
import { baseUrl, credentialsFor, ifFixed, type PerRun, perRun } from '../credentials';
import { authorOf } from '../transcript';
import { needsMarks, withMarks } from './cache';
import { explain } from './errors';
import { toPrompt } from './prompt';
import { assemble, decode } from './reply';

/** What Holdfast uses of an AI SDK language model, of specification v2 or later. It imports no AI SDK package. */
export interface AiSdkModel {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<{ stream: unknown }>;
}

/** For a model that is made for each request, with the key and the address of its run. */
export interface AiSdkOptions extends ModelOptions {
  /** Required, since a provider that is given none takes the environment's. */
  apiKey: PerRun;
  baseURL?: PerRun;
}

type ModelMaker = (credentials: { apiKey: string; baseURL?: string }) => AiSdkModel;

const RESERVED = ['prompt', 'tools', 'abortSignal', 'responseFormat'];
const ADVICE = { 401: "Check the provider's API key.", 404: "Check the model's name, and the provider's base URL." };

/** By how a provider's own name starts: its id in the price list, and its name in traces. */
const PROVIDERS: [RegExp, { id: string; name?: string }][] = [
  [/^(amazon-)?bedrock/, { id: 'aws' }],
  [/^(google\.?)?vertex/i, { id: 'google', name: 'gcp.vertex_ai' }],
  [/^xai/, { id: 'x-ai' }],
];

/** Other providers refuse some files in a tool's result, or send their base64 as text. */
const FILES_IN_RESULTS = /\banthropic\b|^(openai|azure)\.responses/;

const languageModel = z.object(
  {
    specificationVersion: z.string().refine((version) => version !== 'v1', 'v1 is too old; upgrade the provider'),
    provider: z.string(),
    modelId: z.string().min(1),
    doGenerate: callback,
    doStream: callback,
  },
  'expected a language model of a provider, such as anthropic("claude-sonnet-4-6")',
);

const checkParams = z.superRefine<{ params: Params }>(({ params }, issues) => {
  const clash = clashIn(params, RESERVED);
  if (clash) issues.addIssue(clash);
  // A provider would ignore it.
  const foreign = Object.keys(params).find((key) => key.includes('_'));
  if (foreign)
    issues.addIssue(`params: "${foreign}" is no setting of the AI SDK, such as maxOutputTokens or providerOptions`);
});

const aiSdkOptions = options(modelOptions).check(checkParams);
const makerOptions = options({
  ...modelOptions,
  apiKey: perRun(z.string().trim().min(1)),
  baseURL: perRun(baseUrl).optional(),
}).check(checkParams);

function toolSettings({ tools, toolChoice }: ModelRequest, provider: string, params: Params): Params {
  if (tools.length === 0) return { toolChoice: undefined };
  const offered = tools.map(({ name, description, parameters }) => ({
    type: 'function',
    name,
    description: description.toWellFormed(),
    inputSchema: parameters,
  }));
  // Bedrock's Converse API has no "none". Its provider would drop the tools, and every call and result with them.
  const inText = { type: provider === 'amazon-bedrock' ? 'auto' : 'none' };
  const chosen = typeof params.toolChoice === 'string' ? { type: params.toolChoice } : params.toolChoice;
  return { tools: offered, toolChoice: toolChoice === 'none' ? inText : chosen };
}

/**
 * Left to itself, the provider of OpenAI's Responses API sends earlier replies as references to stored items, which
 * expire. Azure's reads the options under `openai` only if there are none under `azure`.
 */
function storeSettings(provider: string, { providerOptions }: Params): Params {
  if (!provider.endsWith('.responses')) return {};
  const given = isObject(providerOptions) ? providerOptions : {};
  const name = provider.includes('azure') && given.azure ? 'azure' : 'openai';
  const own = isObject(given[name]) ? given[name] : {};
  return { providerOptions: { ...given, [name]: { ...own, store: own.store ?? false } } };
}

/** A model of any AI SDK provider. `params` are the SDK's call settings, such as `maxOutputTokens` and `providerOptions`. */
export function aiSdk(model: AiSdkModel, options?: ModelOptions): Model;
/** `make` is called for each request, and once with a stand-in key to learn the model's name. */
export function aiSdk(make: ModelMaker, options: AiSdkOptions): Model;
export function aiSdk(source: AiSdkModel | ModelMaker, given: Partial<AiSdkOptions> = {}): Model {
  // A provider is a function too, and has a `languageModel`.
  const make = typeof source === 'function' && !('languageModel' in source) ? source : undefined;
  const sample = make ? make({ apiKey: '-', baseURL: ifFixed(given.baseURL) }) : (source as AiSdkModel);
  const { provider, modelId: name, specificationVersion } = check('AI SDK model', languageModel, sample);
  const settings = check(`options of model "${name}"`, make ? makerOptions : aiSdkOptions, given);
  const known = PROVIDERS.find(([start]) => start.test(provider))?.[1] ?? { id: provider.replace(/\..*/, '') };
  const author = authorOf('ai-sdk', provider, name);

  async function route(_: ModelRequest, params: Params, { context }: Io): Promise<Route> {
    if (!make) return routeTo(sample, params);
    const { apiKey = '', baseURL } = await credentialsFor(settings, context);
    const privateUrl = typeof given.baseURL === 'function' ? baseURL : undefined;
    return routeTo(make({ apiKey, baseURL }), params, [apiKey], privateUrl);
  }

  const routeTo = (model: AiSdkModel, params: Params, keys: string[] = [], privateUrl?: string): Route => ({
    author,
    reserved: RESERVED,
    takesFilesInResults: specificationVersion !== 'v2' && FILES_IN_RESULTS.test(provider),
    server: { name: provider, secrets: keys, privateUrl, advice: ADVICE },
    explain,
    async send(request, io) {
      const prompt = toPrompt(request, author, specificationVersion);
      const call = {
        ...params,
        ...toolSettings(request, provider, params),
        ...storeSettings(provider, params),
        prompt: settings.cache && needsMarks(model, params) ? withMarks(prompt, request.tools.length > 0) : prompt,
        abortSignal: io.signal,
      } as never;
      if (!settings.stream) return decode(await model.doGenerate(call));
      const { stream } = await model.doStream(call);
      return decode(await assemble(stream as AsyncIterable<unknown>, (text) => io.onText(text)));
    },
  });

  return toModel(
    { name, provider: () => known.name ?? known.id, seller: () => ({ providerId: known.id }), route },
    settings,
  );
}
