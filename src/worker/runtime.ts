import { DefaultLogger, type LogEntry, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { DefinitionError } from '../agent/definition';
import { logLine } from './log-line';
import { NO_WORKFLOWS_WARNING } from './sdk-internals';

export interface RuntimeOptions {
  /** Serves Prometheus metrics at `/metrics` on this address, such as `127.0.0.1:9464`. */
  metricsAddress?: string;
  /** Of the JSON lines on standard error. Default `INFO`. */
  logLevel?: 'INFO' | 'WARN' | 'ERROR';
  /** Default true: SIGINT and SIGTERM drain the worker. */
  handleSignals?: boolean;
}

/** Waits take from seconds to days. */
const WAIT_BUCKETS = [1e3, 1e4, 6e4, 6e5, 36e5, 216e5, 864e5, 6048e5];
/** Model calls and tools take from milliseconds to many minutes. The SDK's own buckets end at 10 s. */
const CALL_BUCKETS = [10, 50, 100, 250, 500, 1e3, 2e3, 3e3, 5e3, 1e4, 15e3, 2e4, 3e4, 45e3, 6e4, 12e4, 3e5, 6e5];
const BUCKETS = {
  holdfast_model_duration: CALL_BUCKETS,
  holdfast_tool_duration: CALL_BUCKETS,
  holdfast_approval_wait: WAIT_BUCKETS,
  holdfast_wait_duration: WAIT_BUCKETS,
};

function writeLine(entry: LogEntry): void {
  if (entry.message !== NO_WORKFLOWS_WARNING) process.stderr.write(`${logLine(entry)}\n`);
}

/** A process has one Temporal runtime. If it is there already, its logger and signals stay as they are. */
export function installRuntime({ metricsAddress, logLevel = 'INFO', handleSignals = true }: RuntimeOptions): void {
  try {
    Runtime.install({
      logger: new DefaultLogger(logLevel, writeLine),
      ...(!handleSignals && { shutdownSignals: [] }),
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: logLevel === 'ERROR' ? 'ERROR' : 'WARN' }), forward: {} },
        ...(metricsAddress && {
          metrics: {
            prometheus: {
              bindAddress: metricsAddress,
              histogramBucketOverrides: BUCKETS,
            },
          },
        }),
      },
    });
  } catch (error) {
    if (metricsAddress)
      throw new DefinitionError(`Cannot serve metrics on "${metricsAddress}": ${(error as Error).message}`);
    if ((error as Error).name !== 'IllegalStateError') throw error;
  }
}
