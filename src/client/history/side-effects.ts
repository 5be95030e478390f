/** Finds in a run's history what it did to the world. Unlike the run's ledger, history forgets nothing. */
import type { KeptFile, ToolCall, ToolOutcome, UndoEntry } from '../../protocol';
import { asText, clip } from '../../text';
import type { ToolEvent } from '../event-types';
import { type Execution, ignoreNotFound, type Server } from '../transport/server';
import { EventReader } from './event-reader';
import { chainOf, successor } from './executions';
import { readHistory } from './read';

/** A call that changed the world or may have, and that its tool's `undo` has not reversed. */
export interface RunSideEffect extends Omit<UndoEntry, 'cause'> {
  status: 'done' | 'unknown';
  /** Of a file tool. Only the workspace knows whether it has been restored since. */
  file?: KeptFile;
}

const NO_WAIT = { wait: false };

/** Oldest first, with those of sub-agents. */
export async function sideEffectsOf(server: Server, id: string): Promise<RunSideEffect[]> {
  const { oldest, retries } = await chainOf(server, await server.describe({ id }), NO_WAIT);
  const effects: RunSideEffect[] = [];

  function record(
    runId: string,
    { callId, tool, args, status, undo }: Omit<ToolEvent, 'runId' | 'agent' | 'at' | 'cursor'>,
    file?: KeptFile,
  ) {
    if (status === 'failed') return;
    const brief = clip(asText(args), 120);
    if (!undo) return void effects.push({ runId, callId, tool, brief, status, ...(file && { file }) });
    // An undo does not say which sub-agent made the call.
    const undone = effects.findLast((each) => each.callId === callId && each.tool === tool && each.brief === brief);
    if (undone && status === 'done') effects.splice(effects.indexOf(undone), 1);
    else if (undone) undone.status = 'unknown';
  }

  async function read(execution: Required<Execution>, afterReset = false): Promise<void> {
    const { id: runId, executionId } = execution;
    const reader = new EventReader(runId);
    const acting = new Set<string>();
    // A reset copies the start of the old execution, which has been read.
    let isCopy = false;
    for await (const entry of readHistory(server, execution, NO_WAIT)) {
      if (entry.type === 'started') isCopy = afterReset && entry.wasReset;
      if (entry.type === 'reset' && entry.executionId === executionId) isCopy = false;
      if (entry.type === 'scheduled' && entry.name === 'holdfast.tool') {
        const { callId, effect } = entry.input as ToolCall;
        if (effect !== 'read') acting.add(callId);
      }
      const outcome =
        entry.type === 'finished' && 'result' in entry ? (entry.result as ToolOutcome | undefined) : undefined;
      if (outcome?.callId && !mayHaveActed(outcome)) acting.delete(outcome.callId);
      for (const event of reader.read(entry))
        if (event.type === 'tool' && acting.has(event.callId) && !isCopy)
          record(runId, event, outcome?.type === 'done' ? outcome.kept : undefined);
      if (entry.type === 'child' && !isCopy) await read(entry).catch(ignoreNotFound);

      const next = await successor(server, execution, entry, NO_WAIT);
      if (next) return read({ id: runId, executionId: next }, entry.type !== 'continued');
    }
    const retry = retries.get(executionId);
    if (retry) await read({ id: runId, executionId: retry });
  }

  await read({ id, executionId: oldest });
  return effects;
}

const mayHaveActed = (outcome: ToolOutcome): boolean =>
  outcome.type === 'unknown' || (outcome.type === 'done' && !outcome.bypassed);
