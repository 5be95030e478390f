/** Shows a command's output as it comes. The start scrolls by, and after that only the newest lines are kept. */
import { stripVTControlCharacters } from 'node:util';
import { clip } from '../../text';
import { count, line } from '../render/format';
import type { Line } from '../render/terminal';

const FIRST_LINES = 40;
const LAST_LINES = 10;
const MAX_LINE_LENGTH = 500;

/** A progress bar redraws its line after each carriage return. */
function row(text: string, length = MAX_LINE_LENGTH): Line {
  const newest = stripVTControlCharacters(text).replace(/\r+$/, '').split('\r').at(-1)!;
  return { text: clip(`  │ ${newest}`, length), style: 'dim' };
}

export class CommandOutput {
  private first: string[] = [];
  private last: string[] = [];
  private open = '';
  private lines = 0;
  private end = '';

  add(text: string): void {
    this.end = (this.end + text).slice(-MAX_LINE_LENGTH * LAST_LINES);
    const whole = (this.open + text).split('\n');
    const open = whole.pop()!;
    this.open = open.slice(Math.max(0, open.lastIndexOf('\r', open.length - 2))).slice(0, MAX_LINE_LENGTH * 4);
    const room = Math.max(0, FIRST_LINES - this.lines);
    this.lines += whole.length;
    this.first.push(...whole.slice(0, room));
    this.last = [...this.last, ...whole.slice(room).slice(-LAST_LINES)].slice(-LAST_LINES);
  }

  /** What the tool has added below the output in `result`, such as why the sandbox refused something. */
  noticesIn(result: string): Line[] {
    const rows = result.split('\n');
    const bracketed = rows.slice(rows.findLastIndex((text) => !/^\[.*\]$/.test(text)) + 1);
    const notices = bracketed.filter((text) => text !== '[No output.]' && !this.end.includes(text));
    return notices.map((text) => line(`  ${text.slice(1, -1)}`, 'yellow'));
  }

  /** The lines that can scroll by now. Each is given once. */
  take(): Line[] {
    return this.first.splice(0).map((text) => row(text));
  }

  /** What follows them, as it stands. */
  rest(columns?: number): Line[] {
    const skipped = this.lines - FIRST_LINES - this.last.length;
    const notice: Line[] = skipped > 0 ? [{ text: `  ┆ ${count(skipped, 'more line')}`, style: 'dim' }] : [];
    return [...notice, ...[...this.last, ...(this.open ? [this.open] : [])].map((text) => row(text, columns))];
  }
}
