import { createHash } from 'node:crypto';
import type { ToolCall } from '../protocol';

/** What a tool is given as its `idempotencyKey`. Readers of history work it out in the same way. */
export const idempotencyKeyOf = ({ tool, action }: Pick<ToolCall, 'tool' | 'action'>): string =>
  createHash('sha256').update(`${tool} ${action}`).digest('hex').slice(0, 32);
