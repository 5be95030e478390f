import type { AssistantMessage, Backoff, ModelMessage, RunContext, TokenCounts, ToolSpec } from '../protocol';

export type { ModelMessage, ToolSpec };

export interface ModelRequest {
  instructions: string;
  messages: readonly ModelMessage[];
  tools: readonly ToolSpec[];
  /** The model must answer in text. Set only for a model with `supportsToolChoice`. */
  toolChoice?: 'none';
  /** Laid over the model's own `params`. */
  params?: Record<string, unknown>;
}

/** All that the price of a request depends on. */
export interface BilledTokens extends TokenCounts {
  /** The part of `inputTokens` that was written to the prompt cache. */
  cacheWriteTokens?: number;
  /** The part of `cacheWriteTokens` that is kept for an hour. */
  hourCacheWriteTokens?: number;
  /** The tier that served the request, such as `flex` or `priority`. */
  serviceTier?: string;
}

export interface ModelReply {
  text: string;
  /**
   * As they came: a name may be empty or illegal, and arguments may be anything. Give the arguments as the model's own
   * text where you have it, so that a long integer keeps its digits.
   */
  calls: { name: string; arguments: unknown }[];
  /**
   * Absent when the reply is whole. `malformed`: the provider rejected the model's own call.
   * `cut_off`: the model ran out of output tokens.
   */
  flaw?: { type: 'cut_off' | 'refused' | 'filtered' | 'malformed'; message: string };
  /** Absent when the server reported none. */
  usage?: BilledTokens;
  /** JSON, such as a signature, that is stored with the message. Every model gets it back, so check its `author`. */
  native?: AssistantMessage['native'];
}

export interface Model {
  readonly name: string;
  /** `gen_ai.provider.name` in traces. */
  readonly provider?: string;
  /** It heeds `toolChoice`. Any other model is offered no tools when it must not call one. */
  readonly supportsToolChoice?: boolean;
  /** The `files` that a message can have, each with its `data`. Default: none, and the model is told of each. */
  readonly accepts?: readonly ('image' | 'pdf')[];
  /** Of one attempt. The caller enforces it through `signal`. */
  readonly timeoutMs: number;
  readonly retry: Backoff;
  /** In tokens, where known. */
  readonly contextWindow?: number;
  /** Holds across all workers. */
  readonly requestsPerSecond?: number;
  /** `false` says that it never calls `onText`, so that those who follow a run need not poll for text. */
  readonly stream?: boolean;
  /** Its first attempt at each reply is a local activity. */
  readonly local?: boolean;
  /** In US dollars, or undefined when the price is not known. */
  cost(tokens: BilledTokens): number | undefined;
  /**
   * Makes one request, and calls `onText` with each piece of a streamed text. `context` is the run's.
   * Rejects with a ModelError, or with the reason of `signal`.
   */
  complete(
    request: ModelRequest,
    io: { signal: AbortSignal; onText(delta: string): void; context?: RunContext },
  ): Promise<ModelReply>;
}
