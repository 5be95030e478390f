/** The in-memory host, with a recording as its world. */
import type { Agent } from '../agent/agent';
import type {
  ActivityName,
  HandBack,
  Inheritance,
  InputOf,
  ModelCall,
  ModelOutcome,
  Note,
  OutputOf,
  PreparedCall,
  RunInput,
  ToolCall,
  ToolOutcome,
  ToolVerdict,
  Wait,
} from '../protocol';
import { MemoryHost, type World } from '../testing/memory-host';
import type { Attempted } from '../workflows/host/host';
import type { Schedule } from '../workflows/policy/schedule';
import { answer, describe } from './answer';
import { Approvals } from './approvals';
import type { Case } from './case';
import { storedFiles } from './files';
import type { Move } from './move';
import { foreseenFailure, outsideReason, wasKeptFromTool } from './outside';
import type { RecordedCall, RecordedEnding, RecordedStep, Recording, Said } from './recording';
import { Replies } from './replies';
import { AFTER_CALLS, Arrivals, DURING_REPLY } from './said';
import { type Line, placeWithin } from './script';
import { resultOfNote, resultOfVerdict, stepOf } from './steps';

/** The run, or one of its sub-agents. A sub-agent that the recorded run did not call has no recording. */
interface Part {
  played: Case;
  place: string;
  recording?: Recording;
}

export class RehearsalHost extends MemoryHost {
  readonly steps: RecordedStep[] = [];
  ending?: RecordedEnding;
  private readonly played: Case;
  private readonly agent: Agent;
  private readonly replies: Replies;
  private readonly arrivals: Arrivals;
  private readonly approvals: Approvals;
  /** By the id of the call. */
  private readonly entries = new Map<string, RecordedCall>();
  private readonly moves = new Map<string, Move>();

  constructor(
    world: World,
    runId: string,
    input: RunInput,
    private readonly part: Part,
    caller?: RehearsalHost,
  ) {
    super(world, runId, input, caller);
    this.played = part.played;
    this.agent = this.played.agents.find(input.agent)!;
    this.replies = new Replies(this.played, this.agent, part.recording);
    this.arrivals = new Arrivals(this.played.script, part.recording);
    this.approvals = new Approvals(this.played, this.run, part.recording);
  }

  override async runToEnd(inheritance?: Inheritance): Promise<HandBack> {
    await this.deliver(this.part.recording?.before ?? []);
    const back = await super.runToEnd(inheritance);
    this.ending = this.replies.judge(back.ending);
    // A caller reads the ending that a sub-agent had in the recording, if that was cut short.
    const { runId, usage, unknownOutcomes } = back.ending;
    if (this.ending !== this.part.recording?.ending) return back;
    return { ...back, ending: { runId, usage, unknownOutcomes, ...this.ending } as HandBack['ending'] };
  }

  protected override hostOfSubAgent(runId: string, input: RunInput): MemoryHost {
    const { tool, twin, entry } = this.moves.get(runId.slice(this.runId.length + 1))!;
    const place = placeWithin(this.part.place, tool.name);
    const part = { played: this.played, place, recording: twin?.call.subAgent };
    const host = new RehearsalHost(this.world, runId, input, part, this);
    entry.subAgent = {
      ...{ version: 1, runId, agent: input.agent, input: input.input, options: {}, steps: host.steps },
      startedAt: new Date(this.now()).toISOString(),
      get ending() {
        return host.ending;
      },
      get usage() {
        return host.run.status.usage;
      },
    };
    return host;
  }

  override async call<Name extends ActivityName>(
    name: Name,
    input: InputOf<Name>,
    schedule: Schedule,
  ): Promise<Attempted<OutputOf<Name>>> {
    type Output = Attempted<OutputOf<Name>>;
    if (name === 'holdfast.model') return (await this.callModel(input as ModelCall, schedule)) as Output;
    if (name === 'holdfast.tool') return (await this.callTool(input as ToolCall, schedule)) as Output;
    const attempted = await super.call(name, input, schedule);
    if (name === 'holdfast.note') for (const note of (input as { notes: Note[] }).notes) await this.hear(note);
    return attempted;
  }

