import * as temporal from '@temporalio/workflow';
import { addUsage, NO_USAGE, QUERIES, SIGNALS, type ThreadLeave, type ThreadMemory } from '../../protocol';
import { isId } from '../../text';
import { isSameCall } from '../effects/side-effect';
import { type Change, checkVersion, STATE_VERSIONS } from '../versions';

interface ThreadState {
  version: number;
  memory: ThreadMemory;
  /** The first of these runs has the turn. */
  queue: string[];
}

const has = (change: Change) => temporal.patched(change);

const FIRST_CHECK_MS = 2_000;
/** Each check is a signal, and a run can take 10,000. At this rate they last for the longest approval. */
const MAX_CHECK_MS = 3_600_000;

/** Holds one conversation and gives its runs their turns. It never closes, so retention never removes it. */
export async function agentThread(carried?: ThreadState): Promise<void> {
  if (carried) checkVersion('thread', carried);
  const memory = { messages: [], usage: NO_USAGE, doubts: [] };
  const state: ThreadState = { memory, queue: [], ...carried, version: STATE_VERSIONS.thread };
  let changed = true;
  let renew = false;
  let checkMs = FIRST_CHECK_MS;

  temporal.setHandler(temporal.defineQuery(QUERIES.thread), () => state.memory);
  temporal.setHandler(temporal.defineSignal<[unknown]>(SIGNALS.join), (runId) => {
    if (!isId(runId) || state.queue.indexOf(runId) > 0) return;
    if (state.queue[0] !== runId) state.queue.push(runId);
    changed = true;
  });
  temporal.setHandler(temporal.defineSignal<[ThreadLeave?]>(SIGNALS.leave), (leave) => {
    if (!isId(leave?.runId)) return;
    checkVersion('leave', leave);
    if (leave.memory) state.memory = merged(state.memory, leave.memory, state.queue[0] === leave.runId);
    drop(leave.runId);
  });
  // A new execution has a history that only today's code has to replay.
  temporal.setHandler(temporal.defineSignal(SIGNALS.renew), () => {
    if (has('renew-thread')) changed = renew = true;
  });

  function drop(runId: string): void {
    state.queue = state.queue.filter((each) => each !== runId);
    changed = true;
  }

  for (;;) {
    // While others wait, check on the first run: the signal fails if it was terminated without leaving.
    if (!changed && state.queue.length > 1) await temporal.condition(() => changed, checkMs);
    else await temporal.condition(() => changed);
    checkMs = changed ? FIRST_CHECK_MS : Math.min(checkMs * 2, MAX_CHECK_MS);
    changed = false;
    const [first] = state.queue;
    if (first !== undefined) {
      await temporal
        .getExternalWorkflowHandle(first)
        .signal(SIGNALS.turn)
        .catch(() => drop(first));
    }
    if (renew || temporal.workflowInfo().continueAsNewSuggested)
      await temporal.continueAsNew<typeof agentThread>(state);
  }
}

/** A run that was reset after it had left has no turn. Its messages no longer fit, but what it spent and did counts. */
function merged(old: ThreadMemory, added: NonNullable<ThreadLeave['memory']>, hasTurn: boolean): ThreadMemory {
  const untouched = old.doubts.filter((each) => !added.doubts.some((other) => isSameCall(each, other)));
  return {
    messages: hasTurn ? [...old.messages.slice(0, added.keep), ...added.messages] : old.messages,
    usage: addUsage(old.usage, added.usage),
    doubts: [...untouched, ...added.doubts.filter(({ doubt }) => doubt)],
  };
}
