import { RawValue } from '@temporalio/common';
import * as temporal from '@temporalio/workflow';
import {
  addUsage,
  type CutQuestion,
  type EffectRecord,
  emptyMemory,
  isLabelled,
  isWorkflowId,
  type Labels,
  memoOfTags,
  type Message,
  parseAppended,
  parseSettled,
  parseThreadClaim,
  parseThreadLeave,
  QUERIES,
  SIGNALS,
  SNAPSHOT_KEY,
  type TakenId,
  takerAmong,
  type ThreadClaim,
  type ThreadLeave,
  type ThreadMemory,
  type ThreadSnapshot,
  type ThreadTurn,
  type TranscriptPage,
  withIdsOf,
} from '../../protocol';
import { isId, isObject, jsonBytes } from '../../text';
import { isSameCall } from '../effects/side-effect';
import { checksSignals, onConvertedSignal, onSignal, sendSignal } from '../host/signals';
import { pageOf } from '../model/transcript';
import { newestWithin } from '../policy/compaction';
import { FIRST_RULES_WITH_STORE, rulesOf } from '../rules';
import { type Change, checkVersion, STATE_VERSIONS } from '../versions';
import { cutOf } from './cut';
import { Measure } from './measure';
import { Owner } from './owner';
import { repairedMemory, wellFormedMessages } from './repair';
import { leaveOfTerminated } from './terminated';

interface ThreadState {
  version: number;
  memory: ThreadMemory;
  /** The first of these runs has the turn. */
  queue: string[];
  /** The run that has been sent its `turn` signal. */
  turnGivenTo?: string;
  lastToLeave?: string;
  held?: Message[];
  /** The rules of the last run that left messages. An append by a client with a blob store raises them. */
  rules?: number;
  /** `Earlier.overestimate`, as the last run that left messages reported it. */
  overestimate?: number;
  /** `Owner.labels`. */
  labels?: Labels;
  /** Oldest first. */
  takenIds?: TakenId[];
}

const has = (change: Change) => temporal.patched(change);

const FIRST_CHECK_MS = 2_000;
/** With nobody waiting, a check only has to come before retention removes a terminated run. */
const FIRST_CHECK_ALONE_MS = 60_000;
/** Each check is a signal, and a run can take 10,000. At this rate they last for the longest approval. */
const MAX_CHECK_MS = 3_600_000;
/** Continuing as new stores the conversation again, so a large thread puts it off until Temporal would warn. */
const LONG = { conversationBytes: 100_000, events: 10_000, historyBytes: 10_000_000 };
/** A snapshot lists the whole queue, so those of a long queue would make history grow with its square. */
const MAX_SNAPSHOT_QUEUE_BYTES = 1_000;

