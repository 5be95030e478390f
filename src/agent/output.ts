import { z } from 'zod';
import { toJsonSchema } from './definition';
import type { ToolSpec } from './model';

export const ANSWER_TOOL = 'final_answer';

/** A structured answer is a tool call, because every server with tools can do that and not all have `json_schema`. */
export interface AnswerFormat extends ToolSpec {
  input: z.ZodType;
  /** Arguments are always an object, so any other answer is the field `value`. */
  wrapped: boolean;
}

export function answerFormat(what: string, output: z.ZodType): AnswerFormat {
  const wrapped = toJsonSchema(what, output).type !== 'object';
  const input = wrapped ? z.object({ value: output }) : output;
  return {
    name: ANSWER_TOOL,
    description: 'Give your final answer. Call this once, on its own, when the task is done.',
    parameters: toJsonSchema(what, input),
    input,
    wrapped,
  };
}
