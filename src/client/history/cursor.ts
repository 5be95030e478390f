import { z } from 'zod';

/** The last event given: number `index` of those that come from history event `eventId`. */
export interface Position {
  executionId: string;
  eventId: number;
  index: number;
  /** The run's latest sub-agent, which history event `eventId` started, and how far its own events have got. */
  child?: { eventId: number; position: Position };
}

const position: z.ZodType<Position> = z.object({
  executionId: z.guid(),
  eventId: z.int(),
  index: z.int(),
  child: z.object({ eventId: z.int(), position: z.lazy(() => position) }).optional(),
});

export const toCursor = (at: Position): string => Buffer.from(JSON.stringify(at)).toString('base64url');

export function fromCursor(cursor: string): Position {
  try {
    return position.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()));
  } catch (cause) {
    throw new TypeError('`after` is not a cursor. Pass the `cursor` of an event.', { cause });
  }
}
