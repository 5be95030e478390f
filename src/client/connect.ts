import {
  Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';

const CONNECT_TIMEOUT_MS = 10_000;

/** Unlike `Connection.connect`, this fails at once when it is refused, says why, and checks the namespace. */
export async function connect(options: ConnectionOptions, namespace: string) {
  const retries = defaultGrpcRetryOptions();
  let connected = false;
  const connection = Connection.lazy({
    ...options,
    // By default gRPC waits up to two minutes between tries, and a new connection inherits the wait of an old one.
    channelArgs: { 'grpc.max_reconnect_backoff_ms': 2_000, 'grpc.use_local_subchannel_pool': 1 },
    interceptors: [
      makeGrpcRetryInterceptor({
        ...retries,
        retryableDecider: (attempt, status) => connected && retries.retryableDecider(attempt, status),
      }),
    ],
  });
  try {
    await connection.withDeadline(Date.now() + CONNECT_TIMEOUT_MS, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
  } catch (cause) {
    await connection.close();
    const why = isGrpcServiceError(cause) ? cause.details.replace(/\s*Resolution note:\s*$/, '') : String(cause);
    throw new Error(`Could not connect to Temporal at ${options.address} (namespace "${namespace}"): ${why}`, {
      cause,
    });
  }
  connected = true;
  const disconnect = () => ((connected = false), connection.close());
  return { connection, disconnect };
}
