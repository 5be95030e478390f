/** `holdfast/chat`: the transport for the AI SDK's `useChat`. It runs in a browser, and imports only `ai`. */
import {
  asSchema,
  type ChatTransport,
  DefaultChatTransport,
  type HttpChatTransportInitOptions,
  type UIMessage,
  type UIMessageChunk,
  uiMessageChunkSchema,
} from 'ai';

export interface HoldfastChatTransportOptions<
  Message extends UIMessage = UIMessage,
> extends HttpChatTransportInitOptions<Message> {
  /** The request that cancels a run has failed, so the run may be going on. Default: `console.error`. */
  onStopError?: (error: unknown) => void;
}

type Credentials = RequestInit['credentials'] | PromiseLike<RequestInit['credentials']>;

/** Some of a chat's messages, oldest first. */
export interface ChatPage<Message extends UIMessage = UIMessage> {
  messages: Message[];
  /** Pass it as `after` for the messages before these. Absent at the start of the chat. */
  next?: string;
}

/** It sends only the newest message, and `stop()` cancels the run. Closing the tab does not. */
export class HoldfastChatTransport<Message extends UIMessage = UIMessage> implements ChatTransport<Message> {
  readonly resumeStreamIsReplay = true;
  readonly #options: HoldfastChatTransportOptions<Message>;
  /** By chat. The next message waits for it, so that it is not cancelled too. */
  readonly #stops = new Map<string, Promise<unknown>>();
  /** By chat, the signal of the latest resume. */
  readonly #resumes = new Map<string, AbortSignal | undefined>();

  constructor(options: HoldfastChatTransportOptions<Message> = {}) {
    this.#options = options;
  }

  async sendMessages(
    request: Parameters<ChatTransport<Message>['sendMessages']>[0],
  ): Promise<ReadableStream<UIMessageChunk>> {
    const { chatId, messages, messageId } = request;
    // The answer to an approval names the message that holds it, which need not be the last.
    const newest = messages.find(({ id }) => id === messageId) ?? messages.at(-1);
    await this.#stops.get(chatId);
    const stock = this.#stock((url, init) => this.#post(chatId, url, init));
    return withResets(await stock.sendMessages({ ...request, messages: newest ? [newest] : [] }));
  }

  async reconnectToStream(
    request: Parameters<ChatTransport<Message>['reconnectToStream']>[0],
  ): Promise<ReadableStream<UIMessageChunk> | null> {
    const { chatId, abortSignal } = request;
    this.#resumes.set(chatId, abortSignal);
    const stock = this.#stock((url, init) => {
      const stopUrl = withPath(url, (path) => path.replace(/stream$/, 'stop'));
      const stopUnlessReplaced = () => {
        if (this.#resumes.get(chatId) === abortSignal) this.#track(chatId, this.#cancel(stopUrl, init));
      };
      // `resumeStream()` also aborts the resume before it, just before it asks for a new one.
      if (abortSignal?.aborted) stopUnlessReplaced();
      else abortSignal?.addEventListener('abort', () => queueMicrotask(stopUnlessReplaced));
      return this.#fetch(url, init);
    });
    const stream = await stock.reconnectToStream(request);
    return stream && withResets(stream);
  }

  /** The newest page of a chat, to start `useChat` from, or the page before an earlier one. */
  async loadMessages({ chatId, after }: { chatId: string; after?: string }): Promise<ChatPage<Message>> {
    const { api = '/api/chat', headers } = this.#options;
    // The AI SDK names this type by the DOM's library, which this project does not load.
    const credentials = this.#options.credentials as Credentials | (() => Credentials);
    const url = withPath(api, (path) => `${path}/${encodeURIComponent(chatId)}`);
    const query = after === undefined ? '' : `${url.includes('?') ? '&' : '?'}after=${encodeURIComponent(after)}`;
    const response = await this.#fetch(url + query, {
      headers: await (typeof headers === 'function' ? headers() : headers),
      credentials: await (typeof credentials === 'function' ? credentials() : credentials),
    });
    if (!response.ok) throw new Error(await response.text());
    return (await response.json()) as ChatPage<Message>;
  }

  /** `send` gets the request as the options have made it, so a stop goes to the same server with the same sign-in. */
  #stock(send: (url: string, init: RequestInit) => Promise<Response>): DefaultChatTransport<Message> {
    return new DefaultChatTransport({ ...this.#options, fetch: (url, init = {}) => send(url as string, init) });
  }

  #fetch(url: string, init: RequestInit): Promise<Response> {
    return (this.#options.fetch ?? fetch)(url, init);
  }

  /** A stop can overtake its message. So the request stays open until it is answered, and the stop is then repeated. */
  #post(chatId: string, url: string, { signal, ...init }: RequestInit): Promise<Response> {
    signal?.throwIfAborted();
    const connection = new AbortController();
    let isAnswered = false;
    const answer = this.#fetch(url, { ...init, signal: connection.signal }).finally(() => (isAnswered = true));
    const stopUrl = withPath(url, (path) => `${path}/${encodeURIComponent(chatId)}/stop`);
    const stop = async () => {
      if (!isAnswered) await Promise.allSettled([answer, this.#cancel(stopUrl, init)]);
      connection.abort();
      await this.#cancel(stopUrl, init);
    };
    return new Promise((resolve, reject) => {
      answer.then(resolve, reject);
      signal?.addEventListener('abort', () => {
        this.#track(chatId, stop());
        reject(signal.reason as Error);
      });
    });
  }

  async #cancel(url: string, { headers: given, credentials }: RequestInit): Promise<void> {
    const headers = new Headers(given);
    headers.set('content-type', 'application/json');
    // With `keepalive`, it is sent even if the user closes the tab straight after.
    const response = await this.#fetch(url, { method: 'POST', headers, credentials, body: '{}', keepalive: true });
    if (!response.ok) throw new Error(`The run was not stopped: ${await response.text()}`);
  }

  #track(chatId: string, stop: Promise<void>): void {
    const { onStopError = console.error } = this.#options;
    this.#stops.set(chatId, Promise.allSettled([this.#stops.get(chatId), stop.catch(onStopError)]));
  }
}

/** Changes the path of an address that may be relative, and may have a query. */
const withPath = (url: string, change: (path: string) => string): string =>
  url.replace(/^[^?#]*/, (path) => change(path.replace(/\/$/, '')));

/** Takes back the text that the server has withdrawn, if the page's AI SDK has a chunk for that, as 7 does. */
async function withResets(chunks: ReadableStream<UIMessageChunk>): Promise<ReadableStream<UIMessageChunk>> {
  const reset = await asSchema(uiMessageChunkSchema).validate?.({ type: 'reset-step' });
  if (!reset?.success) return chunks;
  return chunks.pipeThrough(
    new TransformStream<UIMessageChunk, UIMessageChunk>({
      transform(chunk, controller) {
        const isWithdrawn = chunk.type === 'text-end' && chunk.providerMetadata?.holdfast?.withdrawn;
        controller.enqueue(isWithdrawn ? reset.value : chunk);
      },
    }),
  );
}
