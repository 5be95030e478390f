/** Calls to Temporal: how they are aborted and repeated, and how their payloads are read. */
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, isGrpcServiceError, type WorkflowService } from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';
import { BlobError, type Blobs, blobsOf } from '../../blobs';
import { storeIn } from '../../blobs/blobs';
import { withBlobCause } from '../../blobs/errors';
import { isOutage, waitingOutOutage } from '../../blobs/outage';
import type { BlobStore } from '../../blobs/store';
import { WORKFLOWS } from '../../protocol';
import { RunNotFoundError } from '../errors';
import { payloadDecoder, type PayloadDecoder } from './sdk-internals';

const NOT_FOUND = 5;
/** gRPC's CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED and UNAVAILABLE: how a restart looks to a caller. */
const OUTAGE = [1, 4, 8, 14];
const OUTAGE_PAUSE_MS = 500;
const TOO_LARGE =
  "A page of history is too large for this connection. Give it channelArgs: { 'grpc.max_receive_message_length': -1 }.";

/** One execution of a run. Without `executionId`, the latest. */
export interface Execution {
  id: string;
  executionId?: string;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** Keep trying while the server is down. */
  wait?: boolean;
}

export type Description = Awaited<ReturnType<Server['describe']>>;

export class Server {
  readonly namespace: string;
  /** Both are absent if the client has no blob store. */
  readonly store?: BlobStore;
  readonly blobs?: Blobs;
  storeMayBeForeign = false;
  private readonly closing = new AbortController();
  private readonly decodePayload: PayloadDecoder;

  constructor(readonly temporal: Client) {
    this.namespace = temporal.options.namespace;
    this.store = storeIn(temporal.options.loadedDataConverter);
    this.store?.useWith(temporal.workflowService, this.namespace);
    this.blobs = blobsOf(temporal);
    this.decodePayload = payloadDecoder(temporal.options.loadedDataConverter);
    setMaxListeners(0, this.closing.signal);
  }

  /** Comes before any deletion of blobs: to a local server, all of production's blobs look unused. */
  checkOwnsStore(): void {
    if (!this.storeMayBeForeign) return;
    throw new Error(
      "Nothing was deleted: a blob store is set and Temporal's address is not, so the blobs may be another server's. " +
        'Set TEMPORAL_ADDRESS or `address` to the server that uses this store.',
    );
  }

  /** Ends every call that still waits. */
  close(): void {
    this.closing.abort(new Error('The client was closed.'));
  }

  async call<Reply>(send: (service: WorkflowService) => Promise<Reply>, options: CallOptions = {}): Promise<Reply> {
    for (;;) {
      try {
        return await this.abortable(options.signal, () => send(this.temporal.workflowService));
      } catch (error) {
        if (!isGrpcServiceError(error)) throw error;
        // gRPC gives this the code of a busy server, but waiting does not help.
        if (error.details.startsWith('Received message larger than max')) throw new Error(TOO_LARGE, { cause: error });
        if (!options.wait || !OUTAGE.includes(error.code)) throw error;
        await this.abortable(options.signal, (signal) => sleep(OUTAGE_PAUSE_MS, undefined, { signal }));
      }
    }
  }

  /** A call about one execution. Throws RunNotFoundError if Temporal does not have it. */
  async callOn<Reply>(
    { id, executionId }: Execution,
    send: (
      service: WorkflowService,
      target: { namespace: string; execution: { workflowId: string; runId?: string } },
    ) => Promise<Reply>,
    options?: CallOptions,
  ): Promise<Reply> {
    const { namespace } = this;
    try {
      const execution = { workflowId: id, runId: executionId };
      return await this.call((service) => send(service, { namespace, execution }), options);
    } catch (error) {
      throw isGrpcServiceError(error) && Number(error.code) === NOT_FOUND ? new RunNotFoundError(id, namespace) : error;
    }
  }

  /** Of a workflow of any type. `describe` takes only a run. */
  describeWorkflow(execution: Execution, options?: CallOptions) {
    return this.callOn(execution, (service, target) => service.describeWorkflowExecution(target), options);
  }

  async describe(execution: Execution, options?: CallOptions) {
    const reply = await this.describeWorkflow(execution, options);
    const info = reply.workflowExecutionInfo!;
    if (info.type?.name !== WORKFLOWS.run) throw new RunNotFoundError(execution.id, this.namespace);
    const { pendingActivities, pendingWorkflowTask } = reply;
    const pendingChildren = reply.pendingChildren.filter(({ workflowTypeName }) => workflowTypeName === WORKFLOWS.run);
    const isCancelled = Boolean(reply.workflowExtendedInfo?.cancelRequested);
    return {
      id: execution.id,
      executionId: info.execution!.runId!,
      info,
      pendingActivities,
      pendingChildren,
      pendingWorkflowTask,
      isCancelled,
    };
  }

  /** `activity` names the activity whose payload it is, for a codec that binds payloads to their context. */
  async decode<Value>(
    payload: Payload | null | undefined,
    workflowId: string,
    activity?: { activityId: string; isLocal: boolean },
  ): Promise<Value | undefined> {
    if (!payload) return undefined;
    const owner = { namespace: this.namespace, workflowId };
    const context: SerializationContext = activity
      ? { type: 'activity', ...owner, ...activity }
      : { type: 'workflow', ...owner };
    try {
      return await this.decodePayload<Value>(payload, context);
    } catch (error) {
      throw withBlobCause(error);
    }
  }

  /** With `wait`, decodes again for as long as the blob store is down. */
  async decoding<Value>(decode: () => Promise<Value>, { wait, signal }: CallOptions): Promise<Value> {
    try {
      return await decode();
    } catch (error) {
      if (!wait || !isOutage(error)) throw error;
      return this.abortable(signal, (own) => waitingOutOutage(decode, own));
    }
  }

  /** The SDK never removes its listener from a signal, so each call gets one of its own. */
  private async abortable<Value>(signal: AbortSignal | undefined, work: (own: AbortSignal) => Promise<Value>) {
    const sources = signal ? [signal, this.closing.signal] : [this.closing.signal];
    const own = new AbortController();
    const abort = () => own.abort(sources.find(({ aborted }) => aborted)!.reason);
    for (const source of sources) source.throwIfAborted();
    for (const source of sources) source.addEventListener('abort', abort);
    try {
      return await new Promise<Value>((resolve, reject) => {
        // The SDK's own retries do not hear the signal, so the caller does not wait for them.
        own.signal.addEventListener('abort', () => reject(own.signal.reason as Error));
        this.temporal.withAbortSignal(own.signal, () => work(own.signal)).then(resolve, reject);
      });
    } finally {
      for (const source of sources) source.removeEventListener('abort', abort);
    }
  }
}

/** For an execution that the namespace's retention may have removed. */
export function ignoreNotFound(error: unknown): undefined {
  if (error instanceof RunNotFoundError) return undefined;
  throw error;
}

export const isLostBlob = (error: unknown): error is BlobError =>
  error instanceof BlobError && ['missing', 'damaged'].includes(error.code);

/** Also for a history that cannot be read because a blob of it is lost. */
export const ignoreGone = (error: unknown): undefined => (isLostBlob(error) ? undefined : ignoreNotFound(error));
