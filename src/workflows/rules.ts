/**
 * The sizes and the words that decide what a run schedules. A run's recorded policy names its rules, so it replays with
 * the ones that it began with. To change one, add a version here and have `holdfast.open` name it.
 *
 * Words count because their length moves compaction. Those of a call's result are not here: they are read from its note.
 */
import type { RunPolicy } from '../protocol';

const VERSION_1 = {
  bytesPerToken: 4,
  outageTimeoutMs: 3_600_000,
  /** Of messages that the model has not read, and again of events that no tool has taken. */
  maxBacklog: 100,
  maxBytes: {
    message: 64_000,
    backlog: 130_000,
    reply: 300_000,
    result: 64_000,
    resultsOfReply: 400_000,
    transcript: 1_000_000,
    /** Past this a transcript no longer fits into a checkpoint. */
    checkpoint: 1_300_000,
    /** A thread's conversation travels as one payload, with its unknown outcomes. */
    thread: 1_500_000,
    ledger: 400_000,
    argsOfUnknownOutcome: 16_000,
    /** Temporal warns of larger memos, and each decision writes the memo again. */
    memo: 16_000,
    argsInMemo: 4_000,
  },
  words: {
    shortened: '[Shortened to save space. Call the tool again if you need the rest and it is safe to repeat.]',
    summary: 'Earlier steps were replaced by this summary:',
    summaryCut: '[The summary was cut.]',
    effectsSoFar: 'Side effects so far. Do not repeat them:',
    earlierEffects: 'earlier ones, all done',
    effectDone: 'done',
    effectUnknown: 'outcome unknown',
    edited: 'A person changed the arguments to',
    safeToRepeat: 'It is safe to call the tool again.',
    checkFailed: 'Checking failed too:',
    notTaken: 'No worker took the call in time.',
    outOfTime: 'The call timed out: the run had no more time for it.',
    workerLost: 'The call timed out: its worker was lost or stopped responding.',
    subAgentLost: 'The sub-agent was ended from outside before it could report.',
  },
};

/** A run adds those of its switches that change the size of messages, as the words do. */
export type Rules = typeof VERSION_1 &
  Pick<RunPolicy, 'untrusted'> & { marksNotices?: boolean; keepsPeoplesWords?: boolean };

/** For a worker with a blob store, which takes the payloads that history cannot. */
const VERSION_2: Rules = {
  ...VERSION_1,
  maxBytes: { ...VERSION_1.maxBytes, transcript: 16_000_000, checkpoint: 17_000_000, thread: 18_000_000 },
};

/** Only runs from revision 3 on pack their ledger. To change one of these, add a switch. */
export const PACKED_LEDGER = {
  /** With an undo, a key or an unknown outcome. One execution's history has to hold the undo of all. */
  maxWrites: 2_000,
  /** With this many unknown outcomes, no further undo begins. */
  maxUnknownUndos: 100,
};

export const FIRST_RULES_WITH_STORE = 2;

const RULES: Record<number, Rules> = { 1: VERSION_1, 2: VERSION_2 };

export function rulesOf({ rules: version = 1 }: Pick<RunPolicy, 'rules'>): Rules {
  const rules = RULES[version];
  // As in `checkVersion`, this leaves the run to a newer worker.
  if (!rules) throw new Error(`This run has rules of version ${version}, from a newer Holdfast. Upgrade this worker.`);
  return rules;
}
