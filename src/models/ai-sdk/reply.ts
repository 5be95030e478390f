/** Reads what an AI SDK provider returns. Parts of a kind that is not named here hold no text and no call. */
import { z } from 'zod';
import type { Decoded } from '../adapter';
import { Reported } from '../failures';
import { endedEarly, flawIn, maybe, parse, string, unlessRounded } from '../replies';
import { legalId } from '../transcript';
import { usageOf } from './usage';

const metadata = maybe(z.record(z.string(), z.record(z.string(), z.unknown())));
export type Metadata = z.output<typeof metadata>;

/** A reply's parts in their order, less the text and arguments that the transcript holds. */
export type Slot = { metadata?: Metadata } & (
  { type: 'reasoning'; text: string } | { type: 'text'; length: number } | { type: 'tool-call'; id?: string }
);

const part = z.object({
  type: z.string(),
  text: string,
  toolCallId: string,
  toolName: string,
  input: z.unknown().optional(),
  providerExecuted: maybe(z.boolean()),
  providerMetadata: metadata,
});
type Part = Partial<z.output<typeof part>>;

/** Version 2 of the specification gives only the unified reason. */
const finishReason = z.preprocess(
  (reason) => (typeof reason === 'string' ? { unified: reason } : reason),
  z.object({ unified: z.string(), raw: string }),
);

const result = z.object({ content: z.array(part), finishReason, usage: z.unknown(), providerMetadata: metadata });
const event = part.extend({ id: string, delta: string, error: z.unknown().optional() });

function merged(first: Metadata = {}, next: Metadata = {}): Metadata {
  const names = Object.keys({ ...first, ...next });
  return names.length ? Object.fromEntries(names.map((name) => [name, { ...first[name], ...next[name] }])) : undefined;
}

/** Builds from a stream the result that the provider would have given without one. */
export async function assemble(events: AsyncIterable<unknown>, onText: (delta: string) => void): Promise<unknown> {
  const content: Part[] = [];
  const open = new Map<string, Part>();
  let finish: object | undefined;
  for await (const each of events) {
    const { id, delta = '', error, ...piece } = parse(event, each);
    if (piece.type === 'error') throw error instanceof Error ? error : new Reported(error);
    if (piece.type === 'finish') finish = each as object;
    if (piece.type === 'tool-call') content.push(piece);
    const [, type, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(piece.type) ?? [];
    if (!type) continue;
    const key = `${type} ${id}`;
    if (phase === 'start' || !open.has(key)) {
      open.set(key, { type, text: '' });
      content.push(open.get(key)!);
    }
    const block = open.get(key)!;
    block.text += delta;
    // A signature can come on any piece, even an empty one.
    block.providerMetadata = merged(block.providerMetadata, piece.providerMetadata);
    if (type === 'text' && delta) onText(delta);
  }
  // Providers also finish a stream that was cut, but have no reason to give.
  const { unified = 'other', raw } = finishReason.safeParse(finish && Reflect.get(finish, 'finishReason')).data ?? {};
  if (!raw && ['other', 'unknown'].includes(unified)) throw endedEarly();
  return { ...finish, content };
}

const isCall = ({ type, providerExecuted }: Part) => type === 'tool-call' && !providerExecuted;

function slotOf(each: Part): Slot[] {
  const { type, text = '', providerMetadata: metadata } = each;
  if (isCall(each)) return [{ type: 'tool-call', id: legalId(each.toolCallId), metadata }];
  if (type === 'text') return [{ type, length: text.length, metadata }];
  return type === 'reasoning' ? [{ type, text, metadata }] : [];
}

export function decode(body: unknown): Decoded {
  const { content, finishReason, usage, providerMetadata } = parse(result, body);
  const slots = content.flatMap(slotOf);
  return {
    text: content.map(({ type, text }) => (type === 'text' ? text : '')).join(''),
    // Some providers pass the model's text on, and some have made it from an object.
    calls: content.filter(isCall).map(({ toolName = '', input }) => ({
      name: toolName,
      arguments: typeof input === 'string' ? unlessRounded(input) : input,
    })),
    flaw: flawIn([finishReason.unified, finishReason.raw]),
    usage: usageOf(usage, providerMetadata),
    native: slots.some(({ type, metadata }) => type !== 'text' || metadata) ? slots : undefined,
  };
}
