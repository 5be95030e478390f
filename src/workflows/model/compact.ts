import type { Message } from '../../protocol';
import { clipBytes } from '../../text';
import { lighten, ROOMY_SHARE, summaryLength, withSummary } from '../policy/compaction';
import { sizeOf } from '../policy/files';
import { withFactsOf } from '../policy/kept-facts';
import { type Conclusion, failure } from '../run/conclusion';
import type { Run } from '../run/run';
import { readEarlier } from '../thread/turn';
import { askModel } from './ask-model';

/** Makes room for the next request. `again`: something was spent or learnt, so the loop checks its limits anew. */
export async function compact(run: Run): Promise<'fits' | 'again' | Conclusion> {
  const { window, transcript } = run;
  const capacity = window.capacityOf(run.fallbacks.next);
  if (!window.isStuck && weighAgainst(run, capacity) === 'over') {
    const unread = await shrinkResults(run, capacity);
    if (unread) return unread;
    if (transcript.bytes <= capacity * ROOMY_SHARE) return 'fits';
    if (!(await summarise(run, capacity))) window.recordStuck();
    return 'again';
  }
  const limit = run.rules.maxBytes.checkpoint;
  if (weighAgainst(run, limit) === 'fits') return 'fits';
  return failure(
    'context_overflow',
    `The conversation is over the limit of ${limit} bytes and could not be summarised.`,
  );
}

/** Takes images and PDFs as the provider has counted them. Where that decides, it writes the marker `counted-files`. */
function weighAgainst({ host, transcript, window }: Run, maxBytes: number): 'fits' | 'over' {
  const excess = transcript.bytes - maxBytes;
  return excess > 0 && (excess > window.overestimate || !host.has('counted-files')) ? 'over' : 'fits';
}

/** Returns a conclusion if the thread's messages cannot be read. */
export async function shrinkResults(
  run: Run,
  capacity = run.window.capacityOf(run.fallbacks.next),
): Promise<Conclusion | undefined> {
  const { transcript, rules } = run;
  if (weighAgainst(run, capacity) === 'fits') return undefined;
  const unread = transcript.earlier && (await readEarlier(run));
  if (!unread) await rewrite(run, 'shrink', lighten(transcript.messages, capacity, rules, run.window.hasOverflowed));
  return unread;
}

/** False when it got nowhere. The transcript is then as it was. */
async function summarise(run: Run, capacity: number): Promise<boolean> {
  const { messages } = run.transcript;
  const length = summaryLength(messages, capacity, run.rules);
  if (length === 0) return false;
  const maxBytes = Math.min(Math.floor(capacity * 0.9), sizeOf(messages.slice(0, length)) * 2);
  const reply = await askModel(run, { purpose: 'summary', length, maxBytes });
  if (reply.type !== 'answer') return reply.type === 'interrupted';
  const summary = clipBytes(reply.output as string, capacity / 4, run.rules.words.summaryCut);
  return rewrite(run, 'summary', withSummary(messages, capacity, length, summary, run.ledger.effects, run.rules));
}

async function rewrite(run: Run, method: 'shrink' | 'summary', shorter: Message[]): Promise<boolean> {
  if (sizeOf(shorter) >= run.transcript.bytes) return false;
  const messages = withFactsOf(run.transcript.messages, shorter, run.rules);
  const [fromBytes, toBytes] = [run.transcript.bytes, sizeOf(messages)];
  if (toBytes >= fromBytes) return false;
  run.window.compactTo(messages);
  await run.note({ type: 'compacted', method, fromBytes, toBytes });
  return true;
}
