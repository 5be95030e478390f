import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { asOnThread, digestOfMessages, type Earlier, type Message, type TranscriptDelta } from '../../protocol';
import { jsonBytes } from '../../text';
import type { Attempt } from '../attempt';

interface Cached {
  /** Of a run: the execution and epoch within which these messages only grow. Of a thread: their digest. */
  version: string;
  messages: Message[];
  bytes: number;
}

/** A smaller message is sent again, which spares another worker the query. */
const MIN_KEPT_BYTES = 300;

const NOTHING: Cached = { version: '', messages: [], bytes: 0 };

const versionOf = ({ epoch }: TranscriptDelta, { execution }: Attempt) => `${execution} ${epoch}`;

const cache = () => new LRUCache<string, Cached>({ maxSize: 64e6, sizeCalculation: ({ bytes }) => bytes + 500 });

/** A worker's bounded copy of the transcripts that it has worked on. The workflows have the originals. */
export class Transcripts {
  private readonly runs = cache();
  private readonly threads = cache();
  private readonly made = new LRUCache<string, Message>({ maxSize: 8e6 });

  /** Returns a name for a message that this worker made, so that history need not hold the message twice. */
  keep(message: Message): string | undefined {
    const size = jsonBytes(message);
    if (size < MIN_KEPT_BYTES) return undefined;
    const ref = randomBytes(9).toString('base64url');
    this.made.set(ref, message, { size });
    return ref;
  }

  /** Whether `read` needs no query. */
  holds(delta: TranscriptDelta, attempt: Attempt): boolean {
    const { length, tail } = delta;
    const missing = length - (this.cached(delta, attempt)?.messages.length ?? 0);
    if (missing > tail.length) return false;
    return tail.slice(tail.length - missing).every((sent) => typeof sent !== 'string' || this.made.has(sent));
  }

  /** Undefined if the run's thread no longer has the earlier messages. */
  async read(delta: TranscriptDelta, attempt: Attempt): Promise<Message[] | undefined> {
    const { epoch, length, tail, earlier } = delta;
    const cached = this.cached(delta, attempt) ?? (earlier ? await this.readEarlier(earlier, attempt) : NOTHING);
    if (!cached) return undefined;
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
    this.runs.set(attempt.runId, { version: versionOf(delta, attempt), messages, bytes });
    return messages.slice(0, length);
  }

  /** An answer most often ends its run. The thread then holds this, and its next turn needs no query. */
  expectOnThread({ earlier }: TranscriptDelta, answer: Message, attempt: Attempt): void {
    const read = this.runs.get(attempt.runId);
    if (!earlier || !read) return;
    const added = [...read.messages.slice(earlier.length).map(asOnThread), answer];
    this.threads.set(earlier.thread, {
      version: digestOfMessages(added, earlier.digest),
      messages: [...read.messages.slice(0, earlier.length), ...added],
      bytes: read.bytes + jsonBytes(answer),
    });
  }

  forget(runId: string): void {
    this.runs.delete(runId);
  }

  private cached(delta: TranscriptDelta, attempt: Attempt): Cached | undefined {
    const found = this.runs.get(attempt.runId);
    if (found?.version === versionOf(delta, attempt)) return found;
    const ofThread = delta.earlier && this.threads.get(delta.earlier.thread);
    return ofThread?.version === delta.earlier?.digest ? ofThread : undefined;
  }

  /** It reads on from the thread's last turn here, and from the start if the thread has not just grown since. */
  private async readEarlier({ thread, length, digest }: Earlier, attempt: Attempt): Promise<Cached | undefined> {
    const last = this.threads.get(thread);
    for (const known of last ? [last, NOTHING] : [NOTHING]) {
      let added: Message[] = [];
      for (let from; (from = known.messages.length + added.length) < length;) {
        const page = await attempt.readTranscript({ thread, from, to: length });
        if (page.length === 0) break;
        added = [...added, ...page];
      }
      if (digestOfMessages(added, known.version) !== digest) continue;
      const read = { version: digest, messages: [...known.messages, ...added], bytes: known.bytes + jsonBytes(added) };
      this.threads.set(thread, read);
      return read;
    }
    return undefined;
  }
}
