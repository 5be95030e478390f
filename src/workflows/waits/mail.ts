/**
 * Takes `send` and `emit` signals. One is accepted or refused at once, so that no ending can come between that and the
 * mailbox. The rest waits for its turn in the inbox.
 */
import {
  leftOutNotice,
  type MailRefusal,
  parseEvent,
  parseMessage,
  parseNextRun,
  type SentMessage,
  SIGNALS,
} from '../../protocol';
import { clipBytes, CUT, jsonBytes } from '../../text';
import type { Run } from '../run/run';
import { closeApproval } from './approvals';
import { forwardLate } from './forward';
import { textField } from './inbox';
import { newId } from './wait';

const FOR_CALLER = 'only the agent that called you can read it';

/** A message that steers the run comes with the run to start if this one cannot read it. */
export async function receiveMessage(run: Run, signal: unknown, orStart?: unknown): Promise<void> {
  const { host, mailbox, subAgent } = run;
  if (!host.has('mail')) return;
  const sent = parseMessage(signal, run.rules.maxBytes.message);
  if ('because' in sent) return refuse(run, SIGNALS.send, signal, sent);
  const nextRun = parseNextRun(orStart);
  const refusal = mailbox.addMessage(sent, nextRun);
  const isLate = refusal?.because === 'ended' && nextRun && host.has('forward-message');
  if (isLate && (await forwardLate(run, { message: sent, nextRun }))) return;
  if (refusal) return refuse(run, SIGNALS.send, signal, refusal);

  const { undecided } = run.waits;
  return run.inbox.inTurn(async () => {
    // Before the note: once the sender hears that it was accepted, no decision can overtake it in the sub-agent.
    if (subAgent) await host.passOn(subAgent, SIGNALS.send, { text: textForSubAgent(run, sent), id: sent.id });
    await run.note({ type: 'message', ...sent });
    for (const wait of undecided) await closeApproval(run, wait, { type: 'withdrawn' });
  });
}

/** A sub-agent is given no files. Their notices must not make the message too large for it. */
function textForSubAgent({ rules }: Run, { text, files }: SentMessage): string {
  if (!files?.length) return text;
  const notices = files.map((file) => `\n\n${leftOutNotice(file, FOR_CALLER)}`).join('');
  return clipBytes(text, rules.maxBytes.message - jsonBytes(notices + CUT), CUT) + notices;
}

export async function receiveEvent(run: Run, signal: unknown): Promise<void> {
  const { host, mailbox, subAgent } = run;
  if (!host.has('mail')) return;
  const sent = parseEvent(signal, run.rules.maxBytes.message);
  if ('because' in sent) return refuse(run, SIGNALS.emit, signal, sent);
  const event = { event: sent.event, payload: sent.payload, id: sent.id ?? newId(host) };
  const refusal = mailbox.addEvent(event);
  if (refusal) return refuse(run, SIGNALS.emit, signal, refusal);

  return run.inbox.inTurn(async () => {
    if (subAgent) await host.passOn(subAgent, SIGNALS.emit, event);
    await run.note({ type: 'emitted', ...sent, ...event });
  });
}

function refuse(run: Run, signal: 'send' | 'emit', value: unknown, refusal: MailRefusal): Promise<void> {
  const ids = { id: textField(value, 'id'), requestId: textField(value, 'requestId') };
  return run.inbox.inTurn(async () => void (await run.note({ type: 'signal_refused', signal, ...refusal, ...ids })));
}

/** Puts the messages that have come into the conversation. */
export function hearMessages({ mailbox, transcript, progress }: Run): void {
  if (mailbox.hasNews) progress.recordNews();
  for (const message of mailbox.takeMessages()) transcript.append(message);
}
