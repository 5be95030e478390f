/** Opens the stored state of a thread that took in a malformed `leave` under release 0.1.0 or 0.2.0. */
import {
  type Message,
  NO_USAGE,
  parseEffectRecord,
  parseStoredMessage,
  parseUsage,
  type ThreadMemory,
} from '../../protocol';

export const wellFormedMessages = (messages: Message[]): Message[] => messages.filter(parseStoredMessage);

export const repairedMemory = ({ messages, usage, doubts }: ThreadMemory): ThreadMemory => ({
  messages: wellFormedMessages(messages),
  usage: parseUsage(usage) ?? NO_USAGE,
  doubts: doubts.filter(parseEffectRecord),
});
