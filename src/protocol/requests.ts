/** What history holds of a request to a model, and how the request's messages are made from that. */
import { clipBytes, jsonBytes } from '../text';
import { type FileRef, filesField, type LeftOutFiles } from './files';
import { idField } from './message-ids';
import type { AssistantMessage, Message, TextMessage } from './messages';
import { isNotice, marked, withoutMark } from './notices';
import type { RunInput } from './run';

/** The results of an assistant message's calls follow it, in the order of the calls. */
export type ModelMessage = AssistantMessage | { role: 'user' | 'tool'; content: string; files?: FileRef[] };

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema whose root is an object. */
  parameters: Record<string, unknown>;
}

/** All that a worker adds to a transcript to make a request. */
export interface Prompt {
  instructions: string;
  tools: ToolSpec[];
  toolChoice?: 'none';
  /** The wording of each failure in the transcript, in order. */
  failures: string[];
  /** A last message, which is no part of the conversation. */
  closing?: string;
  /** Absent in runs of releases 0.1.0 and 0.2.0, whose requests have no mark put in or taken out. */
  marksNotices?: true;
  /** The model read a notice in place of each. */
  leftOut?: LeftOutFiles;
}

export interface PromptDigests {
  instructions: string;
  tools: string;
  failures: string;
  failureCount: number;
}

/** A prompt, less the parts that the call's `stored` names. */
export interface StoredPrompt extends Partial<Prompt> {
  digests: PromptDigests;
  /** `failures` go on from those that were stored. */
  keepsFailures?: true;
  /** `failures` follow this many that have the usual wording. */
  usualFailures?: number;
}

/** A message, the `ref` of one in an activity's result, or a range of the transcript as the call before had it. */
export type TranscriptPiece = Message | string | [from: number, to: number];

export const taskMessage = ({ input, files, inputId }: Pick<RunInput, 'input' | 'files' | 'inputId'>): TextMessage => ({
  role: 'user',
  content: input,
  ...filesField(files),
  ...idField(inputId),
  task: true,
});

/** Stands in for the reply that a message never got. */
export const PAUSED: AssistantMessage = { role: 'assistant', content: '(paused)' };

/** A worker makes a request with this, and a client makes it again from history. So its results must not change. */
export function messagesOf(
  transcript: Message[],
  { failures, closing, marksNotices }: Pick<Prompt, 'failures' | 'closing' | 'marksNotices'>,
  { purpose, maxBytes = Infinity }: { purpose?: string; maxBytes?: number },
): ModelMessage[] {
  const all: Message[] =
    closing === undefined ? transcript : [...transcript, { role: 'user', content: closing, notice: true }];
  const asIs = (text: string) => text;
  const [ofHoldfast, ofOthers] = marksNotices ? [marked, withoutMark] : [asIs, asIs];
  let failure = 0;
  const messages = all.flatMap((message, index): ModelMessage[] => {
    if (message.role === 'assistant') return [{ ...message, content: ofOthers(message.content) }];
    const { role, error, leftOut = [] } = message;
    const words = error ? failures[failure++]! : message.content;
    const content = [isNotice(message) ? ofHoldfast(words) : ofOthers(words), ...leftOut.map(ofHoldfast)].join('\n\n');
    const files = message.files?.map((file) => ({ ...file, name: ofOthers(file.name) }));
    const text = { role, content, ...filesField(files) };
    // A model of the user's own may rely on this; Holdfast's adapters see to all turns themselves.
    const afterTool = role === 'user' && all[index - 1]?.role === 'tool';
    return afterTool ? [PAUSED, text] : [text];
  });
  return purpose === 'summary' ? [{ role: 'user', content: asRecord(messages, maxBytes, ofOthers) }] : messages;
}

/** The messages as one text. If it is too long, the longest of them are cut. */
function asRecord(messages: ModelMessage[], maxBytes: number, ofOthers: (text: string) => string): string {
  const entries = messages.map((message) => {
    const lines =
      message.role === 'assistant'
        ? (message.calls ?? []).map(({ name, args }) => `\n[calls ${name}] ${JSON.stringify(args)}`)
        : (message.files ?? []).map(({ name }) => `\n[file] ${JSON.stringify(name)}`);
    return `[${message.role}] ${message.content}${ofOthers(lines.join(''))}`;
  });
  let record = entries.join('\n');
  for (let share = maxBytes / 2; jsonBytes(record) > maxBytes && share > 50; share /= 2) {
    record = entries.map((entry) => clipBytes(entry, share, '[cut]')).join('\n');
  }
  return clipBytes(record, maxBytes, '[cut]');
}
