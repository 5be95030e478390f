/** When the messages, answers and events of a recording come again. */
import type { Recording, Said } from './recording';
import type { Script } from './script';

/** Positions within a step, before and after those of its calls. */
export const DURING_REPLY = -1;
export const AFTER_CALLS = Infinity;

interface Pending {
  said: Said;
  step: number;
  position: number;
}

export class Arrivals {
  private pending: Pending[];

  constructor(
    private readonly script: Script,
    private readonly recording?: Recording,
  ) {
    this.pending = (recording?.steps ?? []).flatMap(({ then = [] }, step) =>
      then.map((said) => ({
        said,
        step,
        position: said.during === 'reply' ? DURING_REPLY : (said.during ?? AFTER_CALLS),
      })),
    );
  }

  /**
   * What had come by this point of the recording. An answer belongs to its question alone. A message from an earlier
   * step waits for the side effects that came before it, since a model may read ahead.
   */
  takeUpTo(step: number, position: number, { isExact = false } = {}): Said[] {
    return this.take((each) => {
      if (each.said.type === 'answer') return each.step === step && each.position === position;
      if (each.step > step || (each.step === step && each.position > position)) return false;
      return isExact || each.said.type === 'event' || this.isReady(each);
    });
  }

  /** For a model that is about to end the run: the next messages, which came before the recorded run had ended. */
  takeNextMessages(): Said[] {
    const next = this.nextMessage;
    return this.take(({ said, step }) => said.type === 'message' && step === next?.step);
  }

  /** For a new side effect: the messages that interrupted the recorded run's work at this stage. */
  takeInterruption(): Said[] {
    const next = this.nextMessage;
    const interrupts = next && this.recording!.steps[next.step]!.calls.length > 0;
    return interrupts && this.script.hasReached(this.recording!, next.step + 1) ? this.takeNextMessages() : [];
  }

  takeEvent(name: string): Said[] {
    const first = this.pending.find(({ said }) => said.type === 'event' && said.event === name);
    return this.take((each) => each === first);
  }

  private get nextMessage(): Pending | undefined {
    return this.pending.find(({ said }) => said.type === 'message');
  }

  private isReady({ step }: Pending): boolean {
    return this.script.hasReached(this.recording!, step);
  }

  private take(isDue: (each: Pending) => boolean): Said[] {
    const due = this.pending.filter(isDue);
    this.pending = this.pending.filter((each) => !due.includes(each));
    return due.map(({ said }) => said);
  }
}
