/** Finds in a run's history what it did to the world. Unlike the run's ledger, history forgets nothing. */
import { type Json, type KeptFile, UNDO_NOT_BEGUN, type UndoEntry, type UndoReport } from '../../protocol';
import { asText, clip } from '../../text';
import { settlementOf } from '../outcomes/settle';
import type { Execution, Server } from '../transport/server';
import { type Action, outcomeIdOfCall } from './action-reader';
import { type Actor, type Happening, walkRun } from './walk';

/** A call that changed the world or may have, and that its tool's `undo` has not reversed. */
export interface RunSideEffect extends Omit<UndoEntry, 'cause' | 'reliedOnBy'> {
  args: Json;
  /** `unknown`: the call or its undo has an unknown outcome that nobody has settled. */
  status: 'done' | 'unknown';
  /** Of a file tool. Only the workspace knows whether it has been restored since. */
  file?: KeptFile;
}

/** A side effect, whether or not it stands. */
export interface Recorded {
  actor: Actor;
  /** ISO 8601: when the call ended. */
  at: string;
  action: Action;
  status: RunSideEffect['status'] | 'undone';
  /** Its latest undo. */
  undo?: Action;
  /** The execution that made that undo, until it reports it as unknown. No other can know of a late refusal. */
  undoer?: Actor;
  /** Who asked for the undo. */
  undoAskedBy?: string;
  /** The run has restored the file that the call changed. */
  isRestored?: boolean;
  settled?: { by?: string; result?: Json };
}

/** Those that stand or may, oldest first and with those of sub-agents. */
export async function sideEffectsOf(server: Server, id: string): Promise<RunSideEffect[]> {
  const { effects } = await recordedIn(server, await server.describe({ id }));
  return (await withSettlements(server, effects)).flatMap(({ actor: { runId }, action: { call, file }, status }) => {
    const { callId, tool, args } = call;
    return status === 'undone'
      ? []
      : { runId, callId, tool, args, brief: briefOf(args), status, ...(file && { file }) };
  });
}

/** False once retention has removed an execution of the run or of a sub-agent. The run's ledger may then know more. */
export const isHistoryWhole = async (server: Server, id: string): Promise<boolean> =>
  (await recordedIn(server, await server.describe({ id }))).isWhole;

/** The ids under which the calls and undos with an unknown outcome are filed. */
export async function outcomeIdsOf(server: Server, id: string): Promise<string[]> {
  const { effects, outcomeIds } = await recordedIn(server, await server.describe({ id }));
  const unknown = effects.filter(({ status }) => status === 'unknown');
  const latest = unknown.map(({ undo, action, actor }) => outcomeIdOfCall((undo ?? action).call, actor.runId));
  return [...new Set([...outcomeIds, ...latest])];
}

/** An unknown outcome that has been settled counts as its settlement says. A call that did not happen is left out. */
export async function withSettlements(server: Server, effects: Recorded[]): Promise<Recorded[]> {
  const kept: Recorded[] = [];
  for (const effect of effects) {
    const { actor, action, undo, status } = effect;
    const settlementOn = ({ call }: Action) => settlementOf(server, outcomeIdOfCall(call, actor.runId));
    const ofCall = action.status === 'unknown' ? await settlementOn(action) : undefined;
    const ofUndo = undo && status === 'unknown' ? await settlementOn(undo) : undefined;
    const latest = undo ? ofUndo : ofCall;
    if (!undo && ofCall?.type === 'not_happened') continue;
    const settled = { by: (ofUndo ?? ofCall)?.by, result: ofCall?.type === 'happened' ? ofCall.result : undefined };
    // A settlement of an undo also speaks of the original call: `happened` means that the call stands.
    const settledAs = latest && (latest.type === 'happened' ? 'done' : 'undone');
    kept.push({ ...effect, settled, status: settledAs ?? status });
  }
  return kept;
}

/** A run attempts an undo once, unless it is certain that the attempt never began. */
export const isUndoUsedUp = ({ undo }: Recorded): boolean =>
  undo?.status === 'failed' && !UNDO_NOT_BEGUN.includes(undo.kind!);

