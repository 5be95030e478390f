/** Turns keys into lines. Node's readline edits the line and keeps its history, and `Screen` draws it. */
import { createInterface, emitKeypressEvents, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import type { ReadStream } from 'node:tty';
import { count } from '../render/format';

export interface TypedLine {
  /** With what was pasted in full. */
  text: string;
  /** When its first key was pressed, by `performance.now()`. */
  begunAt: number;
}

export interface KeyListener {
  line(line: TypedLine): void;
  /** Ctrl-C on an empty line. */
  interrupt(): void;
  /** Ctrl-D on an empty line, or the terminal is gone. */
  end(): void;
}

/** Longer text, and text that is more than one plain line, is shown as a label. */
const PLAIN_PASTE = /^\P{C}{0,300}$/u;
const PASTE_LABEL = /\[paste \d+: [^\]]+\]/g;

const isEnter = ({ name }: Key) => name === 'return' || name === 'enter';

export class Keyboard {
  private readonly editor = createInterface({ input: new PassThrough(), terminal: true, historySize: 200 });
  private readonly pastes = new Map<string, string>();
  /** The keys that have arrived together. */
  private burst: Key[] = [];
  /** Set between the marks that a terminal puts around a paste. */
  private pasting?: string;
  private begunAt = 0;

  constructor(
    input: ReadStream,
    private readonly listener: KeyListener,
    private readonly changed: () => void,
  ) {
    emitKeypressEvents(input);
    input.on('keypress', (_, key: Key) => this.burst.push(key) === 1 && queueMicrotask(() => this.takeBurst()));
    input.on('end', () => listener.end()).on('error', () => listener.end());
    this.editor.on('line', (line) => {
      const text = line.replace(PASTE_LABEL, (label) => this.pastes.get(label) ?? label).trim();
      if (text) listener.line({ text, begunAt: this.begunAt });
    });
  }

  get line(): { text: string; cursor: number } {
    return { text: this.editor.line, cursor: this.editor.cursor };
  }

  private takeBurst(): void {
    const keys = this.burst.splice(0);
    const isMarked = this.pasting !== undefined || keys.some(({ name }) => name === 'paste-start');
    const body = isEnter(keys.at(-1)!) ? keys.slice(0, -1) : keys;
    // Nobody types this fast. Taken one by one, a line of it could answer an approval.
    const isUnmarkedPaste = !isMarked && body.slice(0, -1).some(isEnter);
    if (isUnmarkedPaste) this.paste(body.map(({ sequence }) => sequence).join(''));
    for (const key of isUnmarkedPaste ? keys.slice(body.length) : keys) this.take(key);
    this.changed();
  }

  private take(key: Key): void {
    const { name, ctrl, sequence = '' } = key;
    const isEmpty = this.editor.line === '';
    if (name === 'paste-start') this.pasting = '';
    else if (name === 'paste-end') {
      this.paste(this.pasting ?? '');
      this.pasting = undefined;
    } else if (this.pasting !== undefined) this.pasting += sequence;
    else if (ctrl && name === 'c') return isEmpty ? this.listener.interrupt() : this.clear();
    else if (ctrl && name === 'd' && isEmpty) this.listener.end();
    // To suspend this process would stop its worker, and leave a running command's outcome unknown.
    else if (!(ctrl && name === 'z')) this.edit(sequence.startsWith('\x1b') ? '' : sequence, key);
  }

  private paste(raw: string): void {
    const text = raw.replace(/\r\n?/g, '\n');
    if (PLAIN_PASTE.test(text)) return this.edit(text);
    const lines = text.trimEnd().split('\n').length;
    const label = `[paste ${this.pastes.size + 1}: ${lines > 1 ? count(lines, 'line') : count(text.length, 'character')}]`;
    this.pastes.set(label, text);
    this.edit(label);
  }

  private edit(text: string, key: Key = {}): void {
    if (this.editor.line === '') this.begunAt = performance.now();
    this.editor.write(text, key);
  }

  private clear(): void {
    for (const name of ['e', 'u']) this.editor.write('', { ctrl: true, name });
  }
}
