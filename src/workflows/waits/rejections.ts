import type { Inheritance, Rejection, SavedRejections } from '../../protocol';
import { clip } from '../../text';
import type { Setting } from '../run/setting';

/** These bound what a checkpoint and each sub-agent carry. */
const KEPT = { calls: 500, reasons: 10, reasonLength: 1_000, undone: 2_000 };

/** The calls that people have rejected or undone since the last message, in this run, its callers and its sub-agents. */
export class Rejections {
  private state: SavedRejections;

  constructor(
    private readonly run: Setting,
    saved: SavedRejections = { messages: 0, calls: [] },
  ) {
    this.state = saved;
  }

  save(): SavedRejections | undefined {
    if (this.run.switches.remembersRejections) return this.state;
    return this.state.undone && { ...this.state, calls: [] };
  }

  /** How many messages the run has accepted. */
  get messages(): number {
    return this.state.messages;
  }

  of(fingerprint: string): Rejection | undefined {
    return this.save()?.calls.findLast(({ call }) => call === fingerprint);
  }

  /** Each is an `actionName`. */
  get undone(): string[] | undefined {
    return this.state.undone;
  }

  recordUndone(names: string[] = []): void {
    const undone = [...new Set([...(this.state.undone ?? []), ...names])].slice(-KEPT.undone);
    if (undone.length > 0) this.state = { ...this.state, undone };
  }

  recordMessage(): void {
    this.state = { messages: this.messages + 1, calls: [] };
  }

  /** `messages` is their number when the decision arrived. One that has come since lifts the rejection. */
  record({ call, reason }: Rejection, messages: number): void {
    if (messages !== this.messages) return;
    const all = [...this.state.calls, { call, reason: reason && clip(reason, KEPT.reasonLength) }].slice(-KEPT.calls);
    const calls = all.map((each, index) => (all.length - index > KEPT.reasons ? { call: each.call } : each));
    this.state = { ...this.state, calls };
  }

  /** A sub-agent starts with its caller's, unless a message has reached it already. */
  inherit({ rejections: calls = [], undone }: Inheritance): void {
    if (this.messages > 0) return;
    this.state = { ...this.state, calls };
    this.recordUndone(undone);
  }

  /** `messages` is their number when the sub-agent began. Its list is stale if it has missed a later one. */
  takeBack(back: SavedRejections | undefined, messages: number): void {
    if (!back || back.messages < this.messages - messages) return;
    this.state = { ...this.state, calls: back.calls };
    this.recordUndone(back.undone);
  }
}
