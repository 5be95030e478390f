/** The move of a call that a pause keeps from beginning: it waits, and now and then asks a worker whether it may go on. */
import { type HeldAnswer, NO_END, type PauseAnswer, scopeInWords, type Wait, type WaitOutcome } from '../../protocol';
import { clip } from '../../text';
import { type Call, fingerprintOf, rejected, type Result } from '../call';
import { BOOKKEEPING, pauseCheckDelay } from '../policy/schedule';
import type { Owners } from '../run/run';
import { beginWait, endWait, newId, pause, type Waiting } from '../waits/wait';

export type Holding = Waiting & Owners<'callers' | 'callersTools' | 'calls' | 'leases' | 'mailbox' | 'rejections'>;

/** Gives a result only if the call is rejected. Otherwise it is planned again. */
export async function awaitUnpause(run: Holding, call: Call): Promise<Result | undefined> {
  const answer = call.held!;
  if (answer.type === 'rejected') return reject(run, call, answer);
  if (run.leases.areHeld) await run.leases.giveBack();
  const subject = {
    type: 'paused' as const,
    callId: call.id,
    tool: call.tool,
    cause: clip(causeOf(answer), 1_000),
    pauseId: answer.type === 'paused' ? answer.pause.id : undefined,
  };
  const wait = await beginWait(run, subject, Date.parse(NO_END) - run.host.now());
  const outcome = await untilChanged(run, call.id, wait, subject.pauseId);
  await endWait(run, wait, outcome);
  return undefined;
}

/** A wait names one pause, so it also ends when another one takes over. */
async function untilChanged(run: Holding, id: string, wait: Wait, pauseId?: string): Promise<WaitOutcome> {
  const { host, calls, mailbox, waits } = run;
  for (;;) {
    const { held, heldSince, unsureSince } = calls.get(id);
    const cannotTell = held!.type === 'cannot_tell';
    const delayMs = pauseCheckDelay(host.now() - (cannotTell ? unsureSince! : heldSince!), cannotTell);
    await pause(run, wait, () => waits.havePausesChanged || mailbox.hasNews, delayMs);
    if (host.cancelled()) return 'dropped';
    if (mailbox.hasNews) return 'woken';
    waits.havePausesChanged = false;
    const answer = await run.budget.idle(() => check(run, calls.get(id)));
    calls.recordPauseAnswer(id, answer, host.now());
    if (answer.type === 'rejected') return 'dropped';
    const isSamePause = answer.type === 'paused' && answer.pause.id === pauseId;
    if (answer.type !== 'cannot_tell' && !isSamePause) return 'over';
  }
}

async function check({ host, callers, callersTools, input }: Holding, { tool, heldAt }: Call): Promise<PauseAnswer> {
  const question = { tool, agents: [...callers, input.agent], callersTools, labels: input.labels, heldAt };
  const checked = await host.call('holdfast.checkPause', question, BOOKKEEPING);
  return checked.type === 'ok' ? checked.value : { type: 'cannot_tell', cause: checked.message };
}

async function reject(run: Holding, call: Call, { by, reason }: { by?: string; reason?: string }): Promise<Result> {
  const { host, rejections } = run;
  rejections.record({ call: fingerprintOf(call), reason }, rejections.messages);
  await run.note({
    type: 'decision',
    approvalId: newId(host),
    callId: call.id,
    tool: call.tool,
    decision: { type: 'reject', by, reason },
    waitedMs: host.now() - call.heldSince!,
    paused: true,
  });
  return rejected(reason);
}

function causeOf(answer: Exclude<HeldAnswer, { type: 'rejected' }>): string {
  if (answer.type === 'cannot_tell') return `A worker cannot tell whether the call is paused. ${answer.cause}`;
  const { by, reason } = answer.pause;
  return `Paused${by ? ` by ${by}` : ''} (${scopeInWords(answer.pause)})${reason ? `: ${reason}` : '.'}`;
}
