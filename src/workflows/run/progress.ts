import type { FailureKind, Message } from '../../protocol';
import type { Result } from '../call';
import { withFileIds } from '../policy/files';
import { afterChange, afterResult, afterWarning, isForgotten, judgeRepeat, type Repeats } from '../policy/repeats';

export interface SavedProgress {
  step: number;
  /** In a row. */
  failedSteps: number;
  /** In a row. */
  unusableReplies: number;
  repeats: Repeats;
}

/** A person's or a limit's refusal is not the model's failure. */
const BLAMELESS: (FailureKind | undefined)[] = ['rejected', 'not_run'];

/** How many steps a run has taken, and the signs that it is getting nowhere. */
export class Progress {
  private readonly state: SavedProgress;

  constructor({ step, failedSteps, unusableReplies, repeats }: SavedProgress) {
    this.state = { step, failedSteps, unusableReplies, repeats };
  }

  save(): SavedProgress {
    return { ...this.state };
  }

  get step(): number {
    return this.state.step;
  }

  get failedSteps(): number {
    return this.state.failedSteps;
  }

  get unusableReplies(): number {
    return this.state.unusableReplies;
  }

  judgeRepeat(fingerprint: string, limit = Infinity): ReturnType<typeof judgeRepeat> {
    return judgeRepeat(this.state.repeats, fingerprint, limit, this.state.step);
  }

  hasForgotten(fingerprint: string, messages: Message[]): boolean {
    const results = messages.flatMap((message) => (message.role === 'tool' ? withFileIds(message) : []));
    return isForgotten(this.state.repeats, fingerprint, results);
  }

  recordReply(): void {
    this.state.step++;
  }

  /** After a person has spoken, what went wrong before says nothing of what comes. */
  recordNews(): void {
    Object.assign(this.state, { failedSteps: 0, unusableReplies: 0, repeats: [] });
  }

  recordUnusableReply(): void {
    this.state.unusableReplies++;
  }

  recordResult(fingerprint: string, result: Result): void {
    const { state } = this;
    const { changedWorld, kind } = result;
    if (changedWorld) state.repeats = afterChange(state.repeats, fingerprint);
    state.repeats =
      kind === 'repeated'
        ? afterWarning(state.repeats, fingerprint, state.step)
        : afterResult(state.repeats, fingerprint, withFileIds(result));
  }

  /** Takes the results of all calls of a reply. */
  recordStep(results: Pick<Result, 'status' | 'kind'>[]): void {
    this.state.unusableReplies = 0;
    if (results.some(({ status }) => status === 'done')) this.state.failedSteps = 0;
    else if (results.some(({ kind }) => !BLAMELESS.includes(kind))) this.state.failedSteps++;
  }
}
