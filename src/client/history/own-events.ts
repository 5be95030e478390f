/** A run's own events so far, for those who sum up many runs. The usual run takes one request, where `events()` takes three. */
import type { Server } from '../transport/server';
import type { EventBody } from './entries';
import { EventReader } from './event-reader';
import { eventsOf } from './events';
import { readHistory } from './read';

/** `id` must be known to be a run, as one from a listing is. The events of its sub-agents are left out. */
export async function* ownEventsOf(server: Server, id: string): AsyncGenerator<EventBody, void> {
  const reader = new EventReader(id);
  for await (const entry of readHistory(server, { id }, {})) {
    const hasEarlierExecutions = entry.type === 'started' && entry.previous;
    if (!hasEarlierExecutions) yield* reader.read(entry);
    else return yield* ofAllExecutions(server, id);
  }
}

async function* ofAllExecutions(server: Server, id: string): AsyncGenerator<EventBody, void> {
  for await (const event of eventsOf(server, id, { follow: false })) if (event.runId === id) yield event;
}
