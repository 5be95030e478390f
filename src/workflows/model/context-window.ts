import type { CallUsage, Message, ModelPolicy } from '../../protocol';
import { guessedBytes, sizeOf } from '../policy/files';
import { rulesOf } from '../rules';
import type { Setting } from '../run/setting';
import type { Transcript } from './transcript';

export interface SavedWindow {
  /** The tokens of the last request and reply, and the size of the transcript with them. */
  gauge?: { tokens: number; bytes: number };
  /** How many bytes less its images and PDFs weigh by that count than by their estimate. */
  overestimate?: number;
  /** Learnt from a server's complaints. */
  capacity?: number;
  /** The size of the last request, if it overflowed. */
  overflowedAt?: number;
  /** Compaction got nowhere at this size. */
  stuckAt?: number;
  /** The size of the deferred tools that the last request offered. */
  foundBytes?: number;
}

/** The rest of the window is for the reply, and for the error of the estimate. */
const WINDOW_SHARE = 0.8;
const MIN_CAPACITY = 1_000;

/** How large the next request is, and how large it may be. */
export class ContextWindow {
  constructor(
    private readonly run: Setting,
    private readonly transcript: Transcript,
    private state: SavedWindow,
  ) {}

  save(): SavedWindow {
    return { ...this.state };
  }

  /** The next prompt: what the server counted last time, plus an estimate for what is new. */
  get promptTokens(): number {
    const { gauge = { tokens: 0, bytes: -this.promptBytes } } = this.state;
    return gauge.tokens + Math.ceil((this.transcript.bytes - gauge.bytes) / this.run.rules.bytesPerToken);
  }

  /** How many bytes of transcript a request to this model may have. */
  capacityOf(model: ModelPolicy | undefined): number {
    const { rules } = this.run;
    const ofModel = (model?.contextWindow ?? Infinity) * WINDOW_SHARE * this.bytesPerToken - this.promptBytes;
    // A model whose window is not known is sent no more with a blob store than without.
    const { transcript: most } = (model?.contextWindow ? rules : rulesOf({})).maxBytes;
    const capacity = Math.min(most, ofModel, this.state.capacity ?? Infinity);
    return Math.max(MIN_CAPACITY, Math.floor(capacity));
  }

  /** Whether the server has said that the last request was too large. */
  get hasOverflowed(): boolean {
    return this.state.overflowedAt !== undefined;
  }

  /** After an overflow error, the provider's token count is ignored. */
  get overestimate(): number {
    if (this.state.capacity !== undefined) return 0;
    return this.state.overestimate ?? this.transcript.earlier?.overestimate ?? 0;
  }

  /** After compaction got nowhere, the transcript has to grow by a tenth before it is tried again. */
  get isStuck(): boolean {
    return this.transcript.bytes <= (this.state.stuckAt ?? 0) * 1.1;
  }

  recordFoundTools(bytes: number): void {
    this.state.foundBytes = bytes;
  }

  /** `usage` is that of a reply which the transcript now ends with. */
  recordReply(usage: CallUsage | undefined): void {
    this.state.overflowedAt = undefined;
    if (!usage) return;
    const { bytes, messages, earlier } = this.transcript;
    const tokens = usage.inputTokens + usage.outputTokens;
    const uncounted = bytes + this.promptBytes - tokens * this.run.rules.bytesPerToken;
    // Text keeps its weight, since a server that silently truncates its input counts too few tokens.
    const guessed = guessedBytes(messages) + (earlier?.overestimate ?? 0);
    this.state.gauge = { tokens, bytes };
    this.state.overestimate = guessed > 0 ? Math.max(0, Math.min(uncounted, guessed)) : undefined;
  }

  /** Learns a smaller capacity. False when compacting since the last overflow has not helped. */
  recordOverflow(maxBytes = Infinity): boolean {
    const sent = Math.min(this.transcript.bytes, maxBytes);
    const { gauge, foundBytes, overflowedAt = Infinity } = this.state;
    const smaller = sent < overflowedAt;
    const learnt = smaller ? { overflowedAt: sent, capacity: Math.floor(sent * 0.7) } : { overflowedAt };
    this.state = { gauge, foundBytes, ...learnt };
    return smaller;
  }

  recordStuck(): void {
    this.state.stuckAt = this.transcript.bytes;
  }

  /** Puts a shorter conversation in the transcript's place. */
  compactTo(messages: Message[]): void {
    const bytes = sizeOf(messages);
    const tokens = Math.ceil((bytes + this.promptBytes) / this.bytesPerToken);
    this.transcript.rewrite(messages);
    this.state = { ...this.state, gauge: { tokens, bytes }, overestimate: undefined, stuckAt: undefined };
  }

  /** What a request holds besides the transcript. */
  private get promptBytes(): number {
    return this.run.policy.promptBytes + (this.state.foundBytes ?? 0);
  }

  /** Never more than the usual figure, since a server that silently truncates its input counts too few tokens. */
  private get bytesPerToken(): number {
    const { rules } = this.run;
    return Math.min(rules.bytesPerToken, (this.transcript.bytes + this.promptBytes) / this.promptTokens);
  }
}
