import { jsonBytes } from '../../text';
import { MAX_BYTES } from '../../protocol';

/** How much text a result holds, as JSON. The rest is room for a notice, which a later cut would lose. */
export const PAGE_BYTES = MAX_BYTES.result * 0.75;

/** As many of the first lines as fit in a result. */
export function firstLines(lines: string[]): string[] {
  let room = PAGE_BYTES;
  return lines.filter((line) => (room -= jsonBytes(line)) >= 0);
}

export const withNotice = (text: string, notice: string): string => `${text.replace(/\n?$/, '\n')}\n[${notice}]`;

export const binaryNotice = (name: string, size: number): string => `"${name}" is a binary file of ${size} bytes.`;
