import type { Agents } from '../activities/agents';
import type { Played, PlayOptions, Stop, Writes } from './played';
import type { RecordedApproval, RecordedStep, Recording } from './recording';
import { Script, writesIn } from './script';

/** What a played run shares with its sub-agents. */
export class Case {
  readonly script: Script;
  readonly writes: Writes;
  readonly effects: Played['effects'] = [];
  readonly acts: Played['acts'] = [];
  readonly approvals: Played['approvals'] = [];
  readonly liveReads: Played['liveReads'] = [];
  readonly usedDecisions = new Set<RecordedApproval>();
  /** The defused agent and its sub-agents. */
  agents!: Agents;
  /** With recorded replies: the step that the model is to give next. */
  nextStep?: Pick<RecordedStep, 'reply'> & Partial<RecordedStep>;
  spentUsd = 0;
  /** The calls of the present reply go on, since the model has made them already. No model is asked again. */
  stopped?: Stop;
  /** A model has read something that may not be true. The case can still turn out the same, but shows no difference. */
  doubt?: Stop;
  private unreadDoubt?: Stop;

  constructor(
    recording: Recording,
    readonly options: PlayOptions,
  ) {
    this.script = new Script(recording);
    this.writes = writesIn([recording], options.writes);
  }

  stop(because: Stop['because'], message: string): void {
    this.stopped ??= { because, message };
  }

  /** Recorded replies do not depend on what the model reads. */
  recordDoubt(because: Stop['because'], message: string): void {
    if (!this.options.recordedReplies) this.unreadDoubt ??= { because, message };
  }

  recordModelCall(): void {
    this.doubt = this.unreadDoubt;
  }
}
