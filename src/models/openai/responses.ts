/** The Responses API, stateless: each request holds the whole conversation. */
import { z } from 'zod';
import type { ModelMessage, ModelReply } from '../../agent/model';
import type { AssistantMessage, FileRef } from '../../protocol';
import { Reported } from '../failures';
import { dataUrl, withFileParts } from '../files';
import { CallIds, isBlank, legalId, nativeOf, spoken, wellFormedJson } from '../transcript';
import { billed } from '../prices';
import { CUT_OFF, endedEarly, FILTERED, maybe, parse, string } from '../replies';
import { type Api, BETWEEN_MESSAGES, DONE, pdfName, usage } from './wire';

const part = z.object({ type: string, text: string, refusal: string });
const asParts = (content: unknown) => (typeof content === 'string' ? [{ text: content }] : content);

const item = z.object({
  type: z.string(),
  id: string,
  content: maybe(z.preprocess(asParts, z.array(part))),
  phase: string,
  encrypted_content: string,
  call_id: string,
  name: string,
  arguments: z.unknown().optional(),
});
type Item = z.output<typeof item>;

const response = z.object({
  status: string,
  incomplete_details: maybe(z.object({ reason: string })),
  output: z.array(item),
  usage,
  service_tier: string,
});

const event = z.object({
  type: string,
  delta: string,
  output_index: maybe(z.number()),
  item: z.unknown().optional(),
  response: maybe(z.looseObject({ output: maybe(z.array(z.unknown())) })),
});

/** A reply's items in their order, less the text and arguments that the transcript holds. */
type Slot =
  | { type: 'reasoning'; id?: string; encrypted_content?: string; content?: Item['content'] }
  | { type: 'message'; id?: string; phase?: string; length?: number }
  | { type: 'function_call'; id?: string; call_id?: string };

const textOf = ({ type, content = [] }: Item) => (type === 'message' ? content.map(({ text }) => text).join('') : '');

function slotsOf(output: Item[]): Slot[] {
  const slots: Slot[] = [];
  for (const each of output) {
    const { type, encrypted_content, content, phase } = each;
    // Ids tie a reasoning item to what follows it. Without one, they would refer to items that were never stored.
    const id = slots.some((slot) => slot.type === 'reasoning') ? each.id : undefined;
    if (type === 'function_call') slots.push({ type, id, call_id: legalId(each.call_id) });
    else if (type === 'reasoning' && encrypted_content) slots.push({ type, id: each.id, encrypted_content });
    else if (type === 'reasoning' && content?.length) slots.push({ type, id: each.id, content });
    else if (!isBlank(textOf(each))) slots.push({ type: 'message', id, phase, length: textOf(each).length });
  }
  // Servers refuse reasoning that nothing follows.
  return slots.slice(0, slots.findLastIndex(({ type }) => type !== 'reasoning') + 1);
}

/** The author's own slots while they still fit the message, else plain ones. */
function layoutOf(message: AssistantMessage, author: string): Slot[] {
  const { content, calls = [] } = message;
  const own = nativeOf(message, author) as Slot[] | undefined;
  const count = (wanted: Slot['type']) => own?.filter(({ type }) => type === wanted).length;
  if (own && count('function_call') === calls.length && !count('message') === isBlank(content)) return own;
  const text: Slot[] = isBlank(content) && calls.length ? [] : [{ type: 'message' }];
  return [...text, ...calls.map((): Slot => ({ type: 'function_call' }))];
}

const textPart = (text: string) => ({ type: 'input_text', text });
const filePart = (file: FileRef) =>
  file.kind === 'image'
    ? { type: 'input_image', image_url: dataUrl(file), detail: 'auto' }
    : { type: 'input_file', filename: pdfName(file), file_data: dataUrl(file) };

