import * as temporal from '@temporalio/workflow';
import { QUERIES, SIGNALS, type ThreadLeave, type ThreadMemory } from '../protocol';

interface ThreadState {
  version: 1;
  memory: ThreadMemory;
  /** The first of these runs has the turn. */
  queue: string[];
}

/** Holds one conversation and gives its runs their turns. It never closes, so retention never removes it. */
export async function agentThread(carried?: ThreadState): Promise<void> {
  const state = carried ?? { version: 1, memory: { messages: [], doubts: [] }, queue: [] };
  let changed = true;

  temporal.setHandler(temporal.defineQuery(QUERIES.thread), () => state.memory);
  temporal.setHandler(temporal.defineSignal<[string]>(SIGNALS.join), (runId) => {
    if (!state.queue.includes(runId)) state.queue.push(runId);
    changed = true;
  });
  temporal.setHandler(temporal.defineSignal<[ThreadLeave]>(SIGNALS.leave), ({ runId, memory }) => {
    if (memory && state.queue[0] === runId) {
      const { keep, messages, ...rest } = memory;
      state.memory = { ...rest, messages: [...state.memory.messages.slice(0, keep), ...messages] };
    }
    drop(runId);
  });

  function drop(runId: string): void {
    state.queue = state.queue.filter((each) => each !== runId);
    changed = true;
  }

  for (;;) {
    await temporal.condition(() => changed);
    changed = false;
    const [first] = state.queue;
    if (first !== undefined) {
      // The signal fails if the run has ended without leaving.
      await temporal
        .getExternalWorkflowHandle(first)
        .signal(SIGNALS.turn)
        .catch(() => drop(first));
    }
    if (temporal.workflowInfo().continueAsNewSuggested) await temporal.continueAsNew<typeof agentThread>(state);
  }
}
