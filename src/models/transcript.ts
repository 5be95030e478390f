/** Makes a transcript, whoever wrote it, acceptable to a strict server. */
import { createHash } from 'node:crypto';
import type { ModelMessage } from '../agent/model';
import type { Json } from '../protocol';
import { PAUSED } from '../protocol';

export const authorOf = (api: string, baseURL: string, name: string): string =>
  createHash('sha256')
    .update(`${api} ${baseURL.replace(/\/+$/, '')} ${name}`)
    .digest('base64url')
    .slice(0, 8);

/** What `author` kept beside a message that it wrote. */
export const nativeOf = (message: ModelMessage, author: string): unknown =>
  message.role === 'assistant' && message.native?.author === author ? message.native.data : undefined;

export const withoutNative = (message: ModelMessage): ModelMessage =>
  message.role === 'assistant' ? { ...message, native: undefined } : message;

/** Leaves out what `author` has said that it can no longer read, so that it is not refused at every step. */
export function readableBy(author: string, messages: readonly ModelMessage[]): ModelMessage[] {
  const start = messages.findLastIndex(
    (message) => message.role === 'assistant' && message.native?.author === author && message.native.afresh,
  );
  return messages.map((message, index) => (index < start ? withoutNative(message) : message));
}

const GO_ON: ModelMessage = { role: 'user', content: '(go on)' };

/**
 * Many chat templates want the user to start and the sides to take turns, and Mistral counts results as the user's turn.
 * Joining messages instead would change a prefix that is cached.
 */
export const inTurns = (messages: ModelMessage[]): ModelMessage[] =>
  messages.flatMap((message, index) => {
    const isUsersTurn = index === 0 || messages[index - 1]?.role === 'assistant';
    if (message.role === 'user' && !isUsersTurn) return [PAUSED, message];
    if (message.role === 'assistant' && isUsersTurn) return [GO_ON, message];
    return [message];
  });

export const isBlank = (text: string): boolean => !/\S/.test(text);

/** Strict servers refuse an empty message, and leaving one out would break the turn of roles that others demand. */
export const spoken = (text: string): string => (isBlank(text) ? '(empty)' : text.toWellFormed());

/** JSON.stringify turns half a surrogate pair into an escape, which servers refuse as well. */
export function wellFormedJson(value: Json | object): string {
  const json = JSON.stringify(value);
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\(\\|ud[89a-f]..)/g, (escape) => (escape === '\\\\' ? escape : '\ufffd'));
}

export const legalId = (id: string | undefined): string | undefined =>
  id && /^[\w.:-]{1,64}$/.test(id) ? id : undefined;

/** The call ids of one request. Each depends only on the calls before it, so a provider's prompt cache stays valid. */
export class CallIds {
  private readonly given = new Set<string>();
  private readonly unanswered: string[] = [];
  private serial = 0;

  forCall(own?: string): string {
    let id = own;
    // Mistral takes nine letters and digits, and nothing else.
    while (!id || this.given.has(id)) id = `call${(this.serial++).toString(36).padStart(5, '0')}`;
    this.given.add(id);
    this.unanswered.push(id);
    return id;
  }

  forResult(): string | undefined {
    return this.unanswered.shift();
  }
}
