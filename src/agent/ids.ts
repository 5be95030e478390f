/** Names that become ids in Temporal. One that is too long would block a run or a worker, so it is refused at once. */
import { z } from 'zod';
import { MAX_ID_BYTES } from '../protocol';
import { textBytes } from '../text';

export const idWithin = (maxBytes: number) =>
  z
    .string()
    .min(1)
    .superRefine((id, issues) => {
      const bytes = textBytes(id);
      if (bytes > maxBytes) issues.addIssue(`${bytes} bytes of UTF-8 is over the limit of ${maxBytes} bytes`);
    });

export const taskQueueName = idWithin(MAX_ID_BYTES.taskQueue).regex(
  /^(?!\/_sys\/)/,
  'expected no "/_sys/" at the start',
);
