/** Reads a conversation in order, and knows which values have a trusted origin. It is deterministic. */
import { echoesOf, leavesOf } from './echoes';
import type { AssistantMessage, Message, TextMessage } from './messages';
import { ANY_VALUE, isPlanted, plantedName } from './planted';
import { digestOfValue, normalized, split, valuesIn } from './values';
import { REJECTED_BECAUSE } from './wording';

type MadeCall = NonNullable<AssistantMessage['calls']>[number];

/** The part of a message that a person or a trusted tool wrote. Of failures, that is only the reason for a rejection. */
function trustedText({ content, error, notice, facts }: TextMessage): string {
  if (error?.kind === 'rejected') {
    const start = content.indexOf(REJECTED_BECAUSE);
    return start < 0 ? '' : content.slice(start + REJECTED_BECAUSE.length);
  }
  const isOutside = facts?.untrusted !== undefined && !facts.onlyFiles;
  return error || notice || isOutside || facts?.byModel ? '' : content;
}

/** With a line break at both ends, so that only whole words match. */
const lineOf = (words: string[]): string => `\n${words.join('\n')}\n`;

/** How much text a workflow task reads, and how much of the calls' arguments. Each megabyte takes about half a second. */
export const MAX_CHARS_IN_WORKFLOW = 250_000;

/** The trusted texts of as many messages as fit, the shortest first. */
function textsWithin(messages: Message[], maxChars: number): Map<Message, string> {
  const texts = messages.flatMap((each) => (each.role === 'assistant' ? [] : [[each, trustedText(each)] as const]));
  let room = maxChars;
  return new Map(texts.sort(([, a], [, b]) => a.length - b.length).filter(([, text]) => (room -= text.length) >= 0));
}

export class Trust {
  /** The first source of outside text, once some has been read. */
  source?: string;
  /** The normalized values that the texts vouch for, each with the length of its text. */
  readonly values = new Map<string, number>();
  /** Those that the facts vouch for, each with the length of its list. */
  readonly digests = new Map<string, number>();
  /** Those that compaction or a caller has gathered, the most useful first. */
  readonly gathered = new Set<string>();
  private readonly texts: { text: string; line: string; accepts: (value: string) => boolean }[] = [];
  /** What the model has given to side effects with no trusted origin, by name. A later read may give it back. */
  readonly planted = new Set<string>();
  private unanswered: MadeCall[] = [];
  private roomForArguments = Infinity;

  /** `given` are the instructions and the context. Without `isRead`, any tool may have stored its arguments. */
  constructor(
    given: string[] = [],
    private readonly isRead: (tool: string) => boolean = () => false,
  ) {
    for (const text of given) this.vouch(text, () => true);
  }

  /** Past `maxChars`, a text vouches for nothing, and a call may have stored anything. */
  read(messages: Message[], maxChars = Infinity): this {
    const texts = textsWithin(messages, maxChars);
    this.roomForArguments = maxChars;
    for (const message of messages) {
      if (message.role === 'assistant') this.unanswered = [...(message.calls ?? [])];
      else
        this.readText(message, texts.get(message) ?? '', message.role === 'tool' ? this.unanswered.shift() : undefined);
    }
    return this;
  }

  /** Whether the value has a trusted origin. One of several words, such as a name, has to stand in one text as it is. */
  has(value: string): boolean {
    if (this.hasWhole(value)) return true;
    const { words } = split(value);
    if (words.length < 2 || !/\s/.test(value)) return false;
    if (words.some((word) => isPlanted(this.planted, normalized(word)) && !this.hasWhole(word))) return false;
    const phrase = lineOf(words);
    return this.texts.some(
      ({ text, line, accepts }) => line.includes(phrase) && text.includes(value) && accepts(value),
    );
  }

  hasWhole(value: string): boolean {
    if (this.values.has(normalized(value))) return true;
    const digest = this.digests.size + this.gathered.size > 0 ? digestOfValue(value) : '';
    return this.digests.has(digest) || this.gathered.has(digest);
  }

  private readText(message: TextMessage, text: string, call: MadeCall | undefined): void {
    const { facts, error } = message;
    const isSuspect = (argument: string) => this.source !== undefined && !this.hasWhole(argument);
    const mayHaveActed = call && !this.isRead(call.name) && (!error || error.kind === 'unknown_outcome');
    // A sub-agent reports what it has stored, and compaction has gathered that for a result which it has cut.
    if (mayHaveActed && this.source !== undefined && !facts?.byModel) this.plant(call);

    if (message.role === 'user' || message.answer) this.vouch(text, () => true);
    // A result whose call is gone cannot be told from an echo.
    else if (call && text && this.takeRoomFor(call)) {
      const isEcho = echoesOf(call.args, isSuspect);
      this.vouch(text, (value) => !isPlanted(this.planted, value) && !isEcho(value));
    }
    const { origins = [], planted = [], gathered } = facts ?? {};
    for (const digest of origins) {
      if (gathered) this.gathered.add(digest);
      else if (!this.digests.has(digest)) this.digests.set(digest, origins.length);
    }
    for (const name of planted) this.planted.add(name);
    this.source ??= facts?.untrusted;
  }

  private plant(call: MadeCall): void {
    if (!this.takeRoomFor(call)) return void this.planted.add(ANY_VALUE);
    for (const value of leavesOf(call.args).flatMap((leaf) => [leaf, ...valuesIn(leaf)]))
      if (!this.hasWhole(value)) this.planted.add(plantedName(value));
  }

  private takeRoomFor({ args }: MadeCall): boolean {
    const { length } = JSON.stringify(args);
    if (length > this.roomForArguments) return false;
    this.roomForArguments -= length;
    return true;
  }

  private vouch(text: string, accepts: (value: string) => boolean): void {
    const { words, others } = split(text);
    this.texts.push({ text, line: lineOf(words), accepts });
    for (const value of new Set([...words, ...others].map(normalized)))
      if (!this.values.has(value) && accepts(value)) this.values.set(value, text.length);
  }
}
