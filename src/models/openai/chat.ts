/** The Chat Completions API. */
import { isDeepStrictEqual } from 'node:util';
import type { ModelMessage } from '../../agent/model';
import type { FileRef } from '../../protocol';
import { dataUrl, withFileParts } from '../files';
import { billed } from '../prices';
import { flawIn, parse } from '../replies';
import { type Call, completion, type Message } from './chat-shapes';
import { assemble } from './chat-stream';
import { Reported } from '../failures';
import { CallIds, isBlank, legalId, nativeOf, spoken, wellFormedJson } from '../transcript';
import { type Api, BETWEEN_MESSAGES, pdfName } from './wire';

/** The message's reasoning fields under their own names, and what each of its calls came with. */
interface Native {
  calls?: { id?: string; extra_content?: object }[];
}

const textPart = (text: string) => ({ type: 'text', text });
const filePart = (file: FileRef) =>
  file.kind === 'image'
    ? { type: 'image_url', image_url: { url: dataUrl(file) } }
    : { type: 'file', file: { filename: pdfName(file), file_data: dataUrl(file) } };

function toWire(message: ModelMessage, author: string, ids: CallIds): object {
  const { role, content } = message;
  if (role === 'tool') return { role, tool_call_id: ids.forResult(), content: spoken(content) };
  if (role === 'user' && message.files?.length) return { role, content: withFileParts(message, textPart, filePart) };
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

/** Gateways spread one reply over several choices. What a later choice only repeats counts once. */
function joined(first: Message, next: Message): Message {
  const { content, refusal, tool_calls, ...reasoning } = next;
  const isRepeat = (call: Call) => first.tool_calls.some((each) => isDeepStrictEqual(each.function, call.function));
  return {
    ...reasoning,
    ...Object.fromEntries(Object.entries(first).filter(([, value]) => value)),
    content: [...new Set([first.content, content])].filter(Boolean).join(BETWEEN_MESSAGES),
    refusal: first.refusal || refusal,
    tool_calls: [...first.tool_calls, ...tool_calls.filter((call) => !isRepeat(call))],
  };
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
    const { choices, service_tier: serviceTier, ...rest } = parse(completion, body);
    const usage = billed({ ...rest.usage, serviceTier });
    const error = choices.find((choice) => choice.error)?.error;
    if (error) throw new Reported(error);
    const flaw = flawIn(choices.flatMap((choice) => [choice.finish_reason, choice.native_finish_reason]));
    const messages = choices.flatMap(({ message }) => message ?? []);
    if (messages.length === 0 && !flaw) throw new Error('The reply broke off (empty).');
    if (messages.length === 0) return { text: '', calls: [], flaw, usage };

    const { content, refusal, tool_calls: calls, ...reasoning } = messages.reduce(joined);
    const kept = calls.map(({ id, extra_content }) => ({ id: legalId(id), extra_content }));
    const native = { ...reasoning, calls: kept.length ? kept : undefined };
    return {
      text: content,
      calls: calls.map((call) => ({ name: call.function?.name ?? '', arguments: call.function?.arguments })),
      flaw: refusal.trim() ? { type: 'refused', message: refusal } : flaw,
      usage,
      native: Object.values(native).some((value) => value !== undefined) ? native : undefined,
    };
  },
};
