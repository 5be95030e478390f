/** What each line and key of the user does. */
import type { ReadStream } from 'node:tty';
import { type AgentClient, type AgentRun, type FileInput, SendError } from '../../client';
import { backgroundCommands } from '../../tools/workspace/running';
import { explain } from '../exit';
import { clipLine, line } from '../render/format';
import { type Line, say, sayLines } from '../render/terminal';
import { editText } from '../session/editor';
import { Allowed } from './allowed';
import type { TypedLine } from './keyboard';
import { messageLines } from './lines';
import { LiveCommands } from './live-commands';
import { Screen } from './screen';
import { Turn } from './turn';

const HELP = `Type at any time: while the agent works, it reads your message before its next step.
  Ctrl-C   clears the line, kills the running command, stops the turn, or kills what runs in the background
  /edit    writes a message in your editor
  /ask     takes back all that you have allowed for this chat
  /exit    leaves, as Ctrl-D does; \`holdfast chat --continue\` comes back`;

const SECOND_CTRL_C_MS = 2_000;

export interface Conversation {
  client: AgentClient;
  /** Starts the run of a new turn. */
  start(text: string, files: FileInput[]): Promise<AgentRun>;
}

/** What a chat begins with. */
interface Opening {
  /** The run of a turn that is under way. */
  open?: AgentRun;
  isCancelled?: boolean;
  message?: string;
  files: FileInput[];
}

export class Chat {
  readonly allowed = new Allowed();
  /** The turn that is under way. */
  turn?: Turn;

  private readonly screen: Screen;
  private readonly commands = new LiveCommands();
  private readonly leaving = new AbortController();
  private readonly lines: TypedLine[] = [];
  /** They go with the next message. */
  private files: FileInput[] = [];
  private wake?: () => void;
  private following?: Promise<void>;
  private failure?: Error;
  private idleStatus: Line[] = [line('Starting…', 'dim')];
  /** Set while a run is being started, which has no handle to cancel yet. */
  private starting?: { isUnwanted: boolean };
  private lastCtrlC = -Infinity;

  constructor(terminal: ReadStream) {
    this.screen = new Screen(terminal, {
      line: (typed) => (this.lines.push(typed), this.wake?.()),
      interrupt: () => this.interrupt(),
      end: () => this.leave(),
    });
    this.screen.status = () => this.status;
  }

  private get status(): Line[] {
    if (this.turn) return this.turn.status;
    if (this.starting) return [line('Working', 'cyan')];
    const left = backgroundCommands().map(({ script }) => line(`In the background: ${clipLine(script, 40)}`, 'cyan'));
    return [
      line(''),
      ...this.idleStatus,
      ...left,
      ...(left.length > 0 ? [line('Ctrl-C kills it, and so does leaving.', 'dim')] : []),
    ];
  }

  get hasLeft(): boolean {
    return this.leaving.signal.aborted;
  }

  /** An open turn is kept. Its command is killed, since the worker could not stop before that ends. */
  leave(): void {
    if (this.hasLeft) return;
    this.leaving.abort();
    this.commands.kill();
    killBackground();
    this.commands.close();
    this.screen.close();
    this.wake?.();
  }

  /** Undefined if the user leaves. Any other line is kept as a message. */
  async confirm(question: string): Promise<boolean | undefined> {
    const [askedAt, before, kept] = [performance.now(), this.idleStatus, [] as TypedLine[]];
    this.idleStatus = [line(question, 'yellow'), line('[y]es · [n]o')];
    for (let typed; (typed = await this.nextLine());) {
      if (typed.text === '/exit') this.leave();
      else if (!/^(y|yes|n|no)$/i.test(typed.text)) {
        kept.push(typed);
        say('Answer y or n first. Your message is sent after that.', 'yellow');
      } else if (typed.begunAt >= askedAt) {
        this.lines.unshift(...kept);
        this.idleStatus = before;
        return /^y/i.test(typed.text);
      }
    }
    return undefined;
  }

