/** One turn of a chat is one run. This shows it, and puts its approvals to the user one at a time. */
import { cutPromptWarning } from '../../activities/model/cut-prompt';
import type { AgentClient, AgentRun, RunEvent } from '../../client';
import type { Approval, RunEnding } from '../../protocol';
import { explain } from '../exit';
import { fileLines } from '../render/file-lines';
import { joined, line } from '../render/format';
import { LiveText } from '../render/live-text';
import { type Line, say, sayLines } from '../render/terminal';
import { howToEnd } from '../render/wait-lines';
import { scriptOf } from '../render/workspace-calls';
import { reportStalls } from '../session/watchdog';
import { type Allowed, wordsOf } from './allowed';
import { approvalLines, chatLines, messageLines, scriptLines, turnEndLines } from './lines';
import type { LiveCommands } from './live-commands';
import { Prose } from './prose';
import { allowedBy, Question } from './question';
import type { Screen } from './screen';

export interface TurnSetting {
  client: AgentClient;
  screen: Screen;
  allowed: Allowed;
  commands: LiveCommands;
  /** Aborts when the user leaves. */
  signal: AbortSignal;
}

/** How long leaving waits for a turn that seems to be giving its answer. */
const LAST_WORDS_MS = 3_000;

export class Turn {
  question?: Question;
  /** The model has asked something, and the next message answers it. */
  awaitsAnswer = false;
  isStopping = false;

  private readonly prose = new Prose((text) => this.setting.screen.fitsInRow(text));
  private readonly text = new LiveText(this.prose);
  /** By run, the calls of its last reply that have no result yet, in the order in which they run. */
  private readonly openCalls = new Map<string, string[]>();
  private approvals: Approval[] = [];
  private asking?: Approval;
  /** The call whose script is the last thing on the screen. */
  private scriptShown?: string;
  private activity = { name: 'Working', since: Date.now() };
  private warnedOfCut = false;
  private readonly pickedUpAt: number;

  /** `said` holds the messages that are on the screen already. A turn that is picked up again has none. */
  constructor(
    readonly run: AgentRun,
    private readonly setting: TurnSetting,
    readonly said: string[] = [],
  ) {
    this.pickedUpAt = said.length === 0 ? Date.now() : 0;
  }

  get status(): Line[] {
    const { commands, screen } = this.setting;
    if (this.question?.isOpen) return this.question.lines;
    if (this.awaitsAnswer) return [line('Type your answer.', 'yellow')];
    const seconds = Math.max(0, Math.floor((Date.now() - this.activity.since) / 1_000));
    const timer = seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
    const hint = commands.isRunning ? 'Ctrl-C kills it' : !this.isStopping && 'Ctrl-C stops';
    const status = joined(`${this.isStopping ? 'Stopping' : this.activity.name} ${timer}`, hint);
    return [...commands.newestLines(screen.columns), line(status, 'cyan')];
  }

