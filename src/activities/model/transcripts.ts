import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Message, TranscriptDelta } from '../../protocol';
import { jsonBytes } from '../../text';
import type { Attempt } from '../attempt';

interface Cached {
  /** The execution and epoch within which these messages only grow. */
  version: string;
  messages: Message[];
  bytes: number;
}

/** A smaller message is sent again, which spares another worker the query. */
const MIN_KEPT_BYTES = 300;

/** A worker's bounded copy of the transcripts that it has worked on. The workflow has the original. */
export class Transcripts {
  private readonly runs = new LRUCache<string, Cached>({ maxSize: 64e6, sizeCalculation: ({ bytes }) => bytes + 500 });
  private readonly made = new LRUCache<string, Message>({ maxSize: 8e6 });

  /** Returns a name for a message that this worker made, so that history need not hold the message twice. */
  keep(message: Message): string | undefined {
    const size = jsonBytes(message);
    if (size < MIN_KEPT_BYTES) return undefined;
    const ref = randomBytes(9).toString('base64url');
    this.made.set(ref, message, { size });
    return ref;
  }

  async read({ epoch, length, tail }: TranscriptDelta, attempt: Attempt): Promise<Message[]> {
    const version = `${attempt.execution} ${epoch}`;
    const found = this.runs.get(attempt.runId);
    const cached = found?.version === version ? found : { messages: [], bytes: 0 };
    const messages = [...cached.messages];

    while (messages.length < length) {
      const sent = tail[messages.length - (length - tail.length)];
      const next = typeof sent === 'string' ? this.made.get(sent) : sent;
      const page = next ? [next] : await attempt.readTranscript({ epoch, from: messages.length, to: length });
      if (page.length === 0) throw new Error('The run has moved on from this call.');
      messages.push(...page);
    }
    for (const sent of tail) if (typeof sent === 'string') this.made.delete(sent);
    const bytes = cached.bytes + jsonBytes(messages.slice(cached.messages.length));
    this.runs.set(attempt.runId, { version, messages, bytes });
    return messages.slice(0, length);
  }

  forget(runId: string): void {
    this.runs.delete(runId);
  }
}
