/** Keeps a status and the line being typed at the foot of the terminal. All other output scrolls by above them. */
import fs from 'node:fs';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { ReadStream } from 'node:tty';
import { UsageError } from '../exit';
import { inert, type Line, painted } from '../render/terminal';
import { Keyboard, type KeyListener } from './keyboard';

const PROMPT = '› ';
const MARK_PASTES = { on: '\x1b[?2004h', off: '\x1b[?2004l' };
/** The status has a timer. */
const TICK_MS = 250;

const up = (rows: number) => (rows > 0 ? `\x1b[${rows}A` : '');
const size = () => ({ columns: process.stderr.columns || 80, rows: process.stderr.rows || 24 });

/** The keyboard. It is not standard input when that holds a file. */
export function openTerminal(stdinIsTaken: boolean): ReadStream {
  if (process.stderr.isTTY && stdinIsTaken) return new ReadStream(fs.openSync('/dev/tty', 'r'));
  if (process.stderr.isTTY && process.stdin.isTTY) return process.stdin;
  throw new UsageError(
    'A chat needs a terminal. To pipe a file into one, add `--file -`. In a script, use `holdfast run TASK --thread NAME`.',
  );
}

export class Screen {
  /** Asked at each redraw. */
  status: () => Line[] = () => [];

  private readonly keyboard: Keyboard;
  private readonly write = process.stderr.write.bind(process.stderr);
  private readonly streams = [process.stdout, process.stderr].filter(({ isTTY }) => isTTY);
  /** Readline knows how wide each character is. */
  private readonly ruler = createInterface({
    input: new PassThrough(),
    output: Object.defineProperty(new PassThrough(), 'columns', { get: () => size().columns }),
  });
  private readonly ticker = setInterval(() => this.redraw(), TICK_MS).unref();
  /** Output that has not scrolled by yet. A line stays here until it is whole. */
  private output = '';
  /** The foot as it is on the screen, on either side of the cursor. */
  private drawn = { before: '', after: '' };
  private state: 'open' | 'lent' | 'closed' = 'open';
  private isDue = false;

  constructor(
    private readonly input: ReadStream,
    listener: KeyListener,
  ) {
    this.keyboard = new Keyboard(input, listener, () => this.redraw());
    // The streams themselves are diverted, so that a tool's console.log also lands above the foot.
    for (const stream of this.streams) {
      stream.write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
        this.output += Buffer.from(chunk).toString();
        this.redraw();
        (rest.find((each) => typeof each === 'function') as (() => void) | undefined)?.();
        return true;
      };
    }
    process.once('exit', () => this.close());
    this.takeTerminal(true);
  }

  get columns(): number {
    return size().columns;
  }

  readonly fitsInRow = (text: string): boolean => this.measure(text).rows === 0;

  redraw(): void {
    if (this.isDue) return;
    this.isDue = true;
    setImmediate(() => {
      this.isDue = false;
      if (this.state === 'open') this.draw();
    });
  }

  /** Hands the terminal to another program, such as an editor. Output waits until it is back. */
  async lend<Result>(work: () => Promise<Result>): Promise<Result> {
    this.state = 'lent';
    this.takeTerminal(false);
    try {
      return await work();
    } finally {
      if (this.state === 'lent') {
        this.state = 'open';
        this.takeTerminal(true);
      }
    }
  }

  close(): void {
    if (this.state === 'closed') return;
    this.state = 'closed';
    clearInterval(this.ticker);
    for (const stream of this.streams) Reflect.deleteProperty(stream, 'write');
    this.takeTerminal(false);
    this.write(this.output);
  }

  private takeTerminal(take: boolean): void {
    this.write(take ? MARK_PASTES.on : this.erase() + MARK_PASTES.off);
    if (!this.input.destroyed) this.input.setRawMode(take)[take ? 'resume' : 'pause']();
    this.redraw();
  }

  private draw(): void {
    const wholeLines = this.output.slice(0, this.output.lastIndexOf('\n') + 1);
    this.output = this.output.slice(wholeLines.length);
    const { text, cursor } = this.keyboard.line;
    // The space keeps the cursor on the screen when the text ends at the edge.
    const after = `${inert(text.slice(cursor))} `;
    const before = this.fitted(
      [...this.openLine(), ...this.status().map(painted), PROMPT + inert(text.slice(0, cursor))],
      after,
    );
    if (!wholeLines && before === this.drawn.before && after === this.drawn.after) return;

    const [at, end] = [this.measure(before), this.measure(before + after)];
    this.write(`${this.erase()}${wholeLines}${before}${after}${up(end.rows - at.rows)}\x1b[${at.cols + 1}G`);
    this.drawn = { before, after };
  }

  /** The last rows of a line that is still being written. */
  private openLine(): string[] {
    const { columns, rows } = size();
    const hiddenRows = Math.max(0, Math.ceil(this.output.length / columns) - Math.ceil(rows / 2));
    return this.output ? [this.output.slice(hiddenRows * columns)] : [];
  }

  /** What scrolls off the top could not be erased, so the first lines give way. */
  private fitted(lines: string[], after: string): string {
    const text = lines.join('\n');
    return lines.length > 1 && this.measure(text + after).rows >= size().rows
      ? this.fitted(lines.slice(1), after)
      : text;
  }

  private erase(): string {
    const { rows } = this.measure(this.drawn.before);
    this.drawn = { before: '', after: '' };
    return `${up(rows)}\r\x1b[J`;
  }

  private measure(text: string): { rows: number; cols: number } {
    this.ruler.setPrompt(text);
    return this.ruler.getCursorPos();
  }
}
