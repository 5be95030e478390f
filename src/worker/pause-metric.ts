import { noopMetricMeter } from '@temporalio/common';
import { Runtime, type Worker } from '@temporalio/worker';
import { type PauseLog, readLog } from '../client/pauses/log';
import { Server } from '../client/transport/server';

const READ_EVERY_MS = 15_000;

/** Keeps the gauge of pauses current until `stopped`. The worker's lease would not do, since an idle worker has none. */
export function startPauseMetric({ client }: Worker, stopped: Promise<unknown>): void {
  const { metricMeter } = Runtime.instance();
  if (metricMeter === noopMetricMeter || !client) return;
  const gauge = metricMeter.createGauge('holdfast_pauses');
  const server = new Server(client);
  let log: PauseLog | undefined;
  async function update(): Promise<void> {
    log = await readLog(server, log, { signal: AbortSignal.timeout(READ_EVERY_MS) });
    gauge.set(log.pauses.length, { namespace: server.namespace });
  }
  // While Temporal is away, the gauge keeps its last value.
  const tryToUpdate = () => void update().catch(() => {});
  const timer = setInterval(tryToUpdate, READ_EVERY_MS).unref();
  void stopped.then(() => clearInterval(timer));
  tryToUpdate();
}
