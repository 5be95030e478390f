/** What a worker says of a write that Temporal had given up by the time its result got through. */
import {
  BY_WORKER,
  type Json,
  type LateResult,
  outcomeIdOf,
  settledResult,
  type Settlement,
  type ToolCall,
  type ToolDone,
  type ToolOutcome,
  UNDO_NOT_BEGUN,
  undoOutcomeIdOf,
} from '../../protocol';
import { clip } from '../../text';

/**
 * Undefined if the run has nothing to learn. An attempt that can be followed by another says nothing: one that a pause
 * held, or an undo that can be tried again. A late result names only the call, so the run would take "it did not begin"
 * for the word of the later attempt, which may have acted.
 */
export function lateResultOf({ execution, callId, undo }: ToolCall, outcome: ToolOutcome): LateResult | undefined {
  if (execution === undefined || (undo && undo.runId === undefined)) return undefined;
  if (outcome.type !== 'done' && outcome.type !== 'failed' && outcome.type !== 'unknown') return undefined;
  if (undo && outcome.type === 'failed' && UNDO_NOT_BEGUN.includes(outcome.error.kind)) return undefined;
  const id = undo ? undoOutcomeIdOf(execution, { runId: undo.runId!, callId }) : outcomeIdOf(execution, callId);
  // Readers of history look a `ref` up among the results of activities.
  const verdict = outcome.type === 'done' ? { ...outcome, ref: undefined } : outcome;
  return { id, verdict, settlement: undo ? settlementOfUndo(verdict) : settlementOfCall(verdict) };
}

function settlementOfCall(verdict: LateResult['verdict']): Settlement | undefined {
  if (verdict.type === 'unknown') return undefined;
  if (verdict.type === 'failed')
    return { type: 'not_happened', by: BY_WORKER, reason: clip(verdict.error.message, 500) };
  return verdict.bypassed
    ? { type: 'not_happened', by: BY_WORKER }
    : { type: 'happened', result: resultOf(verdict), by: BY_WORKER };
}

/** Of an undo, `happened` says that the action still stands. */
function settlementOfUndo(verdict: LateResult['verdict']): Settlement | undefined {
  if (verdict.type === 'unknown') return undefined;
  if (verdict.type === 'done') return { type: 'not_happened', by: BY_WORKER };
  const result = `The action stands, because its undo failed: ${clip(verdict.error.message, 500)}`;
  return { type: 'happened', result, by: BY_WORKER };
}

/**
 * Models read a settlement's result, and an undo is given it. So it is made from `content`, which has been through
 * middleware, and is JSON again where the tool returned more than text.
 */
function resultOf({ content, value }: ToolDone): Json {
  const parsed = value === undefined || typeof value === 'string' ? undefined : tryToParse(content);
  return settledResult(parsed, content);
}

function tryToParse(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}