  /** Until the user leaves. */
  async converse(conversation: Conversation, first: Opening): Promise<void> {
    this.files = first.files;
    this.idleStatus = [];
    if (first.open) this.follow(conversation, first.open).isStopping = Boolean(first.isCancelled);
    const report = (error: unknown) => say(explain(error), 'red');
    if (first.message && !this.hasLeft) await this.send(conversation, first.message).catch(report);
    for (let typed; (typed = await this.nextLine());) await this.take(conversation, typed).catch(report);
    await this.following;
    if (this.failure) throw this.failure;
  }

  private async nextLine(): Promise<TypedLine | undefined> {
    while (this.lines.length === 0 && !this.hasLeft) await new Promise<void>((resolve) => (this.wake = resolve));
    return this.hasLeft ? undefined : this.lines.shift();
  }

  private async take(conversation: Conversation, typed: TypedLine): Promise<void> {
    const { text } = typed;
    const { turn } = this;
    if (/^\/[a-z]+$/.test(text)) return this.runSlashCommand(conversation, text);
    if (turn?.question?.isOpen && (await turn.question.answer(typed))) return;
    // As a message, an answer that was typed twice or too early would keep the next call from running.
    if (turn && !turn.awaitsAnswer && /^[ynape]$/i.test(text)) return say(`"${text}" answers nothing now.`, 'dim');
    await this.send(conversation, text);
  }

  private async runSlashCommand(conversation: Conversation, name: string): Promise<void> {
    switch (name) {
      case '/exit':
      case '/quit':
        return this.leave();
      case '/ask':
        this.allowed.clear();
        return say('Each call that needs approval is asked about again.', 'dim');
      case '/edit': {
        const text = (await this.screen.lend(() => editText('', '.md'))).trim();
        return text ? this.send(conversation, text) : undefined;
      }
      default:
        return say(name === '/help' ? HELP : `There is no ${name}. /help lists what there is.`);
    }
  }

  private async send(conversation: Conversation, text: string): Promise<void> {
    const { turn } = this;
    if (turn && !turn.isStopping && (await this.steer(turn, text))) return;
    await this.following;
    if (this.hasLeft) return;
    if (!turn || turn.isStopping) sayLines(messageLines(text));
    const starting = (this.starting = { isUnwanted: false });
    const run = await conversation.start(text, this.files).finally(() => (this.starting = undefined));
    this.files = [];
    this.follow(conversation, run, [text]);
    if (starting.isUnwanted) this.interrupt();
  }

  /** False if the turn has ended before it could hear the message. */
  private async steer(turn: Turn, text: string): Promise<boolean> {
    sayLines(messageLines(text));
    if (this.commands.isRunning) say('  It is read when the command ends. Ctrl-C kills the command.', 'dim');
    turn.said.push(text);
    try {
      await turn.run.send(text, { files: this.files });
      this.files = [];
      return true;
    } catch (error) {
      turn.said.pop();
      if (error instanceof SendError && error.code === 'ended') return false;
      throw error;
    }
  }

  private follow({ client }: Conversation, run: AgentRun, said?: string[]): Turn {
    const { screen, allowed, commands, leaving } = this;
    const turn = (this.turn = new Turn(run, { client, screen, allowed, commands, signal: leaving.signal }, said));
    this.following = turn.follow().then(
      (ending) => void (ending && (this.turn = undefined)),
      // A turn that cannot be shown must not go on.
      (error: Error) => ((this.failure = error), this.leave()),
    );
    return turn;
  }

  private interrupt(): void {
    const { turn, commands, starting } = this;
    if (commands.isRunning) return commands.kill();
    if (starting) return void (starting.isUnwanted = true);
    if (turn && !turn.isStopping) {
      turn.isStopping = true;
      turn.question = undefined;
      return void turn.run.cancel().catch((error: unknown) => say(explain(error), 'red'));
    }
    if (!turn && backgroundCommands().length > 0) return killBackground();
    if (Date.now() - this.lastCtrlC < SECOND_CTRL_C_MS) return this.leave();
    this.lastCtrlC = Date.now();
    say('Ctrl-C again leaves the chat.', 'dim');
  }
}

function killBackground(): void {
  for (const command of backgroundCommands()) {
    command.kill();
    say(`Killed what still ran of: ${clipLine(command.script, 60)}`, 'dim');
  }
}
