/** Which failure is this? Codes and statuses decide; wording tells only what has no common code. */
import { z } from 'zod';
import { ModelError } from '../agent/errors';
import type { ModelReply } from '../agent/model';
import { retryAfterMs } from '../agent/retry';
import type { ModelErrorKind } from '../protocol';
import { scrub } from '../secrets';
import { delayInBody, delayInResetHeaders } from './delays';

/** A failed request. With neither `status` nor `error`, no reply came. */
export interface Failed {
  status?: number;
  headers?: Headers;
  /** The server's body. */
  error?: unknown;
  message: string;
  cause?: unknown;
  /** Where the adapter knows it, as for a missing key. */
  kind?: ModelErrorKind;
}

export interface Server {
  name: string;
  /** Kept out of messages. */
  secrets: string[];
  /** So is this, the address of one run. */
  privateUrl?: string;
  /** What to check, by status. */
  advice?: Record<number, string>;
}

/** The provider cannot read the reasoning, signatures or item ids that it once wrote, as after a change of key. */
export class UnreadableReasoning extends ModelError {}

/** The request has too many bytes, whatever its tokens. */
export class RequestTooLarge extends ModelError {}

/** An error that a server put inside a 200. Like the client's own errors, it has the server's words in `error`. */
export class Reported extends Error {
  constructor(readonly error: unknown) {
    super('The server reported an error.');
  }
}

type Kind = ModelErrorKind | 'malformed' | 'filtered';

const POLICY_CODES = ['bio_policy', 'cyber_policy', 'misalignment_policy_violation', 'image_content_policy_violation'];
/** These come as a 429, and Anthropic's even with the type of a rate limit. */
const SPEND_CODES = [
  'enforced_spend_limit_reached',
  'credit_balance_exhausted',
  'organization_usage_limit_exceeded',
  'organization_spend_limit_exceeded',
  'project_spend_limit_exceeded',
  'api_key_spend_limit_exceeded',
];
const IMAGE_CODES = [
  'invalid_image',
  'invalid_image_format',
  'invalid_image_mode',
  'invalid_image_url',
  'invalid_base64_image',
  'image_too_large',
  'image_too_small',
  'image_parse_error',
  'image_file_too_large',
  'image_file_not_found',
  'empty_image_file',
  'failed_to_download_image',
  'unsupported_image_media_type',
];

/** The first that fits counts. Inside a stream a code is all there is, and the AI SDK guesses a status from it. */
const CODES: [Kind, string[]][] = [
  ['malformed', ['tool_use_failed', 'output_parse_failed', 'json_validate_failed']],
  ['filtered', ['content_filter', 'content_policy_violation', ...POLICY_CODES]],
  [
    'quota',
    ['insufficient_quota', 'billing_hard_limit_reached', 'billing_not_active', 'billing_error', ...SPEND_CODES],
  ],
  // Before overflow, since Groq throttles with a 413.
  ['rate_limited', ['rate_limit_exceeded', 'rate_limit_error', 'too_many_requests']],
  ['context_overflow', ['context_length_exceeded', 'exceed_context_size_error', 'request_too_large']],
  ['auth', ['invalid_api_key', 'authentication_error', 'permission_error']],
  ['unknown_model', ['model_not_found', 'model_decommissioned', 'invalid_model']],
  ['bad_request', ['data_residency_mismatch', ...IMAGE_CODES]],
];

const STATUSES: Record<number, Kind> = {
  401: 'auth',
  402: 'quota',
  403: 'auth',
  404: 'unknown_model',
  408: 'transient',
  409: 'transient',
  413: 'context_overflow',
  429: 'rate_limited',
};

/** Wording that overrules the code and status that it comes with. */
const MISFILED: [Kind, RegExp][] = [
  ['context_overflow', /^request too large/i], // OpenAI and Groq: more tokens than a whole minute allows
  ['quota', /credit balance is too low|reached your (specified )?(workspace )?API usage limits/i], // Anthropic
  ['auth', /^API key (not valid|expired)/i], // Gemini
];

const TOO_MANY_TOOLS = [
  /\b(tools|functions)\W{1,6}(array too long|maximum number of items)/i, // OpenAI, Groq
  /(too many|maximum( number of)?|(at most|more than|maximum of) \d+) (tools|functions|function.declarations)\b/i,
];

const UNREADABLE = /encrypted.content|decrypt|(invalid|corrupted).{0,20}signature|signature.{0,20}(invalid|not valid)/i;

/** OpenAI deletes stored items after 30 days. It says so with a 404, as it does of a model. */
const LOST_ITEM = /item with id \S{1,200} not found|was provided without its required/i;

const OVERFLOW = [
  /maximum (context|prompt|model) length/i, // OpenAI, vLLM, Mistral, xAI
  /(exceed|greater than|longer than).{0,40}context (window|length|size|limit)/i, // llama.cpp, LM Studio, Anthropic
  /context (window|length|size).{0,20}(exceed|is only)/i, // llama.cpp, vLLM
  /(prompt|input)( \(.{0,40}\))? is too long/i, // Anthropic, Bedrock, vLLM
  /input token count.{0,40}exceeds/i, // Gemini
  /reduce the length of the messages/i, // Groq, Cerebras
];

