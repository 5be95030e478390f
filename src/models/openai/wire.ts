/** What the two APIs share in reading a reply. */
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { z } from 'zod';
import type { ModelReply, ModelRequest } from '../../agent/model';
import type { TokenCounts } from '../../protocol';
import { Reported } from './failures';

export interface Api {
  path: string;
  /** Fields that `params` may not set, beside those of both APIs. */
  reserved: string[];
  encode(request: ModelRequest, model: { name: string; author: string; stream: boolean }): object;
  /** Builds from a stream the body that the server would have sent without one. */
  assemble(events: AsyncIterable<unknown>, onText: (delta: string) => void): Promise<unknown>;
  decode(body: unknown): Omit<ModelReply, 'native'> & { native?: object };
}

/** The event `[DONE]`. */
export const DONE = Symbol('done');

export const endedEarly = () => new Error('The stream ended before the reply did.');

export const CUT_OFF = { type: 'cut_off', message: 'The reply reached the limit on output tokens.' } as const;
export const FILTERED = { type: 'filtered', message: "The provider's content filter stopped the reply." } as const;

/** A field that servers also send as null, or as something else. */
export const maybe = <Schema extends z.ZodType>(schema: Schema) =>
  schema
    .nullish()
    .catch(undefined)
    .transform((value) => value ?? undefined);

export const string = maybe(z.string());

const count = maybe(z.number().nonnegative().transform(Math.round));
const details = maybe(z.object({ cached_tokens: count }));

export const usage = maybe(
  z
    .object({
      prompt_tokens: count,
      input_tokens: count,
      completion_tokens: count,
      output_tokens: count,
      total_tokens: count,
      prompt_tokens_details: details,
      input_tokens_details: details,
      prompt_cache_hit_tokens: count,
    })
    .transform((used): TokenCounts | undefined => {
      const inputTokens = used.prompt_tokens ?? used.input_tokens ?? 0;
      const cached = (used.prompt_tokens_details ?? used.input_tokens_details)?.cached_tokens;
      const cachedTokens = Math.min(cached ?? used.prompt_cache_hit_tokens ?? 0, inputTokens);
      // Gemini bills for thinking, but counts it in the total alone.
      const rest = (used.total_tokens ?? 0) - inputTokens;
      const outputTokens = Math.max(used.completion_tokens ?? used.output_tokens ?? 0, rest);
      return inputTokens + outputTokens > 0 ? { inputTokens, cachedTokens, outputTokens } : undefined;
    }),
);

const junk = (text: string) => new Error(`The server sent something that is no reply: ${text || 'nothing'}`);

export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw junk(JSON.stringify(value));
  return parsed.data;
}

function parseJson(text: string): unknown {
  let value: { error?: unknown; object?: unknown; type?: unknown } | null;
  try {
    value = JSON.parse(text) as typeof value;
  } catch {
    throw junk(text);
  }
  if (value?.error || value?.object === 'error' || value?.type === 'error') throw new Reported(value);
  return value;
}

export const readBody = async (response: Response): Promise<unknown> => parseJson(await response.text());

async function* textOf(response: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const bytes of response.body ?? []) yield decoder.decode(bytes as Uint8Array, { stream: true });
  // Not every server closes its last event.
  yield '\n\n';
}

export async function* readEvents(response: Response): AsyncGenerator<unknown> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({
    onEvent: (event) => events.push(event),
    // llama.cpp has sent errors in a field of that name.
    onError: ({ field, value = '' }) => field === 'error' && events.push({ event: field, data: value }),
  });
  for await (const text of textOf(response)) {
    parser.feed(text);
    for (const { event, data } of events.splice(0)) {
      if (event === 'error') throw new Reported(data.startsWith('{') ? parseJson(data) : data);
      if (event === 'ping' || !data.trim()) continue;
      yield data.trim() === '[DONE]' ? DONE : parseJson(data);
    }
  }
}
