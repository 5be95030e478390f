/** Reads what a rewind drops from the histories of the thread's runs. */
import type { CutQuestion, DroppedEffect, Replaced, Rewind } from '../../protocol';
import { asText, canonical, clip, hash } from '../../text';
import type { ToolEvent } from '../event-types';
import { eventsOf } from '../history/events';
import { sideEffectsOf } from '../history/side-effects';
import { summaryOf } from '../listing';
import { inParallel } from '../parallel';
import type { Server } from '../transport/server';
import { joinedNewestFirst } from './recent';
import { runsAmong } from './runs';

export type Dropped = CutQuestion & Pick<Rewind, 'question' | 'firstId' | 'effects'>;

/** Besides the latest effect of each tool. A repeat of an older one then waits for a person. */
const MAX_EFFECTS = 100;
const RESULT_LENGTH = 1_000;
const BRIEF_LENGTH = 120;

const idOf = ({ run, message }: Replaced): string => message ?? run;
const nameOf = ({ runId, callId }: { runId: string; callId: string }): string => `${runId} ${callId}`;

/** `by` is the run that replaces the message, and has the turn. Undefined if the thread has no such message. */
export async function droppedBy(
  server: Server,
  thread: string,
  by: string,
  replaced: Replaced,
): Promise<Dropped | undefined> {
  const found = await runsBackTo(server, thread, by, replaced);
  const message = found && (await messageOf(server, replaced));
  if (!message) return undefined;
  const effects = (await inParallel(found.runs, (id) => effectsOf(server, id))).flat();
  const latestOfTool = new Map(effects.map((effect) => [effect.tool, effect]));
  return {
    replaced: { id: idOf(replaced), text: message.text },
    question: message.question,
    ids: found.ids,
    firstId: found.ids[0]!,
    effects: effects.filter((each, at) => at >= effects.length - MAX_EFFECTS || latestOfTool.get(each.tool) === each),
  };
}

/**
 * The runs from the replaced message on, and the ids of the messages that go with them, both oldest first. If one of
 * those runs has itself replaced an older message, it goes back to that, since those turns' side effects stand too.
 */
async function runsBackTo(server: Server, thread: string, by: string, replaced: Replaced) {
  const found = { runs: [] as string[], ids: [] as string[] };
  let wanted = [replaced];
  let isEarlier = false;
  for await (const id of joinedNewestFirst(server, thread)) {
    const [run] = isEarlier ? await runsAmong(server, thread, [id], 'all') : [];
    isEarlier ||= id === by;
    if (!run) continue;
    const reached = wanted.filter((each) => each.run === id).map(idOf);
    wanted = wanted.filter((each) => each.run !== id);
    const isWhole = wanted.length > 0 || reached.includes(id);
    found.runs.unshift(id);
    found.ids.unshift(...(isWhole ? [id] : []), ...reached);

    const { replaces } = await summaryOf(server, run.info);
    if (isWhole && replaces && (await runsAmong(server, thread, [replaces.run], 'all')).length > 0)
      wanted.push(replaces);
    if (wanted.length === 0) return found;
  }
  return undefined;
}

async function messageOf(server: Server, replaced: Replaced) {
  const id = idOf(replaced);
  let question: string | undefined;
  for await (const event of eventsOf(server, replaced.run, { follow: false })) {
    if (event.type === 'start' && event.runId === id) return { text: event.input };
    if (event.type === 'message' && event.id === id) return { text: event.text, question };
    if (event.type === 'wait' && event.wait.type === 'question') question = event.wait.question;
  }
  return undefined;
}

async function effectsOf(server: Server, id: string): Promise<DroppedEffect[]> {
  const done: ToolEvent[] = [];
  const toolsUndone = new Set<string>();
  for await (const event of eventsOf(server, id, { follow: false })) {
    if (event.type !== 'tool') continue;
    if (event.undo) toolsUndone.add(event.tool);
    else if (event.status === 'done') done.push(event);
  }
  const results = new Map(done.map((event) => [nameOf(event), clip(event.content, RESULT_LENGTH)]));
  const own = await sideEffectsOf(server, id);
  // These calls did not run, but only their results say that an earlier unknown outcome did happen.
  // An undo of the tool may have reversed that action since, so a person then has to look.
  const confirmed = done
    .filter(({ via, attempts }) => (via === 'person' || via === 'reconcile') && attempts === 0)
    .map((call) => (toolsUndone.has(call.tool) ? { ...call, status: 'unknown' } : call));
  return [...confirmed, ...own].map((call) => ({
    runId: call.runId,
    tool: call.tool,
    brief: clip(asText(call.args), BRIEF_LENGTH),
    status: call.status === 'done' ? 'done' : 'unknown',
    digest: hash(canonical(call.args)),
    result: results.get(nameOf(call)),
  }));
}