function toWire(message: ModelMessage, author: string, ids: CallIds): object[] {
  const { role, content } = message;
  if (role !== 'assistant') {
    const said = message.files?.length ? withFileParts(message, textPart, filePart) : spoken(content);
    return [
      role === 'tool'
        ? { type: 'function_call_output', call_id: ids.forResult(), output: said }
        : { role, content: said },
    ];
  }
  const layout = layoutOf(message, author);
  const lastMessage = layout.findLast(({ type }) => type === 'message');
  let [offset, position] = [0, 0];
  return layout.map((slot) => {
    switch (slot.type) {
      case 'reasoning':
        return { ...slot, summary: [] };
      case 'function_call': {
        const { name, args } = message.calls![position++]!;
        return { ...slot, call_id: ids.forCall(slot.call_id), name, arguments: wellFormedJson(args) };
      }
      case 'message': {
        const { length = 0, ...rest } = slot;
        const text = spoken(content.slice(offset, slot === lastMessage ? undefined : offset + length));
        offset += length + BETWEEN_MESSAGES.length;
        if (!slot.id) return { ...rest, role, content: text };
        return { ...rest, role, status: 'completed', content: [{ type: 'output_text', text, annotations: [] }] };
      }
    }
  });
}

function flawOf({ status, incomplete_details, output }: z.output<typeof response>): ModelReply['flaw'] {
  const refusal = output.flatMap(({ content = [] }) => content).find((part) => part.refusal?.trim())?.refusal;
  if (refusal) return { type: 'refused', message: refusal };
  if (status === 'incomplete') return incomplete_details?.reason === 'content_filter' ? FILTERED : CUT_OFF;
  if (status && status !== 'completed') throw new Error(`The response is ${status}, not completed.`);
  return undefined;
}

/** Some servers repeat only some of the items at the end of a stream, or none, and some send text as deltas alone. */
function outputOf(repeated: unknown[], streamed: unknown[], text: string): unknown[] {
  const items = repeated.length >= streamed.length ? repeated : streamed;
  const hasText = items.some((each) => textOf(parse(item, each)));
  if (hasText || !text) return items;
  return [...items, { type: 'message', content: text }];
}

export const responses: Api = {
  path: '/responses',
  reserved: ['instructions', 'store', 'background', 'previous_response_id', 'conversation'],

  encode({ instructions, messages, tools }, { name, author, stream }) {
    const ids = new CallIds();
    // Strict is the default here, and it would make every optional field required.
    const offered = tools.map(({ name, description, parameters }) => ({
      type: 'function',
      name,
      description: description.toWellFormed(),
      parameters,
      strict: false,
    }));
    return {
      ...(!isBlank(instructions) && { instructions: instructions.toWellFormed() }),
      input: messages.flatMap((message) => toWire(message, author, ids)),
      ...(offered.length > 0 && { tools: offered }),
      store: false,
      // OpenAI's models that do not reason have refused to be asked for reasoning.
      ...(!/^(ft:)?(chat)?gpt-[34]/.test(name) && { include: ['reasoning.encrypted_content'] }),
      ...(stream && { stream }),
    };
  },

  async assemble(events, onText) {
    const items: unknown[] = [];
    let text = '';
    let writing: number | undefined;
    for await (const each of events) {
      if (each === DONE) break;
      const { type = '', delta, output_index = 0, item, response } = parse(event, each);
      if (type === 'response.output_item.done') items.push(item);
      if (type === 'response.output_text.delta' && delta) {
        const more = (writing ?? output_index) === output_index ? delta : BETWEEN_MESSAGES + delta;
        onText(more);
        text += more;
        writing = output_index;
      }
      const status = /^response\.(completed|incomplete|failed)$/.exec(type)?.[1];
      if (!status) continue;
      if (response?.error) throw new Reported(response.error);
      return { status, ...response, output: outputOf(response?.output ?? [], items, text) };
    }
    throw endedEarly();
  },

  decode(body) {
    const parsed = parse(response, body);
    const { output, usage, service_tier: serviceTier } = parsed;
    const slots = slotsOf(output);
    const texts = output.map(textOf).filter((text) => !isBlank(text));
    const calls = output.filter(({ type }) => type === 'function_call');
    return {
      text: texts.join(BETWEEN_MESSAGES),
      calls: calls.map((call) => ({ name: call.name ?? '', arguments: call.arguments })),
      flaw: flawOf(parsed),
      usage: billed({ ...usage, serviceTier }),
      native: slots.length ? slots : undefined,
    };
  },
};
