/** The AI SDK's errors are read by name and field, since their classes belong to the user's installation. */
import type { ModelErrorKind } from '../../protocol';
import type { Failed } from '../failures';

interface SdkError extends Error {
  statusCode?: number;
  responseHeaders?: Record<string, string>;
  responseBody?: string;
  /** Of an error inside a stream. */
  error?: unknown;
}

/** Failures before any request, which no retry mends. */
const BEFORE_SENDING: [ModelErrorKind, RegExp][] = [
  ['auth', /^AI_Load(APIKey|Setting)Error|^Error: AWS (SigV4|credential)/],
  ['bad_request', /^AI_(InvalidArgument|InvalidPrompt|UnsupportedFunctionality)Error/],
];

function parsed(body: string | undefined): unknown {
  try {
    return JSON.parse(body ?? '');
  } catch {
    return body || undefined;
  }
}

export function explain(thrown: unknown): Failed {
  const failure = Object(thrown) as SdkError;
  const { name, message = String(thrown), cause, statusCode = 0, responseHeaders, responseBody } = failure;
  const kind = BEFORE_SENDING.find(([, spelling]) => spelling.test(`${name}: ${message}`))?.[0];
  const body = parsed(responseBody);
  const headers = new Headers(responseHeaders);
  if (statusCode >= 400) return { status: statusCode, headers, error: body, message };
  // A reply that the provider could not read may be an error inside a 200.
  return { kind, headers, error: failure.error ?? (body as SdkError | null | undefined)?.error, message, cause };
}
