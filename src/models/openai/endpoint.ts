/** Where a model is served, and the client that reaches it. */
import { z } from 'zod';
import { describeIssues } from '../../agent/definition';
import { ModelError } from '../../agent/errors';

/** What Holdfast uses of a client of the `openai` package, whichever its version or module format. */
export interface OpenAIClient {
  baseURL: string;
  apiKey?: string | null;
  post(
    path: string,
    options: { body: unknown; signal: AbortSignal; maxRetries: number; timeout: number },
  ): { asResponse(): Promise<Response> };
}

interface Endpoint {
  baseURL?: string;
  apiKey?: string;
}

/** `fetch` refuses a URL with credentials, and the client would append its path to a query. */
export const baseUrl = z
  .url({ protocol: /^https?$/, abort: true, error: 'expected a URL such as "http://localhost:11434/v1"' })
  .refine(
    (url) => !/^[^/]*\/\/[^/]*@|[?#]/.test(url),
    'expected a URL with no credentials or query; use `apiKey`, or a `client` of your own',
  );

export const OPENAI_URL = 'https://api.openai.com/v1';

/** Whether the address is on this host, or on a regional one such as `eu.api.openai.com`. */
export const isAt = (host: string, url: string): boolean => `.${URL.parse(url)?.hostname}`.endsWith(`.${host}`);

const env = (name: string) => process.env[name]?.trim() || undefined;

export function locate({ client, baseURL, apiKey }: Endpoint & { client?: OpenAIClient }): Endpoint {
  if (client) return { baseURL: client.baseURL };
  return { baseURL: baseURL ?? env('OPENAI_BASE_URL'), apiKey: apiKey ?? env('OPENAI_API_KEY') };
}

export function connect({ baseURL, apiKey }: Endpoint): OpenAIClient {
  if (!baseURL && !apiKey) {
    throw new ModelError(
      'auth',
      'No API key. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server that needs none, or give the model `apiKey` or `baseURL`.',
    );
  }
  const { error } = baseUrl.optional().safeParse(baseURL);
  if (error) throw new ModelError('bad_request', `Invalid OPENAI_BASE_URL: ${describeIssues(error)}.`);

  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a tenth of a second that many commands never need
  const { OpenAI } = require('openai') as typeof import('openai');
  class Client extends OpenAI {
    /** The stock client drops a JSON error body that has no `error` field, as vLLM, Mistral and Gemini send. */
    protected override makeStatusError(status: number, body: object, text: string | undefined, headers: Headers) {
      return super.makeStatusError(status, { error: body }, text, headers);
    }
  }
  // The client insists on a key, so it gets one that it does not send.
  return new Client({ baseURL, ...(apiKey ? { apiKey } : { apiKey: '-', defaultHeaders: { Authorization: null } }) });
}
