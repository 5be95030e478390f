/** How every wait but an approval begins, passes and ends. */
import type { Wait, WaitOutcome, WaitSubject } from '../../protocol';
import type { Host } from '../host/host';
import type { Owners } from '../run/run';

export type Waiting = Owners<'budget' | 'input' | 'note' | 'publish' | 'waits'>;

export const newId = (host: Host): string => host.uuid().replaceAll('-', '').slice(0, 12);

export async function beginWait(run: Waiting, subject: WaitSubject, timeoutMs: number): Promise<Wait> {
  const { host, input } = run;
  const [since, until] = [new Date(host.now()).toISOString(), new Date(host.now() + timeoutMs).toISOString()];
  const wait = { ...subject, id: newId(host), runId: host.runId, agent: input.agent, since, until };
  run.waits.add(wait);
  run.publish();
  await run.note({ type: 'wait', wait });
  return wait;
}

export const msLeft = ({ host }: Owners, { until }: Wait): number => Date.parse(until) - host.now();

/** Holds no worker and is no working time. It ends on a cancel too. */
export async function pause(run: Waiting, wait: Wait, isOver: () => boolean, atMostMs = Infinity): Promise<void> {
  const { host, budget } = run;
  await budget.idle(() =>
    host.wait(() => isOver() || host.cancelled(), Math.min(atMostMs, msLeft(run, wait)), wait.type),
  );
}

export async function endWait(run: Waiting, wait: Wait, outcome: WaitOutcome): Promise<void> {
  run.waits.remove(wait);
  run.publish();
  await run.note({ type: 'wait_ended', wait, outcome, waitedMs: run.host.now() - Date.parse(wait.since) });
}