  /** Undefined if the user leaves first. */
  async follow(): Promise<RunEnding | undefined> {
    const { run } = this;
    const done = new AbortController();
    const { signal } = done;
    let isEnding = false;
    // Someone who leaves as soon as they have read the answer should not find the turn interrupted.
    const onLeaving = () => (isEnding ? setTimeout(() => done.abort(), LAST_WORDS_MS) : done.abort());
    if (this.setting.signal.aborted) return undefined;
    this.setting.signal.addEventListener('abort', onLeaving, { signal });
    let ending: RunEnding | undefined;
    try {
      for await (const event of run.events({ signal })) {
        const own = event.runId === run.id;
        if (own && event.type === 'start') void reportStalls(this.setting.client, run, event.thread, signal);
        if (own && event.type === 'end') ending = event.ending;
        this.show(event);
        this.track(event);
        this.askNext();
        isEnding = own && (event.type === 'model' ? event.calls.length === 0 : ['text', 'end'].includes(event.type));
        if (this.setting.signal.aborted && !isEnding) break;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      done.abort();
    }
    if (ending) sayLines(turnEndLines(ending));
    return ending;
  }

  private show(event: RunEvent): void {
    const { commands } = this.setting;
    const own = event.runId === this.run.id;
    this.text.take(event);
    if (event.type === 'start' || event.type === 'message') {
      const text = event.type === 'start' ? event.input : event.text;
      if (own && this.said[0] === text) this.said.shift();
      else if (own) sayLines(messageLines(text));
      if (own) sayLines(fileLines(event.files));
      return;
    }
    if (event.type === 'model') {
      if (own && event.purpose !== 'summary' && this.text.shown === undefined && event.text.trim())
        this.prose.say(event.text);
      if (event.usage?.promptCut && !this.warnedOfCut) say(cutPromptWarning(event.model, event.usage), 'yellow');
      this.warnedOfCut ||= Boolean(event.usage?.promptCut);
    }
    const script = event.type === 'tool_start' || event.type === 'tool' ? scriptOf(event) : undefined;
    if (script !== undefined && event.type === 'tool_start') {
      if (this.scriptShown !== `${event.callId} ${script}`) sayLines(scriptLines(event.tool, script));
      commands.begin(event);
    }
    if (script !== undefined && event.type === 'tool') sayLines(commands.finish(event));
    sayLines(chatLines(event, this.run.id));
    if (event.type === 'wait' && event.wait.type === 'event') sayLines(howToEnd(event.wait));
  }

  private track(event: RunEvent): void {
    const begin = (name: string) => (this.activity = { name, since: Date.now() });
    const drop = (isOver: (approval: Approval) => boolean) =>
      (this.approvals = this.approvals.filter((each) => !isOver(each)));
    switch (event.type) {
      case 'model_start':
        return void begin('Thinking');
      case 'model':
        return void this.openCalls.set(
          event.runId,
          event.calls.map(({ id }) => id),
        );
      case 'tool_start':
        // Temporal takes a while to notice that the call's worker is gone.
        if (Date.parse(event.at) < this.pickedUpAt) return void begin('Checking on the interrupted call');
        return void begin(scriptOf(event) === undefined ? `Running ${event.tool}` : 'Running');
      case 'tool':
        begin('Working');
        return void this.openCalls.set(
          event.runId,
          this.openCalls.get(event.runId)?.filter((id) => id !== event.callId) ?? [],
        );
      case 'approval':
        drop(({ id }) => id === event.approval.id);
        return void this.approvals.push(event.approval);
      case 'decision':
        begin('Working');
        return void drop(({ id }) => id === event.approvalId);
      case 'end':
        return void drop(({ runId }) => runId === event.runId);
      case 'wait':
      case 'wait_ended':
        begin(event.type === 'wait' ? 'Waiting' : 'Working');
        this.awaitsAnswer = event.type === 'wait' && event.wait.type === 'question';
        return;
      default:
    }
  }

  /** A call is asked about once those before it have finished, since what they show may change the answer. */
  private askNext(): void {
    const next = this.approvals.find(({ runId, callId }) => (this.openCalls.get(runId)?.[0] ?? callId) === callId);
    if (next === this.asking) return;
    this.asking = next;
    this.question = undefined;
    if (next) void this.ask(next);
  }

  private async ask(approval: Approval): Promise<void> {
    const { client, screen, allowed, signal } = this.setting;
    const run = client.get(approval.runId);
    const isCurrent = () => this.asking === approval && !this.isStopping && !signal.aborted;
    const [rule, words] = [await allowed.ruleThatCovers(approval), await wordsOf(approval)];
    try {
      // A turn that is picked up again shows its past, where approvals have had their answers.
      const isPending = (await run.approvals()).some(({ id }) => id === approval.id);
      if (!isPending || !isCurrent()) return;
      sayLines(approvalLines(approval, run.id === this.run.id));
      this.scriptShown = `${approval.callId} ${scriptOf(approval)}`;
      if (rule) return void (await run.decide(approval.id, allowedBy(rule, approval)));
    } catch (error) {
      if (!isCurrent()) return;
      say(explain(error), 'red');
      sayLines(approvalLines(approval, false));
    }
    this.question = new Question(approval, { run, screen, allowed, words });
    screen.redraw();
  }
}
