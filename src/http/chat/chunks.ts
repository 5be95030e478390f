/** One turn as the AI SDK's UI message stream. */
import type { AgentRun, Approval, RunEnding } from '../../client';
import { EventStream } from '../streams';
import type { Chat } from './chat';
import { type Chunk, LiveText } from './live-text';
import type { Part, ToolPart, WaitingFor } from './turns';

/** The `metadata` of an assistant's message. */
export interface ChatMetadata {
  runId: string;
  waitingFor?: WaitingFor | null;
  /** Present once the run has ended. */
  status?: RunEnding['status'];
}

export const replyId = (turn: string): string => `${turn}-reply`;

const metadata = (messageMetadata: Partial<ChatMetadata>): Chunk => ({ type: 'message-metadata', messageMetadata });
const finish = (finishReason: string): Chunk => ({ type: 'finish', finishReason });
const error = (errorText: string): Chunk => ({ type: 'error', errorText });

/** With the id of a card that the page has `answered`, it gives only what follows that card. */
export const streamOfTurn = (chat: Chat, run: AgentRun, turn: string, answered?: string): EventStream =>
  new EventStream(
    async function* (signal) {
      const start = { type: 'start', messageId: replyId(turn), messageMetadata: { runId: run.id } };
      yield { data: JSON.stringify(start) };
      for await (const chunk of chunksOfTurn(chat, run, turn, signal, answered)) yield { data: JSON.stringify(chunk) };
      yield { data: '[DONE]' };
    },
    ({ message }) => ({ data: JSON.stringify(error(message)) }),
    { 'x-vercel-ai-ui-message-stream': 'v1' },
  );

/** It ends with the run, at a question or a card that waits, or at the user's next message, whose own stream goes on. */
async function* chunksOfTurn(
  chat: Chat,
  run: AgentRun,
  turn: string,
  signal: AbortSignal,
  answered?: string,
): AsyncGenerator<Chunk, void, void> {
  let hasBegun = false;
  const text = new LiveText();
  let ending: RunEnding | null = null;
  for await (const update of chat.updates(run, { signal })) {
    if (update.type === 'forwarded' && update.id === turn) {
      yield* [...text.draft(''), metadata({ runId: update.to, waitingFor: null })];
      return yield* chunksOfTurn(chat, chat.client.get(update.to), turn, signal);
    }
    if (!hasBegun) {
      hasBegun = answered
        ? update.type === 'part' && update.asks?.card === answered
        : update.type === 'turn' && update.id === turn;
      continue;
    }
    switch (update.type) {
      case 'turn':
        return yield* [...text.draft(''), metadata({ waitingFor: null }), finish('other')];
      case 'uploads':
      case 'forwarded':
        break;
      case 'part':
        if (update.asks && !(await isPending(chat, update.asks.approval))) break;
        if ('toolCallId' in update.part) yield* chunksOfCall(update.part, update.isInEarlierStep, answered);
        else yield* await chunksOfPart(chat, text, update.part);
        if (update.asks) return yield finish('tool-calls');
        break;
      case 'draft':
        yield* text.draft(update.text);
        break;
      case 'waiting':
        yield metadata({ waitingFor: update.for });
        break;
      case 'question':
        if ((await run.waits()).some(({ id }) => id === update.waitId)) return yield finish('stop');
        break;
      case 'ending':
        ending = update.ending;
    }
  }
  if (!ending) return yield error('The run ended before it took this message. Send it again.');
  yield metadata({ status: ending.status, waitingFor: null });
  yield chunkOfEnding(ending);
}

function chunkOfEnding(ending: RunEnding): Chunk {
  switch (ending.status) {
    case 'completed':
      return finish('stop');
    case 'stopped':
      return finish('length');
    case 'cancelled':
      return { type: 'abort' };
    case 'failed':
      // Its message can hold what a provider or the agent's code has said.
      return error(`The agent could not finish (${ending.code}).`);
  }
}

async function chunksOfPart(chat: Chat, text: LiveText, part: Exclude<Part, ToolPart>): Promise<Chunk[]> {
  switch (part.type) {
    case 'step-start':
      return text.step();
    case 'text':
      return text.whole(part.text);
    case 'file': {
      const { filename, ...chunk } = await chat.filePart(part.file);
      return [chunk];
    }
    case 'data-output':
      return [part];
  }
}

/** The protocol cannot mark a card as answered, so a stream requests no approval that has closed. */
const isPending = async ({ client }: Chat, { runId, id }: Approval): Promise<boolean> =>
  (await client.get(runId).approvals()).some((each) => each.id === id);

function chunksOfCall(part: ToolPart, isInEarlierStep = false, answered?: string): Chunk[] {
  const { type, state, input, output, errorText, approval, ...call } = part;
  // `useChat` takes this chunk for a new call unless the call is in the last step.
  const begun = isInEarlierStep
    ? []
    : [{ type: 'tool-input-available', ...call, toolName: type.slice('tool-'.length), input }];
  const request = { type: 'tool-approval-request', toolCallId: call.toolCallId, approvalId: approval?.id };
  switch (state) {
    case 'input-available':
      return begun;
    case 'approval-requested':
      return [request];
    case 'output-denied':
      // A denied part has an `approval`, which a second request would rob of the page's answer.
      return [
        ...begun,
        ...(approval?.id === answered ? [] : [request]),
        { type: 'tool-output-denied', toolCallId: call.toolCallId },
      ];
    default:
      return [...begun, { type: `tool-${state}`, ...call, output, errorText }];
  }
}