  private async callModel(call: ModelCall, schedule: Schedule): Promise<Attempted<ModelOutcome>> {
    if (!this.replies.begin(call)) return { type: 'error', kind: 'bad_request', message: 'The case ends here.' };
    const attempted = await super.call('holdfast.model', call, schedule);
    if (attempted.type !== 'ok') return attempted;
    const { recordedReplies } = this.played.options;
    const outcome = attempted.value;
    if (recordedReplies) outcome.usage = this.played.nextStep!.usage ?? outcome.usage;
    const step = stepOf(call, outcome);
    this.steps.push(step);
    const { verdict } = outcome;
    if (verdict.type === 'calls')
      verdict.calls = verdict.calls.map((prepared, index) => this.beginCall(step.calls[index]!, index, prepared));
    if (!call.purpose) await this.deliver(this.arrivalsWithReply(step, verdict.type === 'answer'));
    return attempted;
  }

  private arrivalsWithReply({ calls }: RecordedStep, isAnswer: boolean): Said[] {
    const { arrivals, replies } = this;
    if (replies.current !== undefined)
      return arrivals.takeUpTo(replies.current, calls.length > 0 ? DURING_REPLY : AFTER_CALLS, { isExact: true });
    if (isAnswer) return arrivals.takeNextMessages();
    const moves = calls.flatMap(({ id }) => this.moves.get(id) ?? []);
    if (moves.some(({ twin, entry }) => !twin && entry.effect !== 'read')) return arrivals.takeInterruption();
    const twin = this.ownTwin(moves[0]);
    return twin ? arrivals.takeUpTo(twin.step, DURING_REPLY) : [];
  }

  /** Finds the call's twin, and lays over today's rules what the outside did to that. */
  private beginCall(entry: RecordedCall, position: number, prepared: PreparedCall): PreparedCall {
    this.entries.set(entry.id, entry);
    const { script, options } = this.played;
    const { place, recording } = this.part;
    if ('error' in prepared) {
      if (prepared.error.kind === 'not_run') this.stopIfNewlyDeferred(entry, position);
      return prepared;
    }
    const tool = this.agent.tools.get(entry.tool)!;
    const isInPlace = (line: Line) =>
      line.recording === recording && line.step === this.replies.current && line.position === position;
    const twin = options.recordedReplies ? script.lines.find(isInPlace) : script.pair(place, tool, entry.args);
    const move: Move = { agent: this.agent.name, place, tool, askedArgs: entry.args, entry, twin };
    this.moves.set(entry.id, move);
    if (!twin) return prepared;
    const error = foreseenFailure(tool, twin.call);
    if (error) return { error };

    move.outsideReason = outsideReason(script, twin, prepared);
    move.isKeptFromTool = wasKeptFromTool(script, twin, prepared, this.replies.isCutShort);
    if (move.outsideReason) return { ...prepared, ask: 'always', policy: { ...prepared.policy, decisions: undefined } };
    const wasAsked = twin.call.approvals?.some(({ why }) => why !== 'paused');
    return move.isKeptFromTool && !wasAsked ? { policy: prepared.policy, args: prepared.args } : prepared;
  }

  /** A model would search for the tool or call it again, and recorded replies can do neither. */
  private stopIfNewlyDeferred({ tool: name }: RecordedCall, position: number): void {
    const { current } = this.replies;
    const wasOffered = current !== undefined && this.part.recording?.steps[current]?.calls[position]?.effect;
    if (wasOffered && this.agent.tools.get(name)?.definition.deferred)
      this.played.stop('replies_ran_out', `${name} is now deferred, and no recorded reply searches for it.`);
  }

