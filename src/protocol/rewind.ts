/** How a run that replaces a message learns where its thread's conversation is cut, and what stands of the rest. */
import type { Facts } from './facts';
import type { Earlier } from './messages';
import type { UndoEntry } from './run';

/** A side effect of a turn that was dropped. It stands, or may. */
export interface DroppedEffect extends Pick<UndoEntry, 'runId' | 'tool' | 'brief'> {
  status: 'done' | 'unknown';
  /** A hash of the arguments. */
  digest: string;
  result?: string;
}

/** The argument of a thread's query `cut`. */
export interface CutQuestion {
  /** The message that is replaced. Its text finds it if the conversation has it under no id. */
  replaced: { id: string; text: string };
  /** The ids of all dropped messages that are known, with that one. */
  ids: string[];
}

export interface Cut {
  kept: Pick<Earlier, 'length' | 'bytes' | 'digest'>;
  /** `answer`: the message was the result of a call, which is cut too. `summary`: it is beyond reach, as in a summary. */
  at: 'message' | 'answer' | 'summary';
  /** The lasting notices among the messages that are cut. */
  notices: string[];
  /** What outlasts those messages. Their origins do not, since the user has taken them back. */
  facts?: Facts;
}

export interface Rewind extends Cut {
  /** The start of the message that is replaced. */
  brief: string;
  /** The last question that was asked before that message. */
  question?: string;
  /** The id of the oldest dropped message. */
  firstId: string;
  /** Oldest first. */
  effects: DroppedEffect[];
}
