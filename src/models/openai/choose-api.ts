/** Which API a request to OpenAI's own host takes when none was chosen. */
import { isObject } from '../../text';
import type { Params } from '../adapter';

const RESPONSES_ONLY = /^(gpt-[\d.]+|o\d)-pro\b|codex/;
const RESPONSES_PARAMS = ['reasoning', 'max_output_tokens', 'text', 'include', 'truncation'];

function isAtLeast(name: string, major: number, minor: number): boolean {
  const [, first = 0, second = 0] = /^gpt-(\d+)(?:\.(\d+))?/.exec(name) ?? [];
  return Number(first) > major || (Number(first) === major && Number(second) >= minor);
}

/** Chat Completions refuses tools beside reasoning from gpt-5.4 on, and from gpt-5.6 on models reason unless told not to. */
export function needsResponses(model: string, params: Params, hasTools: boolean): boolean {
  const name = model.replace(/^ft:/, '');
  if (RESPONSES_ONLY.test(name)) return true;
  if (!isAtLeast(name, 5, 4)) return false;
  if (RESPONSES_PARAMS.some((key) => params[key] !== undefined)) return true;
  const effort = params.reasoning_effort ?? (isAtLeast(name, 5, 6) ? 'default' : 'none');
  return hasTools && effort !== 'none';
}

/** Whoever chose no API may have written `params` for Chat Completions. */
export function asResponsesParams(params: Params): Params {
  const { reasoning_effort: effort, verbosity, max_completion_tokens, max_tokens, ...rest } = params;
  const { tool_choice: choice } = rest;
  return {
    max_output_tokens: max_completion_tokens ?? max_tokens,
    ...rest,
    ...(effort !== undefined && { reasoning: { effort, ...(rest.reasoning as object) } }),
    ...(verbosity !== undefined && { text: { verbosity, ...(rest.text as object) } }),
    ...(isObject(choice) && isObject(choice.function) && { tool_choice: { type: 'function', ...choice.function } }),
  };
}
