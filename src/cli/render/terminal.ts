/** The only writer to the terminal. It escapes control characters in all that it writes, so no caller has to. */
import { styleText } from 'node:util';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan' | 'alarm';
export interface Line {
  text: string;
  style?: Style;
}

/** Control, bidi and zero-width characters. Joiners stay where emoji and scripts such as Persian need them. */
const UNSEEN = /(?![\n\t]|\r\n|(?<=\P{ASCII})[\u200c\u200d])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

const escape = (text: string) =>
  text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Escapes as JSON does, so that JSON which has passed through here still parses to the same value. */
export const inert = (text: string): string => text.replace(UNSEEN, escape);

let midLine = false;

function paint(stream: NodeJS.WriteStream, { text, style }: Line): string {
  const format = style === 'alarm' ? (['bold', 'inverse', 'red'] as const).slice() : style;
  return format ? styleText(format, inert(text), { stream }) : inert(text);
}

/** A line as `say` would write it. */
export const painted = (line: Line): string => paint(process.stderr, line);

function write(stream: NodeJS.WriteStream, line: Line): void {
  if (midLine) process.stderr.write('\n');
  midLine = false;
  stream.write(`${paint(stream, line)}\n`);
}

/** A result, on standard output. */
export const print = (text: string, style?: Style): void => write(process.stdout, { text, style });
export const printLines = (lines: Line[]): void => lines.forEach((line) => write(process.stdout, line));
export const printJson = (value: unknown): void => print(JSON.stringify(value, null, 2));

/** Progress, on standard error. */
export const say = (text: string, style?: Style): void => write(process.stderr, { text, style });
export const sayLines = (lines: Line[]): void => lines.forEach((line) => write(process.stderr, line));

/** Progress that the next piece continues on the same line. */
export function sayPart(text: string): void {
  process.stderr.write(inert(text));
  if (text) midLine = !text.endsWith('\n');
}

/** Call this after the user has pressed Enter, which ended the open line. */
export const lineEnded = (): void => void (midLine = false);

/** Resolves once the readers of both streams have everything. */
export async function flush(): Promise<void> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
}
