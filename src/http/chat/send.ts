/** What a chat does with the page's newest message: it is new, has come before, is edited, or wants a new reply. */
import { type AgentRun, type FileRef, RunExistsError, RunNotFoundError, type StartOptions } from '../../client';
import { HttpError, ignoreMissing } from '../errors';
import type { Chat } from './chat';
import type { NewestMessage } from './message';
import { CHAT_ID } from './turns';

export interface Sent extends NewestMessage {
  /** `edit`: the page has said that it replaces a message. A transport may leave that out. */
  intent: 'send' | 'edit' | 'regenerate';
  /** The request's idempotency key. */
  key?: string;
}

/** A turn, and the run that has it. */
interface Placed {
  id: string;
  run: AgentRun;
}

interface Turn extends Placed {
  text: string;
  files: FileRef[];
  isLast: boolean;
}

/** All versions of a message have turn ids that start alike. After a reload, the page knows a message by one of those. */
const FIRST_ID = new RegExp(`^${CHAT_ID}[0-9a-f]{32}`);
const RUNS_AT_A_TIME = 20;

/** Gives the turn whose reply the page is to show. */
export async function takeMessage(chat: Chat, sent: Sent): Promise<Placed> {
  const reloaded = FIRST_ID.exec(sent.id)?.[0] ?? (await idFromRelease2(chat, sent));
  const firstId = reloaded ?? CHAT_ID + chat.access.digest(chat.thread, sent.id);
  if (!reloaded) {
    // This changes nothing if the message has come before, and reads no history if it has not.
    const run = await start(chat, sent, { id: firstId, whenBusy: 'steer' });
    if (run && (run.id === firstId || !(await hasTurn(chat, run, firstId)))) return { id: firstId, run };
  }
  const turn = await findTurn(chat, firstId);
  // An id that the page gave may be that of anybody's run, so only this chat is searched for it.
  if (!turn && FIRST_ID.test(sent.id)) throw noSuchMessage();
  if (!turn) return { id: firstId, run: await unlessEnded(chat.client.get(firstId)) };

  const isSame = await saysTheSame(chat, turn, sent);
  if (isSame && (sent.intent === 'send' || (sent.intent === 'edit' && turn.isLast))) return turn;
  if (isSame && turn.isLast && (await turn.run.describe()).state === 'failed') {
    await turn.run.retry({ id: sent.key });
    return turn;
  }
  // Two copies of one request get the same id.
  const files = sent.files.map(({ data }) => data.toString('base64'));
  const id = `${firstId}-${chat.access.digest(sent.key ?? [turn.id, sent.text, files])}`;
  const replaces = { run: turn.run.id, ...(turn.id !== turn.run.id && { message: turn.id }) };
  return { id, run: (await start(chat, sent, { id, replaces })) ?? chat.client.get(id) };
}

/** Release 0.2.0 made a turn's id from the message's text too. A message that began such a run must not act again. */
async function idFromRelease2({ client, access, thread }: Chat, sent: Sent): Promise<string | undefined> {
  const id = CHAT_ID + access.digest(thread, sent.key ?? sent.id, sent.text);
  return (await client.get(id).describe().catch(ignoreMissing))?.id;
}

/** Undefined if a run has had the id. */
function start({ client, access, agent, thread }: Chat, { text, files }: Sent, options: StartOptions) {
  return client.start(agent, text, { ...access.runOptions, files, thread, ...options }).catch((error: unknown) => {
    if (error instanceof RunExistsError) return undefined;
    throw error;
  });
}

/** A run that no worker has taken up does not show the message that it has just been sent. */
async function hasTurn(chat: Chat, run: AgentRun, id: string): Promise<boolean> {
  return (await turnsOf(chat, run).catch(refuseIfGone)).some((turn) => turn.id === id);
}

/** The version of the message that the chat has now. */
async function findTurn(chat: Chat, firstId: string): Promise<Turn | undefined> {
  let before: string | undefined;
  // Most searches end at the newest run, so the others are listed only after it.
  for (let limit = 1; ; limit = RUNS_AT_A_TIME) {
    const runs = await chat.runs({ limit, before });
    for (const { id } of runs.reverse()) {
      const turns = await turnsOf(chat, chat.client.get(id));
      const found = turns.find((turn) => turn.id.startsWith(firstId));
      if (found) return { ...found, isLast: before === undefined && found === turns.at(-1) };
      before = id;
    }
    if (runs.length < limit) return undefined;
  }
}

async function turnsOf(chat: Chat, run: AgentRun): Promise<Omit<Turn, 'isLast'>[]> {
  const turns = new Map<string, Omit<Turn, 'isLast'>>();
  for await (const update of chat.updates(run, { follow: false })) {
    if (update.type === 'turn') turns.set(update.id, { id: update.id, run, text: update.text, files: [] });
    if (update.type === 'uploads') turns.get(update.id)!.files.push(...update.files);
  }
  return [...turns.values()];
}

async function saysTheSame({ client }: Chat, turn: Turn, { text, files }: Sent): Promise<boolean> {
  if (turn.text !== text || turn.files.length !== files.length) return false;
  for (const [index, file] of turn.files.entries()) {
    if (!files[index]!.data.equals(await client.readFile(file))) return false;
  }
  return true;
}

/** A copy of the request may have started the run a moment ago, and the chat does not list it yet. */
async function unlessEnded(run: AgentRun): Promise<AgentRun> {
  if ((await run.describe().catch(refuseIfGone)).endedAt) throw noSuchMessage();
  return run;
}

function refuseIfGone(error: unknown): never {
  throw error instanceof RunNotFoundError ? noSuchMessage() : error;
}

const noSuchMessage = () => new HttpError('not_found', 'This chat no longer has this message. Send a new one.');
