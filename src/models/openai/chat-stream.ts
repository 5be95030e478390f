/** Puts a streamed chat completion together. The client's own helper loses calls and reasoning. */
import { type Call, chunk, type Message } from './chat-shapes';
import { Reported } from './failures';
import { DONE, endedEarly, parse } from './wire';

type Draft = Omit<Call, 'function'> & { function: { name: string; arguments: string } };
type Detail = Record<string, unknown>;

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
  const piece: Draft = { ...rest, function: { name: called?.name ?? '', arguments: text } };
  const { name } = piece.function;
  if (!piece.id && !name && !text && !piece.extra_content) return;

  const candidates = calls.filter(({ index }) => piece.index === undefined || index === piece.index);
  const open = candidates.findLast(({ id }) => id && id === piece.id) ?? candidates.at(-1);
  const isResent = piece.id && piece.id === open?.id && name === open.function.name && text === open.function.arguments;
  if (isResent && isWholeJson(text)) return;
  if (!open || startsAnother(open, piece)) return void calls.push(piece);
  open.id ||= piece.id;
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

function addDelta(message: Partial<Message>, calls: Draft[], delta: Message): void {
  for (const field of ['content', 'refusal', 'reasoning', 'reasoning_content'] as const) {
    if (delta[field] !== undefined) message[field] = (message[field] ?? '') + delta[field];
  }
  for (const piece of delta.tool_calls ?? []) addCall(calls, piece);
  for (const piece of delta.reasoning_details ?? []) addDetail((message.reasoning_details ??= []), piece);
  message.extra_content = delta.extra_content ?? message.extra_content;
  message.thought_signature = delta.thought_signature ?? message.thought_signature;
}

export async function assemble(events: AsyncIterable<unknown>, onText: (delta: string) => void): Promise<unknown> {
  const calls: Draft[] = [];
  const message: Partial<Message> = { tool_calls: calls };
  let [started, finished] = [false, false];
  let ending: object | undefined;
  let usage: object | undefined;
  for await (const event of events) {
    if (event === DONE) {
      finished = true;
      break;
    }
    const { choices, x_groq, ...rest } = parse(chunk, event);
    usage = rest.usage ?? x_groq?.usage ?? usage;
    const { delta, error = x_groq?.error, ...reasons } = choices?.[0] ?? {};
    if (error) throw new Reported(error);
    if (choices?.[0]?.finish_reason) [ending, finished] = [reasons, true];
    started ||= Boolean(choices?.length);
    if (delta) addDelta(message, calls, delta);
    if (delta?.content) onText(delta.content);
  }
  if (!started || !finished) throw endedEarly();
  return { choices: [{ message, ...ending }], usage };
}
