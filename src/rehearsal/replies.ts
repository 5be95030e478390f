/** How far a played run is in its recording, and whether it may ask for another reply. */
import type { Agent } from '../agent/agent';
import type { ModelCall, RunEnding } from '../protocol';
import type { Case } from './case';
import { wasCutShort } from './outside';
import type { RecordedEnding, Recording } from './recording';

/** The replies that follow are fixed, so nothing depends on its words. */
const UNRECORDED = { reply: { text: '(The recording has no such reply.)', calls: [] } };
const ERRORS = ['model_failed', 'tools_unavailable', 'agent_code_failed', 'price_unknown', 'file_unreadable'];

export class Replies {
  /** With recorded replies: the step that was given last, unless the recording had none. */
  current?: number;
  readonly isCutShort: boolean;
  private next = 0;
  /** The run has come to where its recording was cut short, and ends as that did. */
  private isAtCut = false;

  constructor(
    private readonly played: Case,
    agent: Agent,
    private readonly recording?: Recording,
  ) {
    this.isCutShort = recording !== undefined && wasCutShort(recording, agent, played.options.recordedReplies);
  }

  /** Whether the model call is to be made. */
  begin({ purpose }: ModelCall): boolean {
    const { played } = this;
    if (played.options.signal?.aborted) played.stop('aborted', 'The rehearsal was stopped.');
    if (played.stopped) return false;
    if (played.options.recordedReplies) this.takeRecorded(purpose);
    else if (!purpose) this.count();
    played.recordModelCall();
    return !played.stopped && !this.isAtCut;
  }

  /** Stops the case if the ending says nothing about the agent. */
  judge(ending: RunEnding): RecordedEnding {
    const { played, recording } = this;
    const isOver = played.options.recordedReplies && this.next === recording?.steps.length;
    if (this.isCutShort && (this.isAtCut || isOver)) return recording!.ending!;
    const { status, reason, output } = ending;
    if (!('code' in ending)) return { status, reason, output };
    const { code, message } = ending;
    if (ERRORS.includes(code)) played.stop('error', message);
    if (recording?.retries) played.stop('recording_ended', `The run failed (${code}), and a case is not retried.`);
    return { status, reason, code, message };
  }

  private takeRecorded(purpose: ModelCall['purpose']): void {
    const steps = this.recording?.steps ?? [];
    while (purpose !== 'summary' && steps[this.next]?.purpose === 'summary') this.next++;
    const step = steps[this.next];
    // The limit that called for a last answer may be one that this case does not reach.
    const fits = step !== undefined && (step.purpose === purpose || (this.isCutShort && !purpose));
    this.current = fits ? this.next++ : undefined;
    this.played.nextStep = fits ? step : UNRECORDED;
    if (fits || purpose) return;
    if (this.isCutShort) this.isAtCut = true;
    else this.played.stop('replies_ran_out', 'The run goes on where the recording has no more replies.');
  }

  /** Past the end of a recording that was cut short, a new side effect may be one that the run was about to make. */
  private count(): void {
    const { played, recording } = this;
    const asked = this.next++;
    if (!recording || (recording.ending && !recording.incomplete && !this.isCutShort)) return;
    const recorded = recording.steps.filter(({ purpose }) => !purpose).length;
    const hasDoneAll = played.script.hasReached(recording, Infinity);
    if (asked < recorded && !(hasDoneAll && played.effects.length > 0)) return;
    if (asked >= recorded && recorded > 0 && hasDoneAll && this.isCutShort) this.isAtCut = true;
    else played.recordDoubt('recording_ended', recording.incomplete ?? 'The recorded run was cut short.');
  }
}
