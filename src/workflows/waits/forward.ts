/**
 * Forwards a steering message that an ending run cannot read to the next run of its thread. Once its signal is stored,
 * only the run does this and never the sender, which may be gone. So no two runs get the message.
 */
import type { Steering } from '../../protocol';
import { TEMPORAL_ACCESS } from '../policy/schedule';
import type { Owners } from '../run/run';
import type { UnreadSteering } from './mailbox';

export type Forwarding = Owners<'inOrder' | 'mailbox' | 'note' | 'transcript'>;

/** For a message that comes after the mailbox has closed. False if it was not forwarded. */
export async function forwardLate(run: Forwarding, steering: Steering): Promise<boolean> {
  // Earlier unread messages stay in the thread, where the next run reads them before this one.
  run.mailbox.takeSteering();
  return forward(run, steering);
}

/** Takes the latest steering message that was accepted and that no model has read. A cancel stops that message too. */
export function takeUnread({ mailbox, host }: Owners<'mailbox'>): UnreadSteering | undefined {
  const unread = mailbox.takeSteering();
  return unread && !host.cancelled() && host.has('forward-message') ? unread : undefined;
}

/** The next run adds the message to the thread, so this one does not. */
export async function forwardUnread(run: Forwarding, { isInTranscript, ...steering }: UnreadSteering): Promise<void> {
  if (await forward(run, steering)) (isInTranscript ? run.transcript : run.mailbox).takeBack(steering.message.text);
}

async function forward(run: Forwarding, steering: Steering): Promise<boolean> {
  let isForwarded = false;
  await run.inOrder.add(async () => {
    const next = await run.host.call('holdfast.forward', steering, { ...TEMPORAL_ACCESS, onCancel: 'ignore' });
    if (next.type !== 'ok') return;
    isForwarded = true;
    const { id, requestId } = steering.message;
    await run.note({ type: 'message_forwarded', to: next.value, id, requestId });
  });
  return isForwarded;
}