/** The side effects of the run that ends with `last`, before any settlement. */
export async function recordedIn(server: Server, last: Execution) {
  const effects: Recorded[] = [];
  const outcomeIds: string[] = [];
  /** By execution: who asked for the undo that is under way, and who for a cancel. */
  const askers = new Map<Actor, string | undefined>();
  const cancellers = new Map<Actor, string>();
  const askerOf = (actor: Actor) => (askers.has(actor) ? askers : cancellers).get(actor);

  function hear({ actor, at, events, actions }: Happening): void {
    for (const action of actions) {
      const { call, status } = action;
      if (call.undo) recordUndo(effects, action, actor, askerOf(actor));
      else if (status !== 'failed' && !isKnown(effects, actor, action)) effects.push({ actor, at, action, status });
      if (status === 'unknown') outcomeIds.push(outcomeIdOfCall(call, call.undo?.runId ?? actor.runId));
    }
    for (const event of events) {
      if (event.type === 'undo_requested') askers.set(actor, event.by);
      if (event.type === 'cancel_requested') cancellers.set(actor, event.by);
      if (event.type === 'undo_finished') {
        recordReport(effects, event.report, actor, askerOf(actor));
        askers.delete(actor);
      }
      if (event.type === 'end' && event.ending.undo) recordReport(effects, event.ending.undo, actor, askerOf(actor));
    }
  }

  return { effects, outcomeIds, ...(await walkRun(server, last, hear)) };
}

const briefOf = (args: Json): string => clip(asText(args), 120);

const callsNamed =
  (runId: string, callId: string) =>
  ({ actor, action }: Recorded): boolean =>
    actor.runId === runId && action.call.callId === callId;

/** A call that was in flight at the point of a reset ends in both executions. The old one saw what became of it. */
const isKnown = (effects: Recorded[], { runId }: Actor, { call, since }: Action): boolean =>
  effects.some((each) => each.action.since === since && callsNamed(runId, call.callId)(each));

const AFTER_UNDO = { done: 'undone', failed: 'done', unknown: 'unknown' } as const;

function recordUndo(effects: Recorded[], undo: Action, undoer: Actor, undoAskedBy?: string): void {
  const { callId, tool, args } = undo.call;
  const { runId } = undo.call.undo!;
  // An undo of release 0.2.0 does not say which sub-agent made the call.
  const looksAlike = ({ action: { call } }: Recorded) =>
    call.callId === callId && call.tool === tool && briefOf(call.args) === briefOf(args);
  const isItsCall = runId ? callsNamed(runId, callId) : looksAlike;
  const effect = effects.findLast((each) => each.status !== 'undone' && isItsCall(each));
  if (effect) Object.assign(effect, { status: AFTER_UNDO[undo.status], undo, undoer, undoAskedBy });
}

/** The run's report knows more than its activities show, such as an undo that got no answer, or a late one. */
function recordReport(
  effects: Recorded[],
  { undone, notUndone, unknown }: UndoReport,
  actor: Actor,
  undoAskedBy?: string,
): void {
  for (const { runId, callId } of unknown) {
    const effect = effects.findLast(callsNamed(runId, callId));
    if (effect && effect.status !== 'undone') Object.assign(effect, { status: 'unknown', undoer: undefined });
  }
  for (const { runId, callId, cause } of notUndone) {
    const effect = effects.findLast(callsNamed(runId, callId));
    if (effect?.undo?.status !== 'unknown' || effect.undoer !== actor) continue;
    effect.status = 'done';
    effect.undo = { ...effect.undo, status: 'failed', kind: 'failed', content: cause ?? effect.undo.content };
  }
  for (const { runId, callId } of undone) {
    const effect = effects.findLast(callsNamed(runId, callId));
    if (effect?.undo) effect.status = 'undone';
    else if (effect?.action.file && !effect.isRestored) Object.assign(effect, { isRestored: true, undoAskedBy });
  }
}
