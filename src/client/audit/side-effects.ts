import { idempotencyKeyOf } from '../../agent/idempotency-key';
import type { Money } from '../../agent/money';
import { asText } from '../../text';
import { isUndoUsedUp, type Recorded, recordedIn, withSettlements } from '../history/side-effects';
import type { AuditRow } from './options';
import { type Found, rowBase, type Source } from './scan';

/** A call that changed the world, or may have. Its `args` are those that the tool got. */
export interface ListedSideEffect extends AuditRow {
  /** `unknown`: the call or its undo has an unknown outcome that nobody has settled. */
  status: 'done' | 'unknown' | 'undone';
  /** What the tool returned, or what a settlement gave in its place. */
  result?: string;
  /** Why the outcome of the call or of its undo is unknown, or why its undo failed. */
  cause?: string;
  idempotencyKey: string;
  /** What it counts for in its tool's quota. */
  amount?: number;
  /** What kind of money that is, if it equals an argument that the tool's schema marks with `money()`. */
  money?: Money;
  /** It is done, its tool has an `undo` or has kept the file, and no undo of it has failed. */
  canUndo: boolean;
  approvedBy?: string[];
  editedBy?: string;
  settledBy?: string;
  undoneBy?: string;
}

export const SIDE_EFFECTS: Source<ListedSideEffect> = {
  tools: 'sideEffects',
  async read(server, last, matches) {
    const { effects, executionIds, wasReset } = await recordedIn(server, last);
    const matching = effects.filter(({ actor, action, at }) => matches(actor, action.call.tool, at));
    // Only the latest run with an id can be asked for an undo, and one that was reset undoes nothing.
    const takesUndo = last.executionId === undefined && !wasReset;
    return { rows: (await withSettlements(server, matching)).map((each) => rowOf(each, takesUndo)), executionIds };
  },
};

export function rowOf(effect: Recorded, takesUndo: boolean): Found<ListedSideEffect> {
  const { actor, at, action, undo, settled, undoAskedBy } = effect;
  const { call, file, hasUndo, amount, money, approvedBy, editedBy } = action;
  const { callId, tool, args } = call;
  const status = effect.isRestored ? 'undone' : effect.status;
  const hasCause = status === 'unknown' || (status === 'done' && undo?.status === 'failed');
  const settledResult = settled?.result === undefined ? undefined : asText(settled.result);
  return {
    id: `${actor.runId} ${callId}`,
    time: at,
    ...rowBase(actor),
    callId,
    tool,
    args,
    status,
    result: action.status === 'done' ? action.content : settledResult,
    cause: hasCause ? (undo ?? action).content : undefined,
    idempotencyKey: idempotencyKeyOf(call),
    amount,
    money,
    canUndo: status === 'done' && (hasUndo || file !== undefined) && takesUndo && !isUndoUsedUp(effect),
    approvedBy,
    editedBy,
    settledBy: settled?.by,
    undoneBy: status === 'undone' ? undoAskedBy : undefined,
  };
}
