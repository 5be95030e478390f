/** A worker that lacks an agent lists those it has, for the developer. Those names can be other tenants'. */
import type { RunEvent } from '../client';

/** History holds only the sentence, so there is no field to leave out. */
const withoutList = (text: string): string => text.replace(/( on task queue "[^"]*"\.) Registered: .*/, '$1');

export function withoutAgentNames(event: RunEvent): RunEvent {
  if (event.type === 'end' && event.ending.status === 'failed')
    return { ...event, ending: { ...event.ending, message: withoutList(event.ending.message) } };
  // A sub-agent's failure is its caller's result.
  if (event.type === 'tool' && event.status !== 'done') return { ...event, content: withoutList(event.content) };
  return event;
}