  private async callTool(call: ToolCall, schedule: Schedule): Promise<Attempted<ToolOutcome>> {
    const ok = (verdict: ToolVerdict) => ({ type: 'ok' as const, value: { ...verdict, callId: call.callId, ms: 0 } });
    if (call.undo) return ok({ type: 'done', content: 'An undo does not run in a rehearsal.' });
    const move = this.moves.get(call.callId)!;
    move.call = { ...this.run.calls.get(call.callId) };
    const { policy } = move.tool;
    const isLoopsOwn = (policy.agent ?? policy.waits ?? policy.findsTools) && !move.isKeptFromTool;
    const attempt = this.surroundings({ number: 1, failures: 0, earlier: 'refused' });
    const verdict = isLoopsOwn ? undefined : await answer(this.played, move, call, attempt);
    if (verdict === 'live') this.played.liveReads.push({ agent: move.agent, tool: call.tool, args: call.args });
    const attempted = typeof verdict === 'object' ? ok(verdict) : await super.call('holdfast.tool', call, schedule);
    const result = attempted.type === 'ok' && attempted.value.type !== 'busy' && resultOfVerdict(attempted.value);
    if (!result) return attempted;
    const { outcome, via } = (move.isKeptFromTool && move.twin?.call) || result;
    await this.endCall(call.callId, { ...result, outcome, via });
    return attempted;
  }

  private async endCall(id: string, result: Partial<RecordedCall>): Promise<void> {
    const entry = Object.assign(this.entries.get(id)!, result);
    const { calls } = this.steps.at(-1)!;
    const { current } = this.replies;
    const twin = this.ownTwin(this.moves.get(id));
    const step = current ?? twin?.step;
    if (step === undefined) return;
    const position = current === undefined ? twin!.position : calls.indexOf(entry);
    const how = { isExact: current !== undefined };
    await this.deliver(this.arrivals.takeUpTo(step, position, how));
    if (entry === calls.at(-1)) await this.deliver(this.arrivals.takeUpTo(step, AFTER_CALLS, how));
  }

  private async hear(note: Note): Promise<void> {
    if (note.type === 'tool') await this.endCall(note.callId, resultOfNote(note));
    if (note.type === 'approval') this.approvals.note(note.approval, this.moves.get(note.approval.callId)!);
  }

  override async wait(condition: () => boolean, timeoutMs: number): Promise<void> {
    const { waits, calls } = this.run;
    for (const approval of waits.approvals) await this.approvals.decide(approval, this.moves.get(approval.callId)!);
    const move = this.moves.get(calls.open?.left[0]?.id ?? '');
    if (!condition() && move) await this.deliver(this.arrivalsInWait(move, waits.others[0]));
    if (!condition()) this.world.skippedMs += Math.max(0, timeoutMs);
  }

  private arrivalsInWait(move: Move, wait?: Wait): Said[] {
    const twin = this.ownTwin(move);
    const { played, arrivals } = this;
    if (twin?.call.outcome === 'open') played.stop('recording_ended', `${describe(twin.call)} was still waiting.`);
    const due = twin ? arrivals.takeUpTo(twin.step, twin.position, { isExact: true }) : [];
    const recorded = twin?.call.wait;
    if (recorded && (wait?.type !== 'event' || (recorded.type === 'event' && recorded.event === wait.event)))
      return due;
    const event = wait?.type === 'event' ? arrivals.takeEvent(wait.event) : [];
    if ((wait?.type === 'question' || wait?.type === 'event') && due.length + event.length === 0)
      played.stop('unrecorded_read', `The recording has no answer to ${describe(move.entry)}.`);
    return [...due, ...event];
  }

  private async deliver(arrivals: Said[]): Promise<void> {
    for (const said of arrivals) {
      if (said.type === 'event') await this.receive('emit', { event: said.event, payload: said.payload });
      else await this.receive('send', { text: said.text, ...(await storedFiles(said.files, this.world.blobs)) });
      const step = this.steps.at(-1);
      if (step) (step.then ??= []).push(said);
    }
  }

  /** A twin can be in the recording of another call of the same sub-agent, whose steps are not this run's. */
  private ownTwin(move?: Move): Line | undefined {
    return move?.twin?.recording === this.part.recording ? move?.twin : undefined;
  }
}
