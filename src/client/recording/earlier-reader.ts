/** Finds out which of its thread's messages a run began with, from the entries up to its first model call. */
import type { ActivityName, Message, ModelCall, ModelOutcome, Rewind, ThreadMemory } from '../../protocol';
import type { Entry } from '../history/entries';
import { earlierMessages } from '../threads/state';
import type { Server } from '../transport/server';

export class EarlierReader {
  private readonly scheduled = new Map<number, ActivityName>();
  private firstCall?: Pick<ModelCall, 'transcript'>;
  /** A run of release 0.1.0 copies the thread's messages, and so does one that has to compact them. */
  private copied?: Message[];
  private rewind?: Rewind;

  read(entry: Entry): void {
    if (this.firstCall) return;
    if (entry.type === 'scheduled') {
      this.scheduled.set(entry.eventId, entry.name);
      if (entry.name === 'holdfast.model') this.firstCall = entry.input as ModelCall;
    } else if ('result' in entry) {
      const name = entry.type === 'local' ? entry.name : this.scheduled.get(entry.of);
      if (name === 'holdfast.model') this.firstCall = (entry.result as ModelOutcome).call;
      if (name === 'holdfast.readThread') this.copied = (entry.result as ThreadMemory).messages;
      if (name === 'holdfast.rewind') this.rewind = entry.result as Rewind;
    }
  }

  /** `gap` says what is missing from the messages, if anything is. */
  async result(server: Server): Promise<{ messages: Message[]; gap?: string }> {
    const { firstCall, copied, rewind } = this;
    if (copied && !rewind) return { messages: copied };
    if (copied && rewind) {
      const hadNotices = rewind.at !== 'message' || rewind.notices.length + rewind.effects.length > 0;
      const gap = hadNotices ? 'What the run was told of the turns that it replaced is not known.' : undefined;
      return { messages: copied.slice(0, rewind.kept.length), gap };
    }
    if (!firstCall)
      return { messages: [], gap: "The run called no model, so its thread's earlier messages are not known." };

    const { earlier, tail } = firstCall.transcript;
    const ofThread = earlier ? await earlierMessages(server, earlier) : [];
    if (!ofThread)
      return {
        messages: [],
        gap: "The thread's earlier messages were deleted, or have passed the namespace's retention.",
      };
    // A run that replaces a message is told of the dropped turns before its input. A string stands for that input.
    const input = tail.findIndex((each) => typeof each === 'string' || (each.role === 'user' && each.task));
    return { messages: [...ofThread, ...(tail.slice(0, Math.max(input, 0)) as Message[])] };
  }
}
