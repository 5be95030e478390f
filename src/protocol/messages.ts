/** The conversation, and how it travels to a worker. */
import type { Facts } from './facts';
import type { FileRef } from './files';
import type { Json, JsonObject } from './json';
import type { ReplyProblem } from './run';

export type ToolErrorKind =
  'invalid_arguments' | 'not_found' | 'permission_denied' | 'rate_limited' | 'transient' | 'timeout' | 'failed';

export type FailureKind =
  | ToolErrorKind
  | ReplyProblem
  | 'unknown_tool'
  | 'unknown_outcome'
  | 'not_started'
  | 'tool_changed'
  | 'middleware_failed'
  | 'rejected'
  | 'key_conflict'
  | 'repeated'
  | 'not_run';

export interface Failure {
  kind: FailureKind;
  message: string;
  hint?: string;
}

export interface AssistantMessage {
  role: 'assistant';
  content: string;
  /** Their results are the next messages, in this order. */
  calls?: { name: string; args: JsonObject }[];
  /** Reasoning, signatures and call ids. Only the model named by `author` gets them back. */
  native?: {
    author: string;
    data: Json;
    /** The author could not read what it kept beside earlier messages, so that is not sent again. */
    afresh?: boolean;
    /** Hashes of files that the author has refused, which it is not sent again. */
    refusedFiles?: string[];
  };
}

/** With `error`, `content` is the failure's message; the worker words the rest when it calls the model. */
export interface TextMessage {
  role: 'user' | 'tool';
  content: string;
  files?: FileRef[];
  error?: Omit<Failure, 'message'>;
  /** The `id` of the start that said this on a thread. */
  id?: string;
  /** This run's input, which compaction keeps. */
  task?: boolean;
  /** A result that is a person's answer to a question. */
  answer?: true;
  /** Holdfast wrote `content`, and no person. */
  notice?: true;
  /** The notice says what became of a side effect, so it outlasts a rewind. */
  lasts?: true;
  /** Holdfast's notices of the files that compaction took out of this message. */
  leftOut?: string[];
  facts?: Facts;
}

export type Message = AssistantMessage | TextMessage;

/** Names the messages that a thread held when a run's turn came. They stay with the thread. */
export interface Earlier {
  thread: string;
  length: number;
  /** As a transcript counts them. */
  bytes: number;
  /** How many fewer they are with images and PDFs as the provider last counted them. */
  overestimate?: number;
  digest: string;
  /** If the run has rewound the thread: the digest of all that it held. */
  cutFrom?: string;
}

/** The first `length` messages of a transcript, for a worker that may have most of them already. */
export interface TranscriptDelta {
  /** Within an epoch of one execution, messages are only appended. */
  epoch: number;
  length: number;
  /** The last of those messages. A string names one that a worker made and kept. */
  tail: (Message | string)[];
  /** The first of them, if the run does not hold these itself. */
  earlier?: Earlier;
}

/** Asked of the run, or of `thread`. */
export type TranscriptPage = { from: number; to: number } & ({ epoch: number } | { thread: string });

/** After these failures of an undo it is certain that nothing happened, and a later try may work. */
export const UNDO_NOT_BEGUN: FailureKind[] = ['not_started', 'not_run', 'tool_changed', 'transient', 'rate_limited'];

/** Without a bound, a long thread would come to be offered every deferred tool. */
const MAX_FOUND = 40;

export const factsIn = (messages: Message[]): Facts[] =>
  messages.flatMap((message) => (message.role === 'assistant' ? [] : (message.facts ?? [])));

/** The first source of outside text, if these messages have any. */
export const markIn = (messages: Message[]): string | undefined =>
  factsIn(messages).find(({ untrusted }) => untrusted !== undefined)?.untrusted;

/** Whether an agent with an untrusted source has had a part in these messages. */
export const tracksOrigins = (messages: Message[]): boolean =>
  factsIn(messages).some(({ untrusted, byModel }) => untrusted !== undefined || byModel);

/** Of the tools that `counts`, those that these messages have found or called most lately, oldest first. */
export function latestUsed(messages: Message[], counts: (name: string) => boolean): string[] {
  const mentioned = messages.flatMap((message) =>
    message.role === 'assistant' ? (message.calls ?? []).map(({ name }) => name) : (message.facts?.found ?? []),
  );
  return [...new Set(mentioned.reverse())].filter(counts).slice(0, MAX_FOUND).reverse();
}

/** The found tools that have to outlast these messages. */
export function latestFound(messages: Message[]): string[] | undefined {
  const all = new Set(factsIn(messages).flatMap(({ found = [] }) => found));
  return all.size > 0 ? latestUsed(messages, (name) => all.has(name)) : undefined;
}
