/** What a server with no parser for its model leaves in a reply's text. Each pattern here takes linear time. */
import { isObject } from '../../text';
import { parseJson, unfenced } from '../tool/json';
import { meantName } from '../tool/repairs';

const THINK_TAGS = [
  ['<think>', '</think>'],
  ['<thinking>', '</thinking>'],
  ['<thought>', '</thought>'],
  ['<seed:think>', '</seed:think>'],
  ['[THINK]', '[/THINK]'],
  ['◁think▷', '◁/think▷'],
] as const;

/** The text after its leading think blocks. A block that is never closed takes all of it. */
export function withoutThinking(text: string): string {
  let rest = text;
  for (;;) {
    const start = rest.trimStart();
    const tags = THINK_TAGS.find(([open]) => start.startsWith(open));
    if (!tags) return rest === text ? afterOpenedByTemplate(text) : start;
    const end = start.indexOf(tags[1]);
    rest = end < 0 ? '' : start.slice(end + tags[1].length);
  }
}

/** Some chat templates put `<think>` into the prompt, so that the reply has only the closing tag, on its own line. */
function afterOpenedByTemplate(text: string): string {
  const close = /^<\/think>$/m.exec(text);
  if (!close) return text;
  const end = close.index + close[0].length;
  const isQuoted = text.slice(0, end).includes('<think>') || !unquoted(text.slice(0, end)).endsWith(close[0]);
  return isQuoted ? text : text.slice(end).trimStart();
}

/** The text without its code fences, code spans and block quotes. */
function unquoted(text: string): string {
  let fence: string | undefined;
  const prose = text.split('\n').filter((line) => {
    const start = line.trimStart();
    const mark = /^(`{3,}(?=[^`]|$)|~{3,})/.exec(start)?.[0];
    if (fence) {
      if (mark?.startsWith(fence)) fence = undefined;
      return false;
    }
    if (mark && !start.includes('`', mark.length)) fence = mark;
    return !fence && !start.startsWith('>');
  });
  return prose.join('\n').replace(/`+[^`\n]*(`+|$)/gm, (span, closed) => (closed ? '' : span));
}

/** A marker with the start of a call after it. A marker alone may be a mention. */
const CALL_MARKUP = [
  // Hermes, Qwen, GLM, Granite, Nemotron, Phi and others
  /<\|?(\w{1,10}:)?(tool_?calls?|function_calls?|tool_use)(_start)?\|?>\s*([{[<]|call:|[\w.-]{1,64}(\s*<arg_key>|\s*<\/|\())/i,
  // Qwen Coder and Llama
  /<function=[\w.-]{1,64}(>\s*(\{|<parameter|<\/function)|\s*\{)/,
  /<\|python_tag\|>(\s*\{|[\w.]{1,64}\()/,
  // Claude, MiniMax and DeepSeek
  /<(｜DSML｜)?invoke name="[\w.-]{1,64}">\s*</,
  // Mistral, and LM Studio's own
  /\[TOOL_(CALLS|REQUEST)\]\s*([{[]|[\w-]{1,64}(\[ARGS\]|\[CALL_ID\]|\{))/,
  // DeepSeek and Kimi
  /<[|｜]tool[_▁]call[_▁]begin[|｜]>\s*[\w.:-]{1,80}\s*<[|｜]/,
  // gpt-oss
  /to=functions\.[\w-]{1,64}\s*(<\||json|code|\{)/,
  // FunctionGemma
  /<start_function_call>call:/,
];

function isJsonCall(value: unknown, names: string[]): boolean {
  if (Array.isArray(value)) return isJsonCall(value[0], names);
  if (!isObject(value)) return false;
  const name = value.name ?? value.tool ?? value.function;
  if (typeof name !== 'string') return isJsonCall(value.tool_calls ?? value.tool_call ?? value.function, names);
  const args = value.arguments ?? value.parameters ?? value.args ?? value.input;
  // With a description, it is the tool's definition.
  return args !== undefined && !('description' in value) && meantName(name, names) !== undefined;
}

/** As `[find(id="a")]`, or Gemini's `print(default_api.find(id="a"))`, and nothing else. */
function isPythonCall(text: string, names: string[]): boolean {
  const name = /^(?:\[|print\()?([\w.-]{1,80})\((?:\w+=|\)[\])]?$)/.exec(text)?.[1];
  return name !== undefined && /\)\]?$/.test(text) && meantName(name, names) !== undefined;
}

/** Whether the model tried to call a tool in its text. What it only quotes, as code among other words, is no call. */
export function writesCall(text: string, names: string[]): boolean {
  const json = parseJson(text);
  if (json !== undefined) return isJsonCall(json, names);
  const inside = unfenced(text);
  const prose = unquoted(inside.includes('```') ? text : inside).trim();
  const [, tail = ''] = /^([{[][^]*)/m.exec(prose) ?? [];
  return (
    CALL_MARKUP.some((markup) => markup.test(prose)) ||
    isPythonCall(prose, names) ||
    isJsonCall(parseJson(tail) ?? parseJson(tail.split('\n', 1)[0]!), names)
  );
}
