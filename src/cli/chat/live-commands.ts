/**
 * Joins the commands of this process to their calls. Output comes straight from the worker and events from history,
 * so a command's output waits until its call is on the screen.
 */
import type { ToolEvent, ToolStartEvent } from '../../client';
import { type RunningCommand, watchCommands } from '../../tools/workspace/running';
import { type Line, sayLines } from '../render/terminal';
import { scriptOf } from '../render/workspace-calls';
import { CommandOutput } from './command-output';

interface Watched {
  command: RunningCommand;
  output: CommandOutput;
}

export class LiveCommands {
  private readonly unshown: Watched[] = [];
  private readonly running = new Set<RunningCommand>();
  private call?: ToolStartEvent;
  private shown?: Watched;

  readonly close = watchCommands((command) => {
    const output = new CommandOutput();
    this.unshown.push({ command, output });
    this.running.add(command);
    void command.ended.then(() => this.running.delete(command));
    command.onOutput((text) => {
      output.add(text);
      this.show();
    });
    this.show();
  });

  get isRunning(): boolean {
    return this.running.size > 0;
  }

  kill(): void {
    for (const command of this.running) command.kill();
    this.running.clear();
  }

  begin(call: ToolStartEvent): void {
    this.call = call;
    this.show();
  }

  /** For the foot of the screen. */
  newestLines(columns: number): Line[] {
    return this.shown?.output.rest(columns) ?? [];
  }

  /** The output that has not been shown. Of a command that ran earlier or elsewhere, that is all that its result holds. */
  finish({ status, via, content }: ToolEvent): Line[] {
    const output = this.shown?.output ?? new CommandOutput();
    if (!this.shown && status === 'done' && !via) output.add(content.replace(/^.*\n?(\[No output\.\])?/, ''));
    this.call = this.shown = undefined;
    return [...output.take(), ...output.rest(), ...output.noticesIn(content)];
  }

  private show(): void {
    const { call } = this;
    if (call && !this.shown) {
      const index = this.unshown.findIndex(
        ({ command }) => command.runId === call.runId && command.script === scriptOf(call),
      );
      this.shown = this.unshown.splice(0, index + 1).at(-1);
    }
    sayLines(this.shown?.output.take() ?? []);
  }
}
