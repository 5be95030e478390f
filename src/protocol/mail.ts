/** What anyone may send to a run or a thread, other than a decision. Nothing about a signal is trusted. */
import type { Priority } from '@temporalio/common';
import { isDeeper, isId, isObject, jsonBytes } from '../text';
import { areFileRefs, type FileRef } from './files';
import type { Json } from './json';
import type { RunOptions } from './run';
import { MAX_BYTES } from './sizes';
import { parseThreadClaim, type ThreadClaim } from './thread-labels';

interface Sent {
  /** Two with one id count once. */
  id?: string;
  /** Lets a sender find what became of its own signal. */
  requestId?: string;
}

export type SentMessage = Sent & { text: string; files?: FileRef[] };
export type SentEvent = Sent & { event: string; payload?: Json };

/** What Temporal needs to start a run, other than its input. */
export interface RunStart {
  id: string;
  taskQueue: string;
  priority?: Priority;
}

/** The run that a steering message starts if no open run can read it. It is the second argument of the signal. */
export interface NextRun extends RunStart {
  options: RunOptions & { agent: string; thread: string; inputId?: string };
}

export interface Steering {
  message: SentMessage;
  nextRun: NextRun;
}

/** A message that is added to a thread from outside. */
export interface ThreadMessage {
  role: 'user' | 'assistant';
  content: string;
}

export interface MailRefusal {
  /** `duplicate`: one with this id was accepted before. `ended`: the run takes no more. */
  because: 'malformed' | 'too_large' | 'backlog' | 'duplicate' | 'ended';
  message: string;
}

export const MAX_NAME_LENGTH = 200;

const malformed = (message: string): MailRefusal => ({ because: 'malformed', message });
const isText = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';
const isName = (value: unknown): boolean => isText(value) && value.length <= MAX_NAME_LENGTH;

function problemOf(what: string, sent: Record<string, unknown>, fields: string[], maxBytes: number) {
  // A misspelt `id` would let a duplicate through, and a misspelt `payload` would lose it.
  const stray = Object.keys(sent).find((field) => ![...fields, 'id', 'requestId'].includes(field));
  if (stray !== undefined) return malformed(`${what} has no field "${stray.slice(0, 50)}".`);
  const wrong = ['id', 'requestId'].find((field) => sent[field] != null && !isName(sent[field]));
  if (wrong) return malformed(`"${wrong}" must be text of 1 to ${MAX_NAME_LENGTH} characters.`);
  if (isDeeper(sent)) return malformed(`${what} is nested too deep.`);
  const bytes = jsonBytes(sent[fields.at(-1)!]);
  if (bytes <= maxBytes) return undefined;
  return { because: 'too_large', message: `${what} of ${bytes} bytes is over the limit of ${maxBytes}.` } as const;
}

export function parseMessage(signal: unknown, maxBytes: number = MAX_BYTES.message): SentMessage | MailRefusal {
  const sent = isObject(signal) ? signal : { text: signal };
  if (!isText(sent.text)) return malformed('A message is some text, or an object with `text`.');
  if (!areFileRefs(sent.files ?? []))
    return malformed('The `files` of a message are references, which a client makes.');
  return problemOf('A message', sent, ['files', 'text'], maxBytes) ?? (sent as unknown as SentMessage);
}

/** The run that it starts checks the other options. */
export function parseNextRun(value: unknown): NextRun | undefined {
  if (!isObject(value) || !isObject(value.options) || isDeeper(value)) return undefined;
  const names = [value.id, value.taskQueue, value.options.agent, value.options.thread];
  return names.every(isId) ? (value as unknown as NextRun) : undefined;
}

export function parseEvent(signal: unknown, maxBytes: number = MAX_BYTES.message): SentEvent | MailRefusal {
  const sent = isObject(signal) ? signal : { event: signal };
  if (!isName(sent.event))
    return malformed(`An event is an object with \`event\`, its name of 1 to ${MAX_NAME_LENGTH} characters.`);
  return problemOf('An event', sent, ['event', 'payload'], maxBytes) ?? (sent as unknown as SentEvent);
}

/** A thread's `append` signal. By hand, it can be the messages alone. */
export interface Appended {
  messages: ThreadMessage[];
  /** The sender has a blob store, so the thread can hold more. */
  hasStore: boolean;
  /** Absent if the sender gave no labels. */
  claim?: ThreadClaim;
}

/** Undefined if the signal is anything else. */
export function parseAppended(signal: unknown): Appended | undefined {
  const sent: Record<string, unknown> = isObject(signal) ? signal : { messages: signal };
  const { messages, hasStore } = sent;
  const claim = parseThreadClaim(sent.claim);
  if (sent.claim !== undefined && !claim) return undefined;
  const isMessage = (each: unknown): each is ThreadMessage =>
    isObject(each) && (each.role === 'user' || each.role === 'assistant') && isText(each.content);
  if (!Array.isArray(messages) || !messages.every(isMessage)) return undefined;
  return { messages: messages.map(({ role, content }) => ({ role, content })), hasStore: hasStore === true, claim };
}
