/** The waits that a tool asks for: an answer, an event or a time. */
import {
  filesField,
  type KeptEvent,
  type ToolWait,
  type ToolWaitSubject,
  type Wait,
  type WaitOutcome,
} from '../../protocol';
import { jsonBytes } from '../../text';
import { type Call, failed, notRun, SKIPPED_FOR_NEW_MESSAGE, type Result } from '../call';
import { BOOKKEEPING } from '../policy/schedule';
import type { Owners } from '../run/run';
import { beginWait, endWait, pause, type Waiting } from './wait';

type ToolWaiting = Waiting & Owners<'caller' | 'mailbox'>;
type Ended = [WaitOutcome, Result];

export async function awaitTool(
  run: ToolWaiting,
  call: Call,
  { subject, timeoutMs }: ToolWait,
  maxBytes: number,
): Promise<Result> {
  // A message that came before a question is no answer to it.
  if (run.mailbox.hasNews) return SKIPPED_FOR_NEW_MESSAGE;
  const wait = await beginWait(run, { ...subject, callId: call.id, tool: call.tool }, timeoutMs);
  const [outcome, result] = await untilEnded(run, call, wait, subject, maxBytes);
  await endWait(run, wait, outcome);
  return result;
}

async function untilEnded(
  run: ToolWaiting,
  call: Call,
  wait: Wait,
  subject: ToolWaitSubject,
  maxBytes: number,
): Promise<Ended> {
  const { host, mailbox } = run;
  const nextEvent = () => (subject.type === 'event' ? mailbox.eventNamed(subject.event) : undefined);
  for (;;) {
    await pause(run, wait, () => mailbox.isUrgent || nextEvent() !== undefined);
    if (host.cancelled()) return ['dropped', notRun('the run was cancelled')];
    const event = nextEvent();
    if (!event) break;
    const ended = await takeEvent(run, call, event, maxBytes);
    if (ended) return ended;
  }

  const span = `from ${wait.since} until ${new Date(host.now()).toISOString()}`;
  if (!mailbox.hasMessages) {
    if (mailbox.hasUndos)
      return ['woken', done(`Waited for ${wanted(subject, wait)} ${span}, when a person's undo ended the wait early.`)];
    if (subject.type === 'sleep') return ['over', done(`Slept ${span}.`)];
    return ['timeout', done(`Waited for ${wanted(subject, wait)} ${span}, and timed out: none came.`)];
  }
  // An answer that is too long for this call's result reaches the model as a message.
  const { content, files } = mailbox.messages[0]!;
  if (subject.type === 'question' && jsonBytes(content) + jsonBytes(files) <= maxBytes) {
    mailbox.recordAnswer();
    return ['over', { ...done(content), ...filesField(files), isAnswer: true }];
  }
  return [
    'woken',
    done(`Waited for ${wanted(subject, wait)} ${span}, when a message ended the wait early. It follows.`),
  ];
}

/** Undefined when the payload does not fit, and the wait goes on. */
async function takeEvent(
  run: ToolWaiting,
  { tool, args, policy }: Call,
  event: KeptEvent,
  maxBytes: number,
): Promise<Ended | undefined> {
  const input = { ...run.caller, tool, payload: event.payload, maxBytes, args: policy.untrusted && args };
  const checked = await run.host.call('holdfast.checkEvent', input, BOOKKEEPING);
  if (checked.type !== 'ok') return ['dropped', failed({ kind: 'tool_changed', message: checked.message })];
  run.mailbox.takeEvent(event);
  if ('content' in checked.value) return ['over', { ...done(checked.value.content), facts: checked.value.facts }];
  await run.note({ type: 'event_ignored', event: event.event, id: event.id, message: checked.value.problem });
  return undefined;
}

/** Time has passed, so a read that is made again is no repeat. */
const done = (content: string): Result => ({ status: 'done', content, changedWorld: true });

function wanted(subject: ToolWaitSubject, { until }: Wait): string {
  switch (subject.type) {
    case 'question':
      return 'an answer';
    case 'event':
      return `the event ${JSON.stringify(subject.event)}`;
    case 'sleep':
      return `the time ${until}`;
  }
}
