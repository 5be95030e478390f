/** The only writer to the terminal. It escapes control characters in all that it writes, so no caller has to. */
import { styleText } from 'node:util';
import { inert } from '../../text';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan' | 'alarm';
export interface Line {
  text: string;
  style?: Style;
}

export { inert };

let midLine = false;

function paint(stream: NodeJS.WriteStream, { text, style }: Line): string {
  const formats = style === 'alarm' ? (['bold', 'inverse', 'red'] as const) : style ? [style] : [];
  // Given a list of formats, Node 20 colours the text whatever the stream is.
  return formats.reduce((styled, format) => styleText(format, styled, { stream }), inert(text));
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
/** Its cells are escaped already, and its byte order mark has to stay. */
export const printCsv = (csv: string): void => void process.stdout.write(csv);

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
