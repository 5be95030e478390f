import { digestOfMessages, type Message, type ThreadTurn } from '../../protocol';
import { sizeOf } from '../policy/files';

const NONE = { messages: [] as Message[], bytes: 0, digest: '' };

/** Measures a thread's conversation. Where that has only grown, it reads only what is new. */
export class Measure {
  private last = NONE;

  of(messages: Message[]): ThreadTurn['conversation'] {
    const known = this.last.messages.every((each, index) => each === messages[index]) ? this.last : NONE;
    const added = messages.slice(known.messages.length);
    const measured = { bytes: known.bytes + sizeOf(added), digest: digestOfMessages(added, known.digest) };
    this.last = { messages, ...measured };
    return { length: messages.length, ...measured };
  }
}
