/** Finds in a run's history what it did to the world. Unlike the run's ledger, history forgets nothing. */
import type { Json, KeptFile, UndoEntry, UndoReport } from '../../protocol';
import { asText, clip } from '../../text';
import { settlementOf } from '../outcomes/settle';
import { type Execution, ignoreNotFound, type Server } from '../transport/server';
import { type Action, ActionReader, outcomeIdOfCall } from './action-reader';
import { chainOf, successor } from './executions';
import { readHistory, readStart } from './read';

/** A call that changed the world or may have, and that its tool's `undo` has not reversed. */
export interface RunSideEffect extends Omit<UndoEntry, 'cause' | 'reliedOnBy'> {
  args: Json;
  /** `unknown`: the call or its undo has an unknown outcome that nobody has settled. */
  status: 'done' | 'unknown';
  /** Of a file tool. Only the workspace knows whether it has been restored since. */
  file?: KeptFile;
}

/** A side effect, whether or not it stands. */
interface Recorded extends Omit<RunSideEffect, 'status'> {
  status: RunSideEffect['status'] | 'undone';
  /** The call's latest undo if it has one, and otherwise the call. */
  latest: Action;
}

const NO_WAIT = { wait: false };

/** Those that stand or may, oldest first and with those of sub-agents. */
export async function sideEffectsOf(server: Server, id: string): Promise<RunSideEffect[]> {
  const all = await allSideEffectsOf(server, id);
  return all.flatMap(({ latest, status, ...effect }) => (status === 'undone' ? [] : { ...effect, status }));
}

/** False once retention has removed an execution of the run or of a sub-agent. The run's ledger may then know more. */
export const isHistoryWhole = async (server: Server, id: string): Promise<boolean> =>
  (await recordedIn(server, id)).isWhole;

/** The ids under which the calls and undos with an unknown outcome are filed. */
export async function outcomeIdsOf(server: Server, id: string): Promise<string[]> {
  const { effects, outcomeIds } = await recordedIn(server, id);
  const unknown = effects.filter(({ status }) => status === 'unknown');
  return [...new Set([...outcomeIds, ...unknown.map(({ latest, runId }) => outcomeIdOfCall(latest.call, runId))])];
}

/** With the undone ones. An unknown outcome that has been settled counts as its settlement says. */
async function allSideEffectsOf(server: Server, id: string): Promise<Recorded[]> {
  const effects: Recorded[] = [];
  for (const effect of (await recordedIn(server, id)).effects) {
    const { status, latest, runId } = effect;
    const settlement = status === 'unknown' && (await settlementOf(server, outcomeIdOfCall(latest.call, runId)));
    // A settlement of an undo also speaks of the original call: `happened` means that the call stands.
    if (!settlement) effects.push(effect);
    else if (settlement.type === 'happened') effects.push({ ...effect, status: 'done' });
    else if (latest.call.undo) effects.push({ ...effect, status: 'undone' });
  }
  return effects;
}

/** Reads each execution of the run and of its sub-agents, also one that a reset has replaced. */
async function recordedIn(server: Server, id: string) {
  const { oldest, retries } = await chainOf(server, await server.describe({ id }), NO_WAIT);
  let isWhole = !(await readStart(server, { id, executionId: oldest }, NO_WAIT)).previous;
  const effects: Recorded[] = [];
  const outcomeIds: string[] = [];

  async function read(execution: Required<Execution>, afterReset = false): Promise<void> {
    const { id: runId, executionId } = execution;
    const reader = new ActionReader(runId);
    // A reset copies the start of the old execution, which has been read.
    let isCopy = false;
    for await (const entry of readHistory(server, execution, NO_WAIT)) {
      if (entry.type === 'started') isCopy = afterReset && entry.wasReset;
      if (entry.type === 'reset' && entry.executionId === executionId) isCopy = false;
      const { events, actions } = reader.read(entry);
      if (!isCopy) {
        for (const action of actions) record(effects, runId, action);
        for (const { call, status } of actions)
          if (status === 'unknown') outcomeIds.push(outcomeIdOfCall(call, call.undo?.runId ?? runId));
        for (const event of events) if (event.type === 'end') recordUnknownUndos(effects, event.ending.undo);
        if (entry.type === 'child')
          await read(entry).catch((error: unknown) => {
            ignoreNotFound(error);
            isWhole = false;
          });
      }
      const next = await successor(server, execution, entry, NO_WAIT);
      if (next) return read({ id: runId, executionId: next }, entry.type !== 'continued');
    }
    const retry = retries.get(executionId);
    if (retry) await read({ id: runId, executionId: retry });
  }

  await read({ id, executionId: oldest });
  return { effects, outcomeIds, isWhole };
}

const AFTER_UNDO = { done: 'undone', failed: 'done', unknown: 'unknown' } as const;

function record(effects: Recorded[], runId: string, action: Action): void {
  const { call, status, file } = action;
  const { callId, tool, args, undo } = call;
  const brief = clip(asText(args), 120);
  if (undo) {
    // An undo of release 0.2.0 does not say which sub-agent made the call.
    const isItsCall = (each: Recorded) =>
      undo.runId ? each.runId === undo.runId : each.tool === tool && each.brief === brief;
    const effect = effects.findLast((each) => each.status !== 'undone' && each.callId === callId && isItsCall(each));
    if (effect) Object.assign(effect, { status: AFTER_UNDO[status], latest: action });
  } else if (status !== 'failed') {
    effects.push({ runId, callId, tool, args, brief, status, ...(file && { file }), latest: action });
  }
}

/** The run's report knows more than its activities show, such as an undo that got no answer. */
function recordUnknownUndos(effects: Recorded[], report?: UndoReport): void {
  for (const { runId, callId } of report?.unknown ?? []) {
    const effect = effects.findLast(
      (each) => each.status !== 'undone' && each.runId === runId && each.callId === callId,
    );
    if (effect) effect.status = 'unknown';
  }
}
