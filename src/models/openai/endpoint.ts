/** Where a model is served, and the client that reaches it. */
import { describeIssues } from '../../agent/definition';
import { ModelError } from '../../agent/errors';
import { baseUrl, type Credentials, dependsOnRun, ifFixed, type PerRun } from '../credentials';

/** What Holdfast uses of a client of the `openai` package, whichever its version or module format. */
export interface OpenAIClient {
  baseURL: string;
  apiKey?: string | null;
  post(
    path: string,
    options: { body: unknown; signal: AbortSignal; maxRetries: number; timeout: number },
  ): { asResponse(): Promise<Response> };
}

export const OPENAI_URL = 'https://api.openai.com/v1';

/** Whether the address is on this host, or on a regional one such as `eu.api.openai.com`. */
export const isAt = (host: string, url: string): boolean => `.${URL.parse(url)?.hostname}`.endsWith(`.${host}`);

const env = (name: string) => process.env[name]?.trim() || undefined;

/** What is the same for every run. The environment's key goes with no address or key of a run. */
export function locate(given: { client?: OpenAIClient; baseURL?: PerRun; apiKey?: PerRun }): Credentials {
  if (given.client) return { baseURL: given.client.baseURL };
  return {
    baseURL: ifFixed(given.baseURL ?? env('OPENAI_BASE_URL')),
    apiKey: dependsOnRun(given) ? undefined : (ifFixed(given.apiKey) ?? env('OPENAI_API_KEY')),
  };
}

/** A client that is `isolated` sends no organisation, project or header from the environment. */
export function connect({ baseURL, apiKey }: Credentials, { isolated = false } = {}): OpenAIClient {
  if (!baseURL && !apiKey) {
    throw new ModelError(
      'auth',
      'No API key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs none, or give the model `apiKey` or `baseURL`.',
    );
  }
  const { error } = baseUrl.optional().safeParse(baseURL);
  if (error) throw new ModelError('bad_request', `Invalid OPENAI_BASE_URL: ${describeIssues(error)}.`);

  const { OpenAI } = loadOpenAI();
  // The client insists on a key, so it gets one that it does not send.
  const key = apiKey ? { apiKey } : { apiKey: '-', defaultHeaders: { Authorization: null } };
  class Client extends OpenAI {
    constructor() {
      super({ baseURL, ...key, ...(isolated && { organization: null, project: null, adminAPIKey: null }) });
      if (isolated) this._options.defaultHeaders = key.defaultHeaders;
    }

    /** The stock client drops a JSON error body that has no `error` field, as vLLM, Mistral and Gemini send. */
    protected override makeStatusError(status: number, body: object, text: string | undefined, headers: Headers) {
      return super.makeStatusError(status, { error: body }, text, headers);
    }
  }
  return new Client();
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- a tenth of a second that many commands never need
const loadOpenAI = () => require('openai') as typeof import('openai');
