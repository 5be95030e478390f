import { z } from 'zod';
import type { ToolSpec } from './model';
import { toJsonSchema, toParser } from './schema/read';
import type { Schema } from './schema/types';

export const ANSWER_TOOL = 'final_answer';

/** A structured answer is a tool call, because every server with tools can do that and not all have `json_schema`. */
export interface AnswerFormat extends ToolSpec {
  input: z.ZodType;
  /** Arguments are always an object, so any other answer is the field `value`. */
  wrapped: boolean;
}

type Json = ToolSpec['parameters'];

/** The schema of `{ value }`. Definitions stay at the root, and other references follow the schema to its new place. */
function asValue(schema: Json): Json {
  const moved = (key: string, each: unknown) =>
    key === '$ref' && typeof each === 'string'
      ? each.replace(/^#(?=$|\/(?!\$defs|definitions))/, '#/properties/value')
      : each;
  const { $defs, definitions, ...value } = JSON.parse(JSON.stringify(schema), moved) as Json;
  return { type: 'object', properties: { value }, required: ['value'], $defs, definitions };
}

export function answerFormat(what: string, output: Schema): AnswerFormat {
  const json = toJsonSchema(what, output);
  const parser = toParser(what, output);
  const wrapped = json.type !== 'object';
  const input = wrapped ? z.object({ value: parser }) : parser;
  const ofOthers = wrapped ? asValue(json) : json;
  return {
    name: ANSWER_TOOL,
    description: 'Give your final answer. Call this once, on its own, when the task is done.',
    parameters: parser === output ? toJsonSchema(what, input) : ofOthers,
    input,
    wrapped,
  };
}
