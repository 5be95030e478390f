/** Breaks the model's words into rows at spaces, as they stream. Code is left whole, so that it can be copied. */
import type { TextWriter } from '../render/live-text';
import { sayPart } from '../render/terminal';

/** Text with no spaces, such as Chinese, is not held back for longer than this. */
const MAX_WORD_LENGTH = 30;

export class Prose implements TextWriter {
  /** The last word so far, with the spaces before it. More of it may come. */
  private held = '';
  private line = '';
  private row = '';
  private inFence = false;

  constructor(private readonly fitsInRow: (text: string) => boolean) {}

  write(text: string): void {
    const words = (this.held + text).match(/\r?\n|[^\S\r\n]*[^\s]+|[^\S\r\n]+|\r/g) ?? [];
    const last = words.at(-1) ?? '';
    this.held = last.endsWith('\n') || last.length > MAX_WORD_LENGTH ? '' : (words.pop() ?? '');
    sayPart(words.map((word) => this.place(word)).join(''));
  }

  end(): void {
    sayPart(this.place(this.held));
    this.held = this.line = this.row = '';
    this.inFence = false;
  }

  say(text: string): void {
    this.write(`${text.trimEnd()}\n`);
    this.end();
  }

  private place(word: string): string {
    if (word.endsWith('\n')) {
      if (/^\s*(```|~~~)/.test(this.line)) this.inFence = !this.inFence;
      this.line = this.row = '';
      return word;
    }
    const isCode = this.inFence || /^( {4}|\t|\s*\|)/.test(this.line) || this.line.split('`').length % 2 === 0;
    const breaks = !isCode && this.row !== '' && /^ +\S/.test(word) && !this.fitsInRow(this.row + word);
    this.line += word;
    this.row = breaks ? word.trimStart() : this.row + word;
    return breaks ? `\n${this.row}` : word;
  }
}
