/**
 * Takes `send` and `emit` signals. One is accepted or refused at once, so that no ending can come between that and the
 * mailbox. Passing it on and noting it then happen in order with other signals.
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
import type { Owners } from '../run/run';
import { closeApproval, type Closing, WITHDRAWN } from './approvals';
import { type Forwarding, forwardLate } from './forward';
import { textField } from './in-order';
import { newId } from './wait';

type Receiving = Closing & Forwarding & Owners<'calls' | 'children' | 'rejections'>;

const FOR_CALLER = 'only the agent that called you can read it';

/** A message that steers the run comes with the run to start if this one cannot read it. */
export async function receiveMessage(run: Receiving, signal: unknown, orStart?: unknown): Promise<void> {
  const { host, mailbox } = run;
  const subAgents = run.children.runIds;
  if (!host.has('mail')) return;
  const sent = parseMessage(signal, run.rules.maxBytes.message);
  if ('because' in sent) return refuse(run, SIGNALS.send, signal, sent);
  const nextRun = parseNextRun(orStart);
  const refusal = mailbox.addMessage(sent, nextRun);
  const isLate = refusal?.because === 'ended' && nextRun && host.has('forward-message');
  if (isLate && (await forwardLate(run, { message: sent, nextRun }))) return;
  if (refusal) return refuse(run, SIGNALS.send, signal, refusal);

  run.rejections.recordMessage();
  if (run.calls.open) run.waits.keepsApprovals ||= host.has('keep-approvals');
  const overtaken = run.waits.keepsApprovals ? [] : run.waits.undecided;
  return run.inOrder.add(async () => {
    // Before the note: once the sender hears that it was accepted, no decision can overtake it in the sub-agent.
    for (const subAgent of subAgents)
      await host.passOn(subAgent, SIGNALS.send, { text: textForSubAgent(run, sent), id: sent.id });
    await run.note({ type: 'message', ...sent });
    for (const wait of overtaken) await closeApproval(run, wait, { type: 'withdrawn', reason: WITHDRAWN.message });
  });
}

/** A sub-agent is given no files. Their notices must not make the message too large for it. */
function textForSubAgent({ rules, policy }: Owners, { text, files }: SentMessage): string {
  if (!files?.length) return text;
  // The name of an untrusted file would pass for the person's own words.
  const shown = policy.untrusted?.files ? files.map(() => ({ name: 'file', mediaType: 'untrusted' })) : files;
  const notices = shown.map((file) => `\n\n${leftOutNotice(file, FOR_CALLER)}`).join('');
  return clipBytes(text, rules.maxBytes.message - jsonBytes(notices + CUT), CUT) + notices;
}

export async function receiveEvent(run: Receiving, signal: unknown): Promise<void> {
  const { host, mailbox } = run;
  const subAgents = run.children.runIds;
  if (!host.has('mail')) return;
  const sent = parseEvent(signal, run.rules.maxBytes.message);
  if ('because' in sent) return refuse(run, SIGNALS.emit, signal, sent);
  const event = { event: sent.event, payload: sent.payload, id: sent.id ?? newId(host) };
  const refusal = mailbox.addEvent(event);
  if (refusal) return refuse(run, SIGNALS.emit, signal, refusal);

  return run.inOrder.add(async () => {
    for (const subAgent of subAgents) await host.passOn(subAgent, SIGNALS.emit, event);
    await run.note({ type: 'emitted', ...sent, ...event });
  });
}

function refuse(run: Receiving, signal: 'send' | 'emit', value: unknown, refusal: MailRefusal): Promise<void> {
  const ids = { id: textField(value, 'id'), requestId: textField(value, 'requestId') };
  return run.inOrder.add(async () => void (await run.note({ type: 'signal_refused', signal, ...refusal, ...ids })));
}

/** Puts the messages that have come into the conversation. */
export function hearMessages({ mailbox, transcript, progress }: Owners<'mailbox' | 'transcript' | 'progress'>): void {
  if (mailbox.hasNews) progress.recordNews();
  for (const message of mailbox.takeMessages()) transcript.append(message);
}
