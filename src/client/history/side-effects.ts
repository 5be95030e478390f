/** Finds in a run's history what it did to the world. Unlike the run's ledger, history forgets nothing. */
import {
  type Json,
  type KeptFile,
  outcomeIdOf,
  type ToolCall,
  type ToolOutcome,
  type UndoEntry,
  undoOutcomeIdOf,
  type UndoReport,
} from '../../protocol';
import { asText, clip } from '../../text';
import { settlementOf } from '../outcomes/settle';
import { type Execution, ignoreNotFound, type Server } from '../transport/server';
import type { EventBody } from './entries';
import { EventReader } from './event-reader';
import { chainOf, successor } from './executions';
import { readHistory } from './read';

/** A call that changed the world or may have, and that its tool's `undo` has not reversed. */
export interface RunSideEffect extends Omit<UndoEntry, 'cause' | 'reliedOnBy'> {
  args: Json;
  /** `unknown`: the call or its undo has an unknown outcome that nobody has settled. */
  status: 'done' | 'unknown';
  /** Of a file tool. Only the workspace knows whether it has been restored since. */
  file?: KeptFile;
}

/** `outcomeId` is what the call, or its latest undo, is filed under if its outcome is unknown. */
type Found = RunSideEffect & { outcomeId: string };

const NO_WAIT = { wait: false };

/** Oldest first, with those of sub-agents. */
export async function sideEffectsOf(server: Server, id: string): Promise<RunSideEffect[]> {
  const { oldest, retries } = await chainOf(server, await server.describe({ id }), NO_WAIT);
  const effects: Found[] = [];

  function record(runId: string, event: Extract<EventBody, { type: 'tool' }>, call: ToolCall, file?: KeptFile) {
    const { callId, tool, args, status } = event;
    const { execution = '', undo } = call;
    const brief = clip(asText(args), 120);
    if (!undo) {
      const effect = { runId, callId, tool, args, brief, outcomeId: outcomeIdOf(execution, callId) };
      if (status !== 'failed') effects.push({ ...effect, status, ...(file && { file }) });
      return;
    }
    // An undo of release 0.2.0 does not say which sub-agent made the call.
    const isItsCall = (each: Found) =>
      undo.runId ? each.runId === undo.runId : each.tool === tool && each.brief === brief;
    const undone = effects.findLast((each) => each.callId === callId && isItsCall(each));
    if (!undone) return;
    undone.outcomeId = undoOutcomeIdOf(execution, undone);
    if (status === 'done') effects.splice(effects.lastIndexOf(undone), 1);
    else undone.status = status === 'unknown' ? 'unknown' : 'done';
  }

  /** The run knows more than its activities show, as of an undo that got no answer. */
  function recordUnknown({ unknown }: UndoReport) {
    for (const { runId, callId } of unknown) {
      const effect = effects.findLast((each) => each.runId === runId && each.callId === callId);
      if (effect) effect.status = 'unknown';
    }
  }

  async function read(execution: Required<Execution>, afterReset = false): Promise<void> {
    const { id: runId, executionId } = execution;
    const reader = new EventReader(runId);
    const acting = new Map<string, ToolCall>();
    // A reset copies the start of the old execution, which has been read.
    let isCopy = false;
    for await (const entry of readHistory(server, execution, NO_WAIT)) {
      if (entry.type === 'started') isCopy = afterReset && entry.wasReset;
      if (entry.type === 'reset' && entry.executionId === executionId) isCopy = false;
      if (entry.type === 'scheduled' && entry.name === 'holdfast.tool') {
        const call = entry.input as ToolCall;
        if (call.effect !== 'read') acting.set(call.callId, call);
      }
      const outcome =
        entry.type === 'finished' && 'result' in entry ? (entry.result as ToolOutcome | undefined) : undefined;
      if (outcome?.callId && !mayHaveActed(outcome)) acting.delete(outcome.callId);
      for (const event of reader.read(entry)) {
        if (isCopy) continue;
        const call = event.type === 'tool' && acting.get(event.callId);
        if (call) record(runId, event, call, outcome?.type === 'done' ? outcome.kept : undefined);
        if (event.type === 'end' && event.ending.undo) recordUnknown(event.ending.undo);
      }
      if (entry.type === 'child' && !isCopy) await read(entry).catch(ignoreNotFound);

      const next = await successor(server, execution, entry, NO_WAIT);
      if (next) return read({ id: runId, executionId: next }, entry.type !== 'continued');
    }
    const retry = retries.get(executionId);
    if (retry) await read({ id: runId, executionId: retry });
  }

  await read({ id, executionId: oldest });
  const standing: RunSideEffect[] = [];
  for (const { outcomeId, ...effect } of effects) {
    // Of an undo too, `happened` means that the action stands.
    const settlement = effect.status === 'unknown' ? await settlementOf(server, outcomeId) : undefined;
    if (settlement?.type !== 'not_happened') standing.push(settlement ? { ...effect, status: 'done' } : effect);
  }
  return standing;
}

const mayHaveActed = (outcome: ToolOutcome): boolean =>
  outcome.type === 'unknown' || (outcome.type === 'done' && !outcome.bypassed);
