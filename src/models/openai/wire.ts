/** What the two APIs share. */
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { z } from 'zod';
import type { ModelRequest } from '../../agent/model';
import type { FileRef } from '../../protocol';
import type { Decoded } from '../adapter';
import { Reported } from '../failures';
import { count, junk, maybe } from '../replies';

export interface Api {
  path: string;
  /** Fields that `params` may not set, beside those of both APIs. */
  reserved: string[];
  encode(request: ModelRequest, model: { name: string; author: string; stream: boolean }): object;
  /** Builds from a stream the body that the server would have sent without one. */
  assemble(events: AsyncIterable<unknown>, onText: (delta: string) => void): Promise<unknown>;
  decode(body: unknown): Decoded;
}

/** The event `[DONE]`. */
export const DONE = Symbol('done');

/** Between the texts of one reply's messages or choices. */
export const BETWEEN_MESSAGES = '\n\n';

/** A server may tell a file's type by its name. */
export const pdfName = ({ name }: FileRef): string => (/\.pdf$/i.test(name) ? name : `${name}.pdf`);

const details = maybe(z.object({ cached_tokens: count, cache_write_tokens: count }));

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
      // DeepSeek, Moonshot and Together, Mistral, and proxies for Claude
      prompt_cache_hit_tokens: count,
      cached_tokens: count,
      num_cached_tokens: count,
      cache_read_input_tokens: count,
      cache_creation_input_tokens: count,
    })
    .transform((used) => {
      const inputTokens = used.prompt_tokens ?? used.input_tokens ?? 0;
      const cache = used.prompt_tokens_details ?? used.input_tokens_details;
      const atTop =
        used.prompt_cache_hit_tokens || used.cached_tokens || used.num_cached_tokens || used.cache_read_input_tokens;
      // Gemini bills for thinking, but counts it in the total alone.
      const rest = (used.total_tokens ?? 0) - inputTokens;
      return {
        inputTokens,
        cachedTokens: cache?.cached_tokens || atTop,
        cacheWriteTokens: cache?.cache_write_tokens || used.cache_creation_input_tokens,
        outputTokens: Math.max(used.completion_tokens ?? used.output_tokens ?? 0, rest),
      };
    }),
);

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
