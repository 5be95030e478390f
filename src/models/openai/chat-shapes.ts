/** Chat Completions replies, as loosely as compatible servers send them. */
import { z } from 'zod';
import { isObject } from '../../text';
import { maybe, parse, string } from '../replies';
import { usage } from './wire';

const object = z.record(z.string(), z.unknown());

const part = z.union([
  z.string().transform((text) => ({ type: 'text', text, refusal: undefined })),
  z.object({ type: string, text: string, refusal: string }),
]);

/** Text, one part or a list of parts. */
const content = z.preprocess((value) => [value ?? []].flat(), z.array(part)).default([]);

/** Parts with thinking are no part of the text. */
const isSpoken = ({ type = 'text' }: z.output<typeof part>) => type === 'text' || type === 'output_text';

const called = maybe(z.object({ name: string, arguments: z.unknown().optional() }));

const call = z.object({
  index: maybe(z.number()),
  id: string,
  function: called,
  extra_content: maybe(object),
});

/** A whole message, or one piece of a streamed one. What is not named in `decode` goes back to its author. */
const fields = z.object({
  content,
  refusal: string,
  tool_calls: z.array(call).nullish(),
  function_call: called,
  reasoning_content: string,
  reasoning: string,
  reasoning_details: maybe(z.array(object)),
  extra_content: maybe(object),
  thought_signature: string,
});

const message = fields.transform(({ content: parts, refusal, tool_calls, function_call, ...reasoning }) => {
  // Some servers still send a call in the field that came before `tool_calls`, and some send it in both.
  const older = function_call?.name || function_call?.arguments ? [call.parse({ function: function_call })] : [];
  return {
    ...reasoning,
    content: parts.map((each) => (isSpoken(each) ? each.text : '')).join(''),
    refusal: refusal || parts.map((each) => each.refusal).join(''),
    tool_calls: tool_calls?.length ? tool_calls : older,
  };
});

const ending = { finish_reason: string, native_finish_reason: string, error: z.unknown().optional() };
const choice = z.object({ message: message.nullish(), ...ending });

export const completion = z.object({ choices: z.array(choice).min(1), usage, service_tier: string });

const chunk = z.object({
  choices: z.array(choice.extend({ index: maybe(z.number()), delta: message.nullish() })).nullish(),
  service_tier: string,
  usage: maybe(object),
  x_groq: maybe(z.object({ usage: maybe(object), error: z.unknown().optional() })),
});

export type Call = z.output<typeof call>;
export type Message = z.output<typeof message>;

type Choice = NonNullable<z.output<typeof chunk>['choices']>[number];

interface Chunk extends Partial<Omit<z.output<typeof chunk>, 'choices'>> {
  choices?: (Partial<Omit<Choice, 'delta'>> & { delta?: Partial<Message> | null })[] | null;
}

const TEXT_FIELDS = ['role', 'content', 'refusal', 'reasoning', 'reasoning_content'];

function holdsOnlyText(choice: unknown): boolean {
  if (!isObject(choice) || choice.finish_reason || choice.error || choice.message) return false;
  const { index = 0, delta } = choice;
  if (typeof index !== 'number' || !isObject(delta)) return false;
  return Object.keys(delta).every(
    (field) => delta[field] === null || (typeof delta[field] === 'string' && TEXT_FIELDS.includes(field)),
  );
}

/** Nearly every chunk holds a few characters and no more. The schema would take most of a stream's time on those. */
export function readChunk(event: unknown): Chunk {
  if (!isObject(event) || event.usage || event.x_groq) return parse(chunk, event);
  const { choices, service_tier } = event;
  if (!Array.isArray(choices) || !choices.every(holdsOnlyText)) return parse(chunk, event);
  return { choices, service_tier: typeof service_tier === 'string' ? service_tier : undefined };
}
