import { MAX_BYTES, type Message } from '../../protocol';
import { askModel, nextModel } from './ask-model';
import type { Conclusion } from '../loop';
import { shrink, summaryLength, withSummary } from '../policy/compaction';
import { clipBytes } from '../../text';
import type { Run } from '../run/run';
import { sizeOf } from './transcript';

/** The rest of the window is for the reply, and for the error of the estimate. */
const WINDOW_SHARE = 0.8;
const MIN_CAPACITY = 1_000;
/** Past this a transcript no longer fits into a checkpoint. */
const HARD_LIMIT = MAX_BYTES.transcript * 1.3;

/** How many bytes of transcript the next request may have. */
function capacityOf(run: Run): number {
  const { policy, window } = run.state;
  const ofModel = (nextModel(run)?.contextWindow ?? Infinity) * WINDOW_SHARE * run.bytesPerToken - policy.promptBytes;
  return Math.max(MIN_CAPACITY, Math.floor(Math.min(MAX_BYTES.transcript, ofModel, window.capacity ?? Infinity)));
}

async function rewrite(run: Run, method: 'shrink' | 'summary', messages: Message[]): Promise<boolean> {
  const { state, transcript } = run;
  const [fromBytes, toBytes] = [transcript.bytes, sizeOf(messages)];
  if (toBytes >= fromBytes) return false;
  const tokens = Math.ceil((toBytes + state.policy.promptBytes) / run.bytesPerToken);
  transcript.rewrite(messages);
  state.window = { ...state.window, gauge: { tokens, bytes: toBytes }, stuckAt: undefined };
  if (state.thread) state.thread.keep = 0;
  await run.note({ type: 'compacted', method, fromBytes, toBytes });
  return true;
}

export async function shrinkResults(run: Run, capacity = capacityOf(run)): Promise<void> {
  if (run.transcript.bytes > capacity) await rewrite(run, 'shrink', shrink(run.transcript.messages, capacity));
}

/** Makes room for the next request. `again`: something was spent or learnt, so the loop checks its limits anew. */
export async function compact(run: Run): Promise<'fits' | 'again' | Conclusion> {
  const { state, transcript } = run;
  const capacity = capacityOf(run);
  const worthTrying = transcript.bytes > Math.max(capacity, (state.window.stuckAt ?? 0) * 1.1);
  if (worthTrying) {
    await shrinkResults(run, capacity);
    // Stopping just under the capacity would mean compacting on every step.
    if (transcript.bytes <= capacity * 0.6) return 'fits';
    if (!(await summarise(run, capacity))) state.window.stuckAt = transcript.bytes;
    return 'again';
  }
  if (transcript.bytes <= HARD_LIMIT) return 'fits';
  const message = `The conversation is over the limit of ${HARD_LIMIT} bytes and could not be summarised.`;
  return { status: 'failed', code: 'context_overflow', message };
}

/** False when it got nowhere. The transcript is then as it was. */
async function summarise(run: Run, capacity: number): Promise<boolean> {
  const { messages } = run.transcript;
  const length = summaryLength(messages, capacity);
  if (length === 0) return false;
  const maxBytes = Math.min(Math.floor(capacity * 0.9), sizeOf(messages.slice(0, length)) * 2);
  const reply = await askModel(run, { purpose: 'summary', length, maxBytes });
  if (reply.type !== 'answer') return reply.type === 'interrupted';
  const summary = clipBytes(reply.output as string, capacity / 4, '[The summary was cut.]');
  return rewrite(run, 'summary', withSummary(messages, length, summary, run.state.ledger));
}
