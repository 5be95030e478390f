/**
 * Stores a namespace's pauses as the signals of one workflow that no worker runs. Temporal puts signals in order, so two
 * writers lose nothing, and it keeps an open workflow beyond retention. Temporal Cloud bills no read of it.
 */
import { randomUUID } from 'node:crypto';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { z } from 'zod';
import type { PauseScope } from '../../protocol';
import { historyEvents } from '../history/pages';
import { tsToMs } from '../transport/sdk-internals';
import { type CallOptions, ignoreNotFound, type Server } from '../transport/server';

const ID = 'holdfast-pauses';
/** Far below Temporal's limit of 10,000. Later signals are void, so a full log no longer changes and can be copied. */
const MAX_SIGNALS = 500;
/** A held call checks within minutes, so it needs only the latest. */
const KEPT_REJECTIONS = 100;
const CONFLICT = { useExisting: 2, terminateExisting: 3 };

/** An entry's first payload. It is plain JSON, so that no key is needed for a pause that has been lifted. */
const head = z.discriminatedUnion('type', [
  z.object({ type: z.literal('pause'), id: z.string(), at: z.number().optional() }),
  z.object({ type: z.enum(['lift', 'reject']), ids: z.array(z.string()), at: z.number().optional() }),
]);
type Head = z.infer<typeof head>;

/** An entry's second payload, which passes through the client's codecs. */
export interface Details extends PauseScope {
  reason?: string;
  by?: string;
}

/** `at` is by the server's clock, and later than that of the entry before. */
type Entry = Head & { at: number; details: Payload };
export type PauseEntry = Extract<Entry, { type: 'pause' }>;

export interface PauseLog {
  /** Those that stand, oldest first. */
  pauses: PauseEntry[];
  rejections: Exclude<Entry, PauseEntry>[];
  /** The `at` of the latest entry. */
  at: number;
  /** Absent until the namespace's first pause. */
  execution?: { id: string; length: number; isFull: boolean; isClosed: boolean };
}

/** Takes one request if the log is still as `known`. */
export async function readLog(server: Server, known?: PauseLog, options?: CallOptions): Promise<PauseLog> {
  const log: PauseLog = { pauses: [], rejections: [], at: 0 };
  const info = (await server.describeWorkflow({ id: ID }, options).catch(ignoreNotFound))?.workflowExecutionInfo;
  if (!info) return log;
  const [id, length] = [info.execution!.runId!, Number(info.historyLength)];
  if (known?.execution?.id === id && known.execution.length === length) return known;

  let signals = 0;
  for await (const event of historyEvents(server, { id: ID, executionId: id }, options)) {
    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal && ++signals > MAX_SIGNALS) break;
    const payloads = (signal ?? event.workflowExecutionStartedEventAttributes)?.input?.payloads ?? [];
    for (let index = 0; index + 1 < payloads.length; index += 2) {
      const given = headIn(payloads[index]!);
      const at = given?.at ?? Math.max(log.at + 1, tsToMs(event.eventTime));
      if (given) apply(log, { ...given, at, details: payloads[index + 1]! });
    }
  }
  return { ...log, execution: { id, length, isFull: signals >= MAX_SIGNALS, isClosed: Boolean(info.closeTime) } };
}

/** Undefined for a signal that is not Holdfast's. */
function headIn(payload: Payload): Head | undefined {
  try {
    return head.parse(defaultPayloadConverter.fromPayload(payload));
  } catch {
    return undefined;
  }
}

function apply(log: PauseLog, entry: Entry): void {
  log.at = entry.at;
  if (entry.type === 'pause') return void log.pauses.push(entry);
  log.pauses = log.pauses.filter(({ id }) => !entry.ids.includes(id));
  if (entry.type === 'reject') log.rejections = [...log.rejections, entry].slice(-KEPT_REJECTIONS);
}

/** Adds an entry, and gives the log once `hasTakenEffect` holds for it. */
export async function append(
  server: Server,
  before: PauseLog,
  entry: { head: Head; details: Details },
  hasTakenEffect: (log: PauseLog) => boolean,
): Promise<PauseLog> {
  const payloads = [defaultPayloadConverter.toPayload(entry.head), await encode(server, entry.details)];
  let log = before;
  do {
    const { execution } = log;
    if (!execution || execution.isFull || execution.isClosed) await carryOver(server, log);
    else await signal(server, execution.id, payloads).catch(ignoreNotFound);
    log = await readLog(server, log);
  } while (!hasTakenEffect(log));
  return log;
}

function signal(server: Server, executionId: string, payloads: Payload[]) {
  const request = { signalName: 'entry', input: { payloads }, requestId: randomUUID() };
  return server.callOn({ id: ID, executionId }, (service, { namespace, execution }) =>
    service.signalWorkflowExecution({ namespace, workflowExecution: execution, ...request }),
  );
}

/** Starts a new execution with what still matters of one that is absent, full or closed. */
export async function carryOver(server: Server, { pauses, rejections, execution }: PauseLog): Promise<void> {
  const payloads = [...pauses, ...rejections]
    .sort((a, b) => a.at - b.at)
    .flatMap(({ details, ...rest }) => [defaultPayloadConverter.toPayload(rest), details]);
  const request = {
    namespace: server.namespace,
    workflowId: ID,
    workflowType: { name: 'holdfastPauses' },
    taskQueue: { name: ID },
    input: { payloads },
    // All who copy one execution send the same id, so Temporal starts only one copy.
    requestId: execution?.id ?? randomUUID(),
    workflowIdConflictPolicy: execution ? CONFLICT.terminateExisting : CONFLICT.useExisting,
  };
  await server.call((service) => service.startWorkflowExecution(request));
}

/** Leaves the blob store out, so that an outage of it cannot keep anyone from pausing. */
async function encode({ temporal, namespace }: Server, details: Details): Promise<Payload> {
  const { payloadConverter, payloadCodecs } = temporal.options.loadedDataConverter;
  const context = { type: 'workflow', namespace, workflowId: ID } as const;
  let payloads = [payloadConverter.toPayload(details, context)];
  for (const codec of payloadCodecs) payloads = await codec.encode(payloads, context);
  return payloads[0]!;
}

const decoded = new WeakMap<Entry, Details>();

export async function detailsOf(server: Server, entry: Entry): Promise<Details> {
  if (!decoded.has(entry)) decoded.set(entry, (await server.decode<Details>(entry.details, ID))!);
  return decoded.get(entry)!;
}
