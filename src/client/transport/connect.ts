import {
  Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';

type Interceptor = ReturnType<typeof makeGrpcRetryInterceptor>;
type Call = ReturnType<Parameters<Interceptor>[1]>;

const CONNECT_TIMEOUT_MS = 10_000;
const CANCELLED = 1;

/** A call that fails as cancelled. A real retry on a closed connection would throw from a timer and end the process. */
const closedCall = {
  start(metadata, listener) {
    listener?.onReceiveStatus?.({ code: CANCELLED, details: 'The client was closed.', metadata });
  },
  sendMessage() {},
  halfClose() {},
} satisfies Partial<Call> as unknown as Call;

/** Unlike `Connection.connect`, this fails at once when it is refused, says why, and checks the namespace. */
export async function connect(options: ConnectionOptions, namespace: string) {
  let state: 'connecting' | 'open' | 'closed' = 'connecting';
  const retry = makeGrpcRetryInterceptor(defaultGrpcRetryOptions());
  const tryOnce = makeGrpcRetryInterceptor(defaultGrpcRetryOptions({ maxAttempts: 1 }));
  const retryWhileOpen: Interceptor = (call, next) => {
    if (state !== 'open') return tryOnce(call, next);
    return retry(call, (again) => (state === 'open' ? next(again) : closedCall));
  };
  const connection = Connection.lazy({
    ...options,
    channelArgs: {
      // By default gRPC waits up to two minutes between tries, and a new connection inherits the wait of an old one.
      'grpc.max_reconnect_backoff_ms': 2_000,
      'grpc.use_local_subchannel_pool': 1,
      // A page of history can pass gRPC's default of 4 MB.
      'grpc.max_receive_message_length': -1,
    },
    interceptors: [retryWhileOpen],
  });
  const disconnect = () => {
    state = 'closed';
    return connection.close();
  };

  try {
    await connection.withDeadline(Date.now() + CONNECT_TIMEOUT_MS, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
  } catch (cause) {
    await disconnect();
    const why = isGrpcServiceError(cause) ? cause.details.replace(/\s*Resolution note:\s*$/, '') : String(cause);
    const where = `${options.address} (namespace "${namespace}")`;
    throw new Error(`Could not connect to Temporal at ${where}: ${why}`, { cause });
  }
  state = 'open';
  return { connection, disconnect };
}