/** Holds one conversation and gives its runs their turns. It never closes, so retention never removes it. */
export async function agentThread(carried?: ThreadState): Promise<void> {
  if (carried) checkVersion('thread', carried);
  const memory = repairedMemory(carried?.memory ?? emptyMemory());
  const state: ThreadState = { queue: [], ...carried, memory, version: STATE_VERSIONS.thread };
  /** What is appended while a run has the turn. It joins the conversation after what that run leaves. */
  let held = wellFormedMessages(carried?.held ?? []);
  let changed = true;
  let renew = false;
  /** History has gained messages, by a signal or as the carried state, since the last snapshot. */
  let isSnapshotDue = carried !== undefined;
  /** The first run of the queue has joined again, so it may have missed its `turn` signal. */
  let firstHasRejoined = false;
  let checkMs = FIRST_CHECK_MS;
  const measure = new Measure();
  const owner = new Owner(carried ? carried.labels : {});
  /** The runs that have yet to be told that they are refused, each with the labels that do not match. */
  const refused = new Map<string, string[]>();
  /** What has been undone of earlier runs, and the run that has yet to hear of it. */
  const undoNotices: { runId: string; notice: string; undone?: string[] }[] = [];

  temporal.setHandler(temporal.defineQuery(QUERIES.thread), () => state.memory);
  temporal.setHandler(temporal.defineQuery(QUERIES.conversation), () => conversation());
  temporal.setHandler(temporal.defineQuery<unknown, [TranscriptPage]>(QUERIES.transcript), ({ from, to }) =>
    pageOf(state.memory.messages.slice(from, to)),
  );
  temporal.setHandler(
    temporal.defineQuery<unknown, [string]>(QUERIES.takerOf),
    (id) => takerAmong(state.takenIds, id) ?? null,
  );
  temporal.setHandler(temporal.defineQuery<unknown, [CutQuestion]>(QUERIES.cut), (question) =>
    cutOf(state.memory.messages, question, rulesOf(state)),
  );
  onSignal(SIGNALS.append, (signal) => {
    const appended = parseAppended(signal);
    if (!appended || !has('mail')) return;
    admit(appended.claim, undefined, (mismatched) => {
      if (mismatched.length > 0) return;
      if (appended.hasStore) state.rules = Math.max(state.rules ?? 1, FIRST_RULES_WITH_STORE);
      held = [...held, ...appended.messages];
      isSnapshotDue = true;
      if (state.queue.length === 0) addHeld();
    });
  });
  onConvertedSignal(SIGNALS.join, (runId, claim) => {
    if (!isId(runId) || state.queue.indexOf(runId) > 0) return;
    if (!isWorkflowId(runId) && checksSignals()) return;
    if (state.queue[0] === runId) firstHasRejoined = true;
    else join(runId, parseThreadClaim(claim));
    changed = true;
  });
  onConvertedSignal(SIGNALS.leave, (signal) => {
    const leave = parseThreadLeave(signal);
    if (leave && state.queue.includes(leave.runId)) takeLeave(leave);
    else if (leave)
      admit(leave.claim, leave.runId, (mismatched) => {
        if (mismatched.length === 0) takeLeave(leave);
      });
    // In a stored history, a malformed leave took its run out of the queue. Replay does that, and drops the rest.
    else if (isObject(signal) && isId(signal.runId) && !checksSignals()) takeLeave({ runId: signal.runId });
  });
  // The thread keeps a settled outcome until the next run has told its model and left.
  onSignal(SIGNALS.settled, (signal) => {
    const { id, settlement } = parseSettled(signal) ?? {};
    const doubts = state.memory.doubts.map((each) => (id && each.outcomeId === id ? { ...each, settlement } : each));
    state.memory = { ...state.memory, doubts };
  });
  // A new execution has a history that only today's code has to replay.
  onSignal(SIGNALS.renew, () => {
    if (has('renew-thread')) changed = renew = true;
  });

  /** Whether the claim decides anything. Between a thread and a sender that have no labels, it does not. */
  function isChecked(claim: ThreadClaim): boolean {
    if (owner.labels && !isLabelled(owner.labels) && !isLabelled(claim.labels)) return false;
    if (has('thread-labels')) return true;
    // A worker of an earlier release has let the sender in.
    owner.labels = undefined;
    return false;
  }

  function admit(claim: ThreadClaim | undefined, runId: string | undefined, onVerdict: (mismatched: string[]) => void) {
    if (claim && isChecked(claim)) owner.check(claim, runId, onVerdict);
    else onVerdict([]);
    changed = true;
  }

  function join(runId: string, claim?: ThreadClaim): void {
    // A client of an earlier release states no labels. A run that gets no answer joins by itself, and states them.
    if (!claim && (isLabelled(owner.labels) || owner.hasWaiting)) return;
    if (!claim) owner.labels = undefined;
    admit(claim, runId, (mismatched) => {
      if (mismatched.length > 0) refused.set(runId, mismatched);
      else if (!state.queue.includes(runId)) state.queue.push(runId);
    });
  }

  function conversation(): Message[] {
    return held.length > 0 ? newestWithin([...state.memory.messages, ...held], rulesOf(state)) : state.memory.messages;
  }

  function addHeld(): void {
    state.memory = { ...state.memory, messages: conversation() };
    held = [];
  }

  function takeLeave(leave: ThreadLeave): void {
    const hasTurn = state.queue[0] === leave.runId;
    if (leave.memory) state.memory = merged(state.memory, leave.memory, hasTurn);
    if (leave.memory && hasTurn) state.overestimate = leave.overestimate;
    if (leave.rules && hasTurn && areKnown(leave.rules)) keepWithin(leave.rules);
    if (state.queue.includes(leave.runId)) {
      state.lastToLeave = leave.runId;
      if (leave.idHashes) state.takenIds = withIdsOf(leave, state.takenIds);
    }
    state.queue = state.queue.filter((each) => each !== leave.runId);
    held = [...held, ...(leave.said ?? [])];
    if (hasTurn || state.queue.length === 0) addHeld();
    else if (leave.undoNotice)
      undoNotices.push({ runId: state.queue[0]!, notice: leave.undoNotice, undone: leave.undone });
    if (state.turnGivenTo === leave.runId) state.turnGivenTo = undefined;
    changed = isSnapshotDue = true;
  }

  /** A snapshot covers every signal before it in history, so none may still wait for its labels to be checked. */
  function writeSnapshot(): void {
    const { queue, lastToLeave, memory } = state;
    if (owner.hasWaiting || jsonBytes(queue) > MAX_SNAPSHOT_QUEUE_BYTES || !has('thread-snapshot')) return;
    const { bytes, length: commas } = measure.of(memory.messages);
    const snapshot: ThreadSnapshot = { queue, lastToLeave, maxBytes: bytes + commas + jsonBytes(held) };
    temporal.upsertMemo({ [SNAPSHOT_KEY]: snapshot });
    isSnapshotDue = false;
  }

  /** Cuts the conversation to its size limit. The leaving run has done so, unless it could not read earlier messages. */
  function keepWithin(rules: number): void {
    state.rules = rules;
    const { messages } = state.memory;
    if (measure.of(messages).bytes > rulesOf(state).maxBytes.thread)
      state.memory = { ...state.memory, messages: newestWithin(messages, rulesOf(state)) };
  }

  /** `long`: Temporal suggests continuing as new, but the conversation is large, so the thread can wait. */
  function historyState(): 'short' | 'long' | 'full' {
    const { continueAsNewSuggested, historyLength, historySize } = temporal.workflowInfo();
    if (!continueAsNewSuggested) return 'short';
    if (historyLength >= LONG.events || historySize >= LONG.historyBytes) return 'full';
    return measure.of(state.memory.messages).bytes < LONG.conversationBytes ? 'full' : 'long';
  }

  /** The signal fails if the run has ended. An ended run that is still in the queue was terminated before it could leave. */
  async function giveTurn(runId: string): Promise<void> {
    const { messages, ...rest } = state.memory;
    // A check that the run is still open need not carry the unknown outcomes again. The run ignores an empty signal.
    const isCheck = state.turnGivenTo === runId && !firstHasRejoined && rest.doubts.length > 0;
    firstHasRejoined = false;
    const turn: ThreadTurn | null = isCheck
      ? null
      : { conversation: { ...measure.of(messages), overestimate: state.overestimate }, ...rest };
    try {
      await temporal.getExternalWorkflowHandle(runId).signal(SIGNALS.turn, new RawValue(turn));
      state.turnGivenTo = runId;
    } catch {
      const mustAsk = state.queue[0] === runId && has('ask-terminated');
      takeLeave(mustAsk ? await leaveOfTerminated(runId, state.turnGivenTo === runId) : { runId });
    }
  }

  for (;;) {
    // Giving the first run its turn again is how the thread checks on it.
    const isAlone = !changed && state.queue.length === 1 && has('ask-terminated');
    if (isAlone) checkMs = Math.max(checkMs, FIRST_CHECK_ALONE_MS);
    if (isAlone || (!changed && state.queue.length > 1)) await temporal.condition(() => changed, checkMs);
    else await temporal.condition(() => changed);
    checkMs = changed ? FIRST_CHECK_MS : Math.min(checkMs * 2, MAX_CHECK_MS);
    changed = false;
    if (!owner.labels && (owner.hasWaiting || (renew && has('thread-labels')))) await owner.lookUp();
    for (const [runId, mismatched] of refused) {
      refused.delete(runId);
      await sendSignal(runId, SIGNALS.turnRefused, new RawValue(mismatched));
    }
    for (const { runId, notice, undone } of undoNotices.splice(0))
      await sendSignal(runId, SIGNALS.undoCalls, new RawValue({ notice, undone }));
    if (isSnapshotDue) writeSnapshot();
    const [first] = state.queue;
    if (first !== undefined) await giveTurn(first);
    const history = historyState();
    const isDue = renew || history === 'full' || (history === 'long' && !has('long-thread'));
    // None of these is carried over, and the next pass deals with them.
    if (owner.hasWaiting || refused.size > 0 || undoNotices.length > 0) continue;
    // The conversation and what is held may not fit into one payload together.
    if (isDue && (held.length === 0 || jsonBytes([state.memory, held]) <= rulesOf(state).maxBytes.thread)) {
      const { labels } = owner;
      // By default, the next execution gets the memo that this one started with, and nothing that was upserted.
      const memo = isLabelled(labels) ? memoOfTags({ labels }) : undefined;
      await temporal.makeContinueAsNewFunc<typeof agentThread>({ memo })({ ...state, held, labels });
    }
  }
}

/** Anyone can name any rules in a leave, and `rulesOf` would fail every later workflow task on unknown ones. */
function areKnown(rules: number): boolean {
  try {
    return Boolean(rulesOf({ rules }));
  } catch {
    return false;
  }
}

/** A run that was reset after it had left has no turn. Its messages no longer fit, but what it spent and did counts. */
function merged(old: ThreadMemory, added: NonNullable<ThreadLeave['memory']>, hasTurn: boolean): ThreadMemory {
  const untouched = old.doubts.filter((each) => !added.doubts.some((other) => isSameCall(each, other)));
  const keepingSettlement = (effect: EffectRecord) =>
    old.doubts.find((each) => each.settlement && each.outcomeId === effect.outcomeId) ?? effect;
  return {
    messages: hasTurn ? [...old.messages.slice(0, added.keep), ...added.messages] : old.messages,
    usage: addUsage(old.usage, added.usage),
    doubts: [...untouched, ...added.doubts.filter(({ doubt }) => doubt).map(keepingSettlement)],
  };
}
