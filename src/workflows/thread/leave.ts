/** What a run leaves to its thread. That is the argument of a signal, so its wording decides nothing in a replay. */
import {
  asOnThread,
  claimOf,
  factsField,
  filesField,
  idField,
  type Message,
  type ThreadLeave,
  usageBeyond,
  withMark,
} from '../../protocol';
import { hash, isId, jsonBytes } from '../../text';
import { newestWithin } from '../policy/compaction';
import type { Conclusion } from '../run/conclusion';
import type { Run } from '../run/run';
import { STATE_VERSIONS } from '../versions';

type Ended = Pick<Conclusion, 'status'> & { code?: string };

const REFUSED = '[Removed, because the provider refused the request that had it.]';

export function leaveOf(run: Run, ended: Ended): ThreadLeave {
  const { unreported } = run.ledger;
  const leave = { version: STATE_VERSIONS.leave, runId: run.host.runId, unreported, idHashes: idHashesOf(run) };
  if (!run.hasTurn) {
    const said = saidBeforeTurn(run, ended);
    return { ...leave, said, claim: said && claimOf(run.input) };
  }
  const { messages: own, fromThread, earlier } = run.transcript;
  const all = conversationLeft(run, ended);
  const changed = all.findIndex((message, index) => message !== own[index]);
  const keep = changed < 0 ? fromThread : Math.min(changed, fromThread);
  const usage = usageBeyond(run.budget.usage, run.leftOnThread?.usage);
  const added = { keep: (earlier?.length ?? 0) + keep, messages: all.slice(keep) };
  const memory = { usage, doubts: run.ledger.forThread(), ...added };
  return { ...leave, rules: run.policy.rules ?? 1, overestimate: run.window.overestimate || undefined, memory };
}

function idHashesOf({ input: { inputId }, mailbox }: Run): string[] | undefined {
  const all = [...(isId(inputId) ? [hash(inputId)] : []), ...(mailbox.save().steeredBy ?? [])];
  return all.length > 0 ? all : undefined;
}

/** Whether leaving may cut or remove earlier messages of the thread, which the run then has to read first. */
export function changesEarlier({ transcript, mailbox, rules }: Run, ended: Ended): boolean {
  const { earlier, bytes, messages } = transcript;
  if (!earlier) return false;
  if (wasRefused(ended) && !messages.some(({ role }) => role === 'assistant')) return true;
  return bytes + jsonBytes(mailbox.messages) > rules.maxBytes.thread;
}

/** Messages that never reached the transcript, which marks the others. */
const marked = ({ policy }: Run, messages: Message[]): Message[] =>
  messages.map((each) => withMark(each, policy.untrusted));

const wasRefused = ({ code }: Ended): boolean => code === 'content_filtered' || code === 'model_refused';

/** An unchanged message stays the same object, which is how `leaveOf` finds the first change. */
export function conversationLeft(run: Run, ended: Ended): Message[] {
  const { messages } = run.transcript;
  const all: Message[] = [
    ...(wasRefused(ended) ? withoutRefused(messages) : messages),
    ...marked(run, run.mailbox.messages),
  ];
  return newestWithin(all, run.rules).map(asOnThread);
}

/** A run that is cancelled in the queue has no replies. The thread keeps its input and the messages sent to it. */
function saidBeforeTurn(run: Run, { status }: Ended): Message[] | undefined {
  if (status !== 'cancelled' || run.phase !== 'queued' || run.isReopening) return undefined;
  const { input, files, inputId } = run.input;
  return marked(run, [
    { role: 'user', content: input, ...filesField(files), ...idField(inputId) },
    ...run.mailbox.messages,
  ]);
}

/** The provider would refuse every later run's requests too. It has accepted the messages before its last reply. */
function withoutRefused(messages: Message[]): Message[] {
  const accepted = messages.findLastIndex(({ role }) => role === 'assistant');
  return messages.map((message, index) =>
    index <= accepted || message.role === 'assistant'
      ? message
      : { role: message.role, content: REFUSED, ...idField(message.id), ...factsField(message.facts) },
  );
}
