/** Chat Completions replies, as loosely as compatible servers send them. */
import { z } from 'zod';
import { maybe, string, usage } from './wire';

const object = z.record(z.string(), z.unknown());

/** In a list of parts, those with thinking are no part of the text. */
const content = z
  .union([z.string(), z.array(z.union([z.string(), z.object({ type: string, text: string })]))])
  .nullish()
  .transform((parts) => {
    if (!Array.isArray(parts)) return parts ?? '';
    const spoken = (type = 'text') => type === 'text' || type === 'output_text';
    return parts.map((part) => (typeof part === 'string' ? part : spoken(part.type) ? part.text : '')).join('');
  });

const call = z.object({
  index: maybe(z.number()),
  id: string,
  function: maybe(z.object({ name: string, arguments: z.unknown().optional() })),
  extra_content: maybe(object),
});

/** A whole message, or one piece of a streamed one. What is not named in `decode` goes back to its author. */
const message = z.object({
  content,
  refusal: string,
  tool_calls: z.array(call).nullish(),
  reasoning_content: string,
  reasoning: string,
  reasoning_details: maybe(z.array(object)),
  extra_content: maybe(object),
  thought_signature: string,
});

const ending = { finish_reason: string, native_finish_reason: string, error: z.unknown().optional() };
const choice = z.object({ message: message.nullish(), ...ending });

export const completion = z.object({ choices: z.tuple([choice], z.unknown()), usage });

export const chunk = z.object({
  choices: z.array(z.object({ delta: message.nullish(), ...ending })).nullish(),
  usage: maybe(object),
  x_groq: maybe(z.object({ usage: maybe(object), error: z.unknown().optional() })),
});

export type Call = z.output<typeof call>;
export type Message = z.output<typeof message>;
