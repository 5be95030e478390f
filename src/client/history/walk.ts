/** Reads all that a run and its sub-agents did, in order and once. A run of one execution takes one request. */
import type { Labels } from '../../protocol';
import { type Execution, ignoreNotFound, type Server } from '../transport/server';
import { type Action, ActionReader } from './action-reader';
import type { EventBody } from './entries';
import { successor } from './executions';
import { readHistory } from './read';

/** The run or sub-agent that a part of history is about. */
export interface Actor {
  runId: string;
  /** Those of its callers, and then its own. */
  agents: string[];
  labels?: Labels;
}

/** What one entry of a history tells. Entries of one execution have the same `actor` object. */
export interface Happening {
  actor: Actor;
  /** ISO 8601. */
  at: string;
  events: EventBody[];
  actions: Action[];
}

export interface Walked {
  /** False once retention has removed an execution of the run or of a sub-agent. */
  isWhole: boolean;
  wasReset: boolean;
  executionIds: Set<string>;
}

interface Way {
  callers: string[];
  /** A reset has replaced this execution. What it did has happened all the same. */
  isDropped: boolean;
  /** The reader came here from the next execution, and goes back to it. */
  isEarlier?: boolean;
}

const NO_WAIT = { wait: false };

/** It starts from `last`, and reads the executions before that one first. */
export async function walkRun(server: Server, last: Execution, hear: (happening: Happening) => void): Promise<Walked> {
  const walked: Walked = { isWhole: true, wasReset: false, executionIds: new Set() };
  const begun = new Set<string | undefined>();
  /** A reset copies the start of the old execution, with its event ids and times. */
  const heard = new Set<string>();

  const readIfKept = (execution: Execution, way: Way) =>
    read(execution, way).catch((error: unknown) => {
      ignoreNotFound(error);
      walked.isWhole = false;
    });

  async function read(execution: Execution, way: Way): Promise<void> {
    const { id, executionId } = execution;
    if (begun.has(executionId)) return;
    begun.add(executionId);
    const { callers, isDropped } = way;
    const actor: Actor = { runId: id, agents: callers };
    const reader = new ActionReader(id);

    for await (const entry of readHistory(server, execution, NO_WAIT)) {
      if (entry.type === 'started') {
        Object.assign(actor, { agents: [...callers, entry.input.agent], labels: entry.input.labels });
        if (entry.previous) await readIfKept({ id, executionId: entry.previous }, { ...way, isEarlier: true });
      }
      if (entry.type === 'started' || entry.type === 'reset') walked.executionIds.add(entry.executionId);
      if (entry.type === 'reset') {
        walked.wasReset = true;
        await readIfKept({ id, executionId: entry.of }, { callers, isDropped: true });
      }

      const { events, actions } = reader.read(entry);
      const name = `${id} ${entry.eventId} ${entry.at}`;
      if (events.length > 0 && !heard.has(name)) {
        heard.add(name);
        hear({ actor, at: entry.at, events, actions });
      }
      if (entry.type === 'child') await readIfKept(entry, { callers: actor.agents, isDropped });

      // A dropped execution was terminated for the one that the reader has come from.
      const goesOn = !way.isEarlier && (!isDropped || entry.type === 'continued');
      const next = goesOn && (await successor(server, execution, entry, NO_WAIT));
      if (next) await readIfKept({ id, executionId: next }, way);
    }
  }

  await read(last, { callers: [], isDropped: false });
  return walked;
}
