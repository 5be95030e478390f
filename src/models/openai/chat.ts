/** The Chat Completions API. */
import type { ModelMessage, ModelReply } from '../../agent/model';
import { completion } from './chat-shapes';
import { assemble } from './chat-stream';
import { Reported } from './failures';
import { CallIds, isBlank, legalId, nativeOf, spoken, wellFormedJson } from './transcript';
import { type Api, CUT_OFF, FILTERED, parse } from './wire';

/** The message's reasoning fields under their own names, and what each of its calls came with. */
interface Native {
  calls?: { id?: string; extra_content?: object }[];
}

const FLAWS: [RegExp, ModelReply['flaw']][] = [
  [/malformed_function_call/i, { type: 'malformed', message: 'The provider could not parse the tool call.' }],
  [/\b(length|model_length|max_tokens|model_context_window_exceeded)\b/i, CUT_OFF],
  [/\b(content_filter|sensitive)\b/i, FILTERED],
  [/\brefusal\b/i, { type: 'refused', message: 'The model refused to answer.' }],
];
const BROKEN_OFF = /\b(error|network_error|abort|insufficient_system_resource)\b/i;

function toWire(message: ModelMessage, author: string, ids: CallIds): object {
  const { role, content } = message;
  if (role === 'tool') return { role, tool_call_id: ids.forResult(), content: content.toWellFormed() };
  const { calls: kept, ...reasoning } = (nativeOf(message, author) ?? {}) as Native;
  if (role !== 'assistant' || !message.calls?.length) return { role, content: spoken(content), ...reasoning };
  const tool_calls = message.calls.map(({ name, args }, index) => ({
    id: ids.forCall(kept?.[index]?.id),
    type: 'function',
    function: { name, arguments: wellFormedJson(args) },
    extra_content: kept?.[index]?.extra_content,
  }));
  return { role, content: isBlank(content) ? null : content.toWellFormed(), tool_calls, ...reasoning };
}

export const chat: Api = {
  path: '/chat/completions',
  reserved: ['n', 'functions', 'function_call'],

  encode({ instructions, messages, tools }, { author, stream }) {
    const ids = new CallIds();
    const system = isBlank(instructions) ? [] : [{ role: 'system', content: instructions.toWellFormed() }];
    const offered = tools.map(({ name, description, parameters }) => ({
      type: 'function',
      function: { name, description: description.toWellFormed(), parameters },
    }));
    return {
      messages: [...system, ...messages.map((message) => toWire(message, author, ids))],
      ...(offered.length > 0 && { tools: offered }),
      ...(stream && { stream, stream_options: { include_usage: true } }),
    };
  },

  assemble,

  decode(body) {
    const { choices, usage } = parse(completion, body);
    const [{ message, error, finish_reason = '', native_finish_reason = '' }] = choices;
    if (error) throw new Reported(error);
    const ending = `${finish_reason} ${native_finish_reason}`.trim();
    const flaw = FLAWS.find(([reasons]) => reasons.test(ending))?.[1];
    if (!flaw && (!message || BROKEN_OFF.test(ending))) throw new Error(`The reply broke off (${ending || 'empty'}).`);
    if (!message) return { text: '', calls: [], flaw, usage };

    const { content, refusal, tool_calls, ...reasoning } = message;
    const calls = tool_calls ?? [];
    const kept = calls.map(({ id, extra_content }) => ({ id: legalId(id), extra_content }));
    const native = wellFormedJson({ ...reasoning, calls: kept.length ? kept : undefined });
    return {
      text: content,
      calls: calls.map((call) => ({ name: call.function?.name ?? '', arguments: call.function?.arguments })),
      flaw: refusal?.trim() ? { type: 'refused', message: refusal } : flaw,
      usage,
      native: native === '{}' ? undefined : (JSON.parse(native) as Native),
    };
  },
};
