/** What every adapter shares in reading a reply. */
import { z } from 'zod';
import type { ModelReply } from '../agent/model';

export const endedEarly = () => new Error('The stream ended before the reply did.');

export const CUT_OFF = { type: 'cut_off', message: 'The reply reached the limit on output tokens.' } as const;
export const FILTERED = { type: 'filtered', message: "The provider's content filter stopped the reply." } as const;
const MALFORMED = { type: 'malformed', message: 'The provider could not parse the tool call.' } as const;

const FLAWS: [RegExp, ModelReply['flaw']][] = [
  [/malformed_(function_call|tool_use|model_output)|unexpected_tool_call/i, MALFORMED],
  [/\b(length|model_length|max_tokens|model_context_window_exceeded)\b/i, CUT_OFF],
  [/\brefusal\b/i, { type: 'refused', message: 'The model refused to answer.' }],
  [/\b(content[_-]filter|sensitive)\b/i, FILTERED],
];
const BROKEN_OFF = /\b(error|network_error|abort|insufficient_system_resource)\b/i;

/** What the reasons why a reply ended say is wrong with it. Throws if the server gave up. */
export function flawIn(reasons: (string | undefined)[]): ModelReply['flaw'] {
  const ending = reasons.filter(Boolean).join(' ');
  const flaw = FLAWS.find(([spelling]) => spelling.test(ending))?.[1];
  if (!flaw && BROKEN_OFF.test(ending)) throw new Error(`The reply broke off (${ending}).`);
  return flaw;
}

/**
 * For arguments that may have been an object before they were text. An integer past 2^53 was rounded then, and as text
 * its digits would pass for the model's own. So it goes on as a number, which shows that it is unsafe.
 */
export function unlessRounded(json: string): unknown {
  if (!/\d{16}|\de\+/.test(json)) return json;
  try {
    const value: unknown = JSON.parse(json);
    return JSON.stringify(value) === json ? value : json;
  } catch {
    return json;
  }
}

/** A field that servers also send as null, or as something else. */
export const maybe = <Schema extends z.ZodType>(schema: Schema) =>
  schema
    .nullish()
    .catch(undefined)
    .transform((value) => value ?? undefined);

export const string = maybe(z.string());
export const count = maybe(z.number().nonnegative().transform(Math.round));

export const junk = (text: string) => new Error(`The server sent something that is no reply: ${text || 'nothing'}`);

export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw junk(JSON.stringify(value));
  return parsed.data;
}
