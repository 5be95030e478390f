/** Puts a streamed chat completion together. The client's own helper loses calls and reasoning. */
import { type Call, type Message, readChunk } from './chat-shapes';
import { Reported } from '../failures';
import { endedEarly, unlessRounded } from '../replies';
import { DONE } from './wire';

type Draft = Omit<Call, 'function'> & { function: { name: string; arguments: string }; wasObject: boolean };
type Detail = Record<string, unknown>;

interface Choice {
  message: Partial<Message>;
  calls: Draft[];
  ending?: object;
}

function isWholeJson(text: string): boolean {
  try {
    return text.trimEnd().endsWith('}') && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/** Servers leave out the index or the id, give every call the same one, or repeat the name in every piece. */
function startsAnother(open: Draft, piece: Draft): boolean {
  const { name, arguments: args } = piece.function;
  const isWhole = () => isWholeJson(open.function.arguments);
  if (piece.id && open.id && piece.id !== open.id) return name !== '' || isWhole();
  return name !== '' && (name !== open.function.name || args.trim() !== '') && isWhole();
}

function addCall(calls: Draft[], { function: called, ...rest }: Call): void {
  const args = called?.arguments ?? '';
  const text = typeof args === 'string' ? args : JSON.stringify(args);
  const piece: Draft = { ...rest, function: { name: called?.name ?? '', arguments: text }, wasObject: text !== args };
  const { name } = piece.function;
  if (!piece.id && !name && !text && !piece.extra_content) return;

  const candidates = calls.filter(({ index }) => piece.index === undefined || index === piece.index);
  const open = candidates.findLast(({ id }) => id && id === piece.id) ?? candidates.at(-1);
  const isResent = piece.id && piece.id === open?.id && name === open.function.name && text === open.function.arguments;
  if (isResent && isWholeJson(text)) return;
  if (!open || startsAnother(open, piece)) return void calls.push(piece);
  open.id ||= piece.id;
  open.wasObject ||= piece.wasObject;
  open.extra_content ??= piece.extra_content;
  if (name !== open.function.name) open.function.name += name;
  open.function.arguments += text;
}

/** A block of reasoning comes in pieces, and its signature is valid only for the whole. */
function addDetail(details: Detail[], piece: Detail): void {
  const open = details.at(-1);
  const continues = open && open.type === piece.type && open.index === piece.index && !open.signature && !open.data;
  if (!continues) return void details.push(piece);
  for (const [key, value] of Object.entries(piece)) {
    const before = open[key];
    const isText = (key === 'text' || key === 'summary') && typeof before === 'string' && typeof value === 'string';
    open[key] = isText ? before + value : (value ?? before);
  }
}

function addDelta({ message, calls }: Choice, delta: Partial<Message>): void {
  for (const field of ['content', 'refusal', 'reasoning', 'reasoning_content'] as const) {
    if (typeof delta[field] === 'string') message[field] = (message[field] ?? '') + delta[field];
  }
  for (const piece of delta.tool_calls ?? []) addCall(calls, piece);
  for (const piece of delta.reasoning_details ?? []) addDetail((message.reasoning_details ??= []), piece);
  message.extra_content = delta.extra_content ?? message.extra_content;
  message.thought_signature = delta.thought_signature ?? message.thought_signature;
}

function whole({ message, calls, ending }: Choice): object {
  const tool_calls = calls.map(({ wasObject, function: { name, arguments: text }, ...rest }) => ({
    ...rest,
    function: { name, arguments: wasObject ? unlessRounded(text) : text },
  }));
  return { message: { ...message, tool_calls }, ...ending };
}

export async function assemble(events: AsyncIterable<unknown>, onText: (delta: string) => void): Promise<unknown> {
  const choices = new Map<number, Choice>();
  /** Only one choice is shown as it is written, since the pieces of several can be mixed. */
  let shown: Choice | undefined;
  let done = false;
  let usage: object | undefined;
  let service_tier: string | undefined;
  for await (const event of events) {
    done = event === DONE;
    if (done) break;
    const { choices: pieces, x_groq, ...rest } = readChunk(event);
    usage = rest.usage ?? x_groq?.usage ?? usage;
    service_tier = rest.service_tier ?? service_tier;
    if (x_groq?.error) throw new Reported(x_groq.error);
    for (const { index = 0, delta, message, error, ...reasons } of pieces ?? []) {
      if (error) throw new Reported(error);
      const choice = choices.get(index) ?? { message: {}, calls: [] };
      choices.set(index, choice);
      if (reasons.finish_reason) choice.ending = reasons;
      // A whole message in a stream repeats the pieces before it, if there were any.
      const added = delta ?? (choice.message.content || choice.calls.length > 0 ? undefined : message);
      if (added) addDelta(choice, added);
      if (added?.content && (shown ??= choice) === choice) onText(added.content);
    }
  }
  const all = [...choices.values()];
  if (all.length === 0 || !(done || all.at(-1)?.ending)) throw endedEarly();
  return { choices: all.map(whole), usage, service_tier };
}
