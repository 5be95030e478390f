/**
 * How a run behaves, by the release that began it. `holdfast.open` records the revision in the run's policy, so a run
 * keeps its switches to its end, and asking for one writes nothing into history.
 */
import { REVISION, type RunPolicy } from '../protocol';

/** Releases 0.1.0 and 0.2.0 recorded no revision. */
const BEFORE_REVISIONS = {
  /** A run that fails leaves its side effects standing, unless its agent asks for an undo. */
  keepsOnFailure: false,

  /** An undo first asks the action's key whether another run was told that the action is done. */
  asksKeyBeforeUndo: false,

  /** An approval lists `not_happened` among its decisions. The size of an approval decides how many fit into a memo. */
  listsNotHappened: false,

  /** A key with no `keyScope` is remembered across runs. */
  remembersKeys: false,

  /** A call that is skipped frees what a lost workflow task may have reserved for it. */
  freesLostGrants: false,

  /** An undo that never began is not used up. */
  keepsUnbegunUndo: false,

  /** An idempotent call that ends with no answer has an unknown outcome. */
  unansweredIsUnknown: false,

  /** A model request that was sent and then cancelled counts toward limits and budgets. */
  countsCancelledRequests: false,

  /** A run stops when its ledger has no room for a side effect. */
  stopsWhenLedgerIsFull: false,

  /** A ledger is stored packed, and holds a stated number of writes. */
  packsLedger: false,

  /** A sub-agent whose id Temporal could not store is not started. */
  boundsSubAgentIds: false,

  /** A transcript says which words are Holdfast's. The size of a message decides when a run compacts. */
  marksNotices: false,

  /** Compaction keeps all that people have said in the run, and not only its task. */
  keepsPeoplesWords: false,

  /** A run waits a moment for the worker of a write that Temporal has lost, and takes the result that it sends. */
  takesLateResults: false,

  /** A call that a person has rejected gets that rejection again, until a message comes. */
  remembersRejections: false,
};

export type Switches = Readonly<typeof BEFORE_REVISIONS>;

/** Release 0.3.0. */
const REVISION_3: Switches = {
  keepsOnFailure: true,
  asksKeyBeforeUndo: true,
  listsNotHappened: true,
  remembersKeys: true,
  freesLostGrants: true,
  keepsUnbegunUndo: true,
  unansweredIsUnknown: true,
  countsCancelledRequests: true,
  stopsWhenLedgerIsFull: true,
  packsLedger: true,
  boundsSubAgentIds: true,
  marksNotices: true,
  keepsPeoplesWords: true,
  takesLateResults: true,
  remembersRejections: true,
};

export function switchesOf({ revision }: Pick<RunPolicy, 'revision'>): Switches {
  if (revision === undefined) return BEFORE_REVISIONS;
  // As in `checkVersion`, this leaves the run to a newer worker.
  if (revision > REVISION)
    throw new Error(`This run has revision ${revision}, from a newer Holdfast. Upgrade this worker.`);
  return REVISION_3;
}
