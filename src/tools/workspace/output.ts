import { jsonBytes } from '../../text';
import { sliceBytes } from '../../text';
import { PAGE_BYTES } from './text';

const HEAD_BYTES = PAGE_BYTES / 3;

/** The start and the end of a command's output, in bounded memory. */
export class Output {
  private head = '';
  private tail = '';
  private length = 0;

  add(text: string): void {
    this.head += text.slice(0, HEAD_BYTES - this.head.length);
    this.tail = (this.tail + text).slice(-PAGE_BYTES);
    this.length += text.length;
  }

  toString(): string {
    if (jsonBytes(this.tail) <= PAGE_BYTES) return this.tail;
    const [head, tail] = [sliceBytes(this.head, HEAD_BYTES), sliceBytes(this.tail, PAGE_BYTES - HEAD_BYTES, 'end')];
    const missing = this.length - head.length - tail.length;
    return `${head}\n[${missing} characters left out. To see them, send the output to a file and read or search that.]\n${tail}`;
  }
}
