import { z } from 'zod';
import { options } from '../agent/definition';

/** Decides which task a worker gets next while tasks queue. Sub-agents, activities and retries inherit it. */
export interface RunPriority {
  /** 1 goes first. Temporal has 5 levels by default, and a run with none has level 3. */
  priorityKey?: number;
  /** Within a level, keys take turns. Up to 64 bytes, such as a tenant's id. Encryption does not hide it. */
  fairnessKey?: string;
  /** The key's share of the turns, from 0.001 to 1,000. Default 1. */
  fairnessWeight?: number;
}

export const priority = options({
  priorityKey: z.int32().positive().optional(),
  fairnessKey: z
    .string()
    .min(1)
    .refine((key) => Buffer.byteLength(key) <= 64, 'expected at most 64 bytes')
    .optional(),
  fairnessWeight: z.number().min(0.001).max(1_000).optional(),
});
