/** The shapes of answers about pauses and side effects. */
import { z } from 'zod';
import type { CallInFlight, ListedSideEffect, Pause } from '../client';
import { json, labels, page } from './schemas';

const text = z.string();
const time = z.iso.datetime();
const ofCall = { runId: text, callId: text, tool: text, agent: text, labels: labels.optional() };

const pause = z.object({
  id: text,
  tool: text.optional(),
  agent: text.optional(),
  labels: labels.optional(),
  reason: text.optional(),
  by: text.optional(),
  at: time,
}) satisfies z.ZodType<Pause>;

export const listedPause = pause.extend({
  held: z.int().describe("The calls that it holds in the user's runs, as of a few seconds ago."),
  canUnpause: z.boolean(),
});

export const paused = z.object({
  pause: pause.describe('The earlier one, if this scope was paused already.'),
  inFlight: z.array(z.object(ofCall) satisfies z.ZodType<CallInFlight>),
  inFlightIsComplete: z.boolean(),
});

export const unpaused = z.object({ remaining: z.array(listedPause) });

export const effect = z.object({
  id: text.describe('For `/effects/undo`.'),
  time,
  rootRunId: text,
  ...ofCall,
  args: json,
  status: z.enum(['done', 'unknown', 'undone']),
  result: text.optional(),
  cause: text.optional(),
  idempotencyKey: text,
  amount: z.number().optional(),
  canUndo: z.boolean().describe('It can be undone, and by this user.'),
  approvedBy: z.array(text).optional(),
  editedBy: text.optional(),
  settledBy: text.optional(),
  undoneBy: text.optional(),
}) satisfies z.ZodType<ListedSideEffect>;

export const effects = page(effect).extend({
  keptSince: time.optional().describe('Retention may have removed what happened before this time.'),
  isIncomplete: z.boolean().describe('Some runs could not be read, and are left out.'),
});

export const effectsUndone = z.object({
  undone: z.array(effect),
  standing: z.array(effect.extend({ isReliedOn: z.boolean().describe('Another run was told that it is done.') })),
  unknown: z.array(effect),
});
