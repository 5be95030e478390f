/** Finds the blobs that a history refers to. It goes by the look of a reference, so no payload's shape matters. */
import type { Payload } from '@temporalio/common';
import { refsIn } from '../../blobs/keys';
import { type BlobRef, WORKFLOWS } from '../../protocol';
import { isObject } from '../../text';
import { historyEvents } from '../history/pages';
import { type HistoryEvent, localActivityOf } from '../transport/sdk-internals';
import type { Execution, Server } from '../transport/server';

type Activity = Parameters<Server['decode']>[2];

interface Attributes {
  activityId?: string;
  scheduledEventId?: unknown;
  workflowId?: string;
  workflowExecution?: { workflowId?: string };
}

/** These hold no files, and need not have passed the codecs. */
const UNDECODED = ['header', 'memo', 'upsertedMemo', 'searchAttributes'];
const OWN_TYPES: string[] = Object.values(WORKFLOWS);

export async function* referencesOf(
  server: Server,
  { id, executionId }: Execution,
  workflowType: string,
): AsyncGenerator<BlobRef> {
  const activities = new Map<number, Activity>();
  for await (const event of historyEvents(server, { id, executionId })) {
    // A payload that is in the store leaves a plain reference. A workflow of the user's own can have no other kind.
    for (const { data } of payloadsIn(event, [])) yield* refsIn(Buffer.from(data ?? []).toString('latin1'));
    if (!OWN_TYPES.includes(workflowType)) continue;
    for await (const value of valuesIn(server, id, event, activities)) yield* refsIn(JSON.stringify(value) ?? '');
  }
}

/** Every payload in the history of one of Holdfast's own workflows, decoded. */
export async function* valuesOf(server: Server, execution: Execution): AsyncGenerator<unknown> {
  const activities = new Map<number, Activity>();
  for await (const event of historyEvents(server, execution)) yield* valuesIn(server, execution.id, event, activities);
}

async function* valuesIn(server: Server, id: string, event: HistoryEvent, activities: Map<number, Activity>) {
  const { content, workflowId = id, activity } = contentOf(event, activities);
  for (const payload of payloadsIn(content, UNDECODED))
    yield await server.decode(payload, workflowId, activity).catch(ignoreBrokenJson);
}

/** The part of an event that has passed the codecs, and the context that they were given. */
function contentOf(event: HistoryEvent, activities: Map<number, Activity>) {
  if (event.markerRecordedEventAttributes) {
    const local = localActivityOf(event);
    return { content: local, activity: local && { activityId: local.activityId, isLocal: true } };
  }
  const content = Object.entries<unknown>({ ...event }).find(
    ([name, value]) => name.endsWith('Attributes') && value,
  )?.[1] as Attributes | undefined;
  const { activityId, scheduledEventId, workflowId, workflowExecution } = content ?? {};
  if (activityId) activities.set(Number(event.eventId), { activityId, isLocal: false });
  const activity = activities.get(Number(scheduledEventId ?? event.eventId));
  return { content, activity, workflowId: workflowExecution?.workflowId || workflowId || undefined };
}

function* payloadsIn(value: unknown, skipped: string[]): Generator<Payload, void, void> {
  if (typeof value !== 'object' || !value || ArrayBuffer.isView(value)) return;
  if ('metadata' in value && isObject(value.metadata) && 'encoding' in value.metadata) return yield value as Payload;
  for (const [name, part] of Object.entries(value)) if (!skipped.includes(name)) yield* payloadsIn(part, skipped);
}

/** Anyone can send a signal, and no workflow can have read this one. */
function ignoreBrokenJson(error: Error): undefined {
  if (error.name === 'SyntaxError') return undefined;
  throw error;
}
