/** Words a conversation as the AI SDK's providers take it. */
import type { ModelMessage, ModelRequest } from '../../agent/model';
import type { AssistantMessage, FileRef } from '../../protocol';
import { withFileParts } from '../files';
import { CallIds, isBlank, nativeOf, spoken, wellFormedJson } from '../transcript';
import type { Metadata, Slot } from './reply';

export interface PromptMessage {
  role: 'system' | ModelMessage['role'];
  content: string | object[];
  providerOptions?: Metadata;
}

/** The author's own slots while they still fit the message, else plain ones. */
function layoutOf(message: AssistantMessage, author: string): Slot[] {
  const { calls = [] } = message;
  const own = nativeOf(message, author) as Slot[] | undefined;
  if (own?.filter(({ type }) => type === 'tool-call').length !== calls.length)
    return [{ type: 'text', length: 0 }, ...calls.map((): Slot => ({ type: 'tool-call' }))];
  return own.some(({ type }) => type === 'text') ? own : [...own, { type: 'text', length: 0 }];
}

function partsOf(message: AssistantMessage, author: string, ids: CallIds): object[] {
  const { content, calls = [] } = message;
  const layout = layoutOf(message, author);
  const lastText = layout.findLast(({ type }) => type === 'text');
  let [offset, position] = [0, 0];
  const parts = layout.flatMap((slot): object[] => {
    const { type, metadata: providerOptions } = slot;
    switch (type) {
      case 'reasoning':
        return [{ type, text: slot.text, providerOptions }];
      case 'tool-call': {
        const { name, args } = calls[position++]!;
        const input: unknown = JSON.parse(wellFormedJson(args));
        return [{ type, toolCallId: ids.forCall(slot.id), toolName: name, input, providerOptions }];
      }
      case 'text': {
        const text = content.slice(offset, slot === lastText ? undefined : offset + slot.length);
        offset += slot.length;
        return isBlank(text) ? [] : [{ type, text: text.toWellFormed(), providerOptions }];
      }
    }
  });
  return isBlank(content) && calls.length === 0 ? [{ type: 'text', text: spoken(content) }] : parts;
}

const textPart = (text: string) => ({ type: 'text', text });

/** It has no `filename`, since Bedrock refuses most names, and any name twice. */
function filePart({ mediaType, data }: FileRef, specification: string): object {
  const isBare = specification === 'v2' || specification === 'v3';
  return { type: 'file', mediaType, data: isBare ? data : { type: 'data', data } };
}

function resultPart(file: FileRef, specification: string): object {
  const { kind, mediaType, data } = file;
  if (specification !== 'v3') return filePart(file, specification);
  return { type: kind === 'image' ? 'image-data' : 'file-data', mediaType, data };
}

export function toPrompt(
  { instructions, messages }: ModelRequest,
  author: string,
  specification: string,
): PromptMessage[] {
  const ids = new CallIds();
  const prompt: PromptMessage[] = isBlank(instructions)
    ? []
    : [{ role: 'system', content: instructions.toWellFormed() }];
  let unanswered: string[] = [];
  let results: object[] = [];
  for (const message of messages) {
    const { role, content } = message;
    if (role === 'assistant') {
      unanswered = message.calls?.map(({ name }) => name) ?? [];
      prompt.push({ role, content: partsOf(message, author, ids) });
    } else if (role === 'user') {
      prompt.push({ role, content: withFileParts(message, textPart, (file) => filePart(file, specification)) });
    } else {
      // Gemini wants all the results of a reply in one message.
      if (prompt.at(-1)?.role !== 'tool') prompt.push({ role, content: (results = []) });
      const output = message.files?.length
        ? { type: 'content', value: withFileParts(message, textPart, (file) => resultPart(file, specification)) }
        : { type: 'text', value: spoken(content) };
      results.push({ type: 'tool-result', toolCallId: ids.forResult(), toolName: unanswered.shift(), output });
    }
  }
  return prompt;
}