const text = z.coerce.string().nullish().catch(undefined);
const report = z
  .object({
    message: z.string().optional().catch(undefined),
    code: text,
    type: text,
    status_code: text,
    failed_generation: text,
    details: z.object({ error_code: text }).optional().catch(undefined),
    /** OpenRouter puts the words of the provider behind it here. */
    metadata: z.object({ raw: z.string() }).optional().catch(undefined),
  })
  .partial()
  .catch({});

/** An error comes bare, under `error`, as the first of a list, or in the event of a response that failed. */
function unwrap(body: unknown): unknown {
  if (Array.isArray(body)) return unwrap(body[0]);
  const { error, response } = Object(body) as { error?: unknown; response?: { error?: unknown } };
  const inner = error ?? response?.error;
  return inner && typeof inner === 'object' ? unwrap(inner) : body;
}

function classify(fields: z.output<typeof report>, words: string, httpStatus?: number): Kind {
  const { code, type, status_code, details } = fields;
  const misfiled = MISFILED.find(([, spelling]) => spelling.test(words));
  if (misfiled) return misfiled[0];
  const named = CODES.find(([, codes]) => [code, type, details?.error_code].some((each) => codes.includes(each ?? '')));
  if (named) return named[0];
  const status = httpStatus ?? [code, status_code].map(Number).find((value) => value >= 400 && value < 600);
  if (status !== 429 && OVERFLOW.some((spelling) => spelling.test(words))) return 'context_overflow';
  if (status) return STATUSES[status] ?? (status >= 500 ? 'transient' : 'bad_request');
  return type === 'invalid_request_error' || code === 'invalid_prompt' ? 'bad_request' : 'transient';
}

/** Servers echo keys and addresses. */
function publishable(message: string, { secrets, privateUrl }: Server): string {
  const { host, hostname } = URL.parse(privateUrl ?? '') ?? {};
  const line = [privateUrl, host, hostname]
    .reduce<string>((text, part) => (part ? text.replaceAll(part, '[address]') : text), scrub(message, secrets))
    .replace(/\s+/g, ' ');
  return (line.length > 800 ? `${line.slice(0, 800)}…` : line).toWellFormed();
}

function rootCause(error: Pick<Failed, 'message' | 'cause'>): string {
  const cause = error.cause ?? (error as { errors?: unknown[] }).errors?.[0];
  return cause && typeof cause === 'object' && 'message' in cause ? rootCause(cause as Error) : error.message;
}

function delayOf({ headers, error, message }: Failed, kind: Kind): number | undefined {
  const stated = retryAfterMs(headers) ?? delayInBody(JSON.stringify([error, message]));
  // Reset headers come with every reply, so they say nothing about another failure.
  return stated ?? (kind === 'rate_limited' && headers ? delayInResetHeaders(headers) : undefined);
}

/** Throws the ModelError that `failure` stands for, unless the server only objects to what the model wrote or read. */
export function settleFailure(failure: Failed, server: Server, toolCount: number): ModelReply {
  const { status, error } = failure;
  if (failure.kind) throw new ModelError(failure.kind, publishable(failure.message, server));
  if (!status && !error)
    throw new ModelError('transient', publishable(`No reply from ${server.name}: ${rootCause(failure)}`, server));

  const body = unwrap(error);
  const fields = report.parse(body);
  const said = fields.message ?? (typeof body === 'string' ? body : JSON.stringify(body));
  const words = [said, fields.metadata?.raw].filter(Boolean).join(': ');
  const kind = classify(fields, words || failure.message, status);
  if (kind === 'malformed' || kind === 'filtered') {
    const written = fields.failed_generation ? ` The model wrote: ${fields.failed_generation}` : '';
    return { text: '', calls: [], flaw: { type: kind, message: publishable(words + written, server) } };
  }
  const advice = server.advice?.[status ?? 0];
  const message = (words ? `${status ?? ''} ${words}`.trim() : failure.message) + (advice ? ` (${advice})` : '');
  if (kind === 'bad_request' && TOO_MANY_TOOLS.some((spelling) => spelling.test(words))) {
    const remedy = 'Make some `deferred`, offer fewer with `allowTools`, or share them out among sub-agents.';
    const cause = `The agent offers ${toolCount} tools, more than this provider takes. ${remedy} ${message}`;
    throw new ModelError(kind, publishable(cause, server));
  }
  const isUnreadable =
    fields.code === 'invalid_encrypted_content' ||
    LOST_ITEM.test(words) ||
    (kind === 'bad_request' && UNREADABLE.test(words));
  if (isUnreadable) throw new UnreadableReasoning('bad_request', publishable(message, server));
  if (status === 413 && kind === 'context_overflow' && !/token|context/i.test(words))
    throw new RequestTooLarge(kind, publishable(message, server));
  throw new ModelError(kind, publishable(message, server), delayOf(failure, kind));
}
