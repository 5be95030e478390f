/** What one workflow hands to another. */
import type { Json, JsonObject } from './json';
import type { Message } from './messages';
import type { ToolPolicy } from './policy';
import type { UndoEntry, Usage } from './run';

/** A finished or doubtful side effect. It holds only what a later step can need. */
export interface EffectRecord extends Omit<UndoEntry, 'cause'> {
  key?: string;
  /** A hash of the arguments. */
  digest?: string;
  args?: JsonObject;
  result?: string;
  /** Why the outcome is unknown. */
  doubt?: string;
  /** A sub-agent was lost, and may have called any tool. */
  anyTool?: boolean;
  /** Why its one undo failed. */
  notUndone?: string;
  undo?: { agent: string; policy: ToolPolicy; action: string; value?: Json };
}

export interface ThreadMemory {
  messages: Message[];
  usage: Usage;
  /** Unknown outcomes, which hold back later runs too. */
  doubts: EffectRecord[];
}

export interface ThreadLeave {
  runId: string;
  /**
   * What the run adds. Absent when it never had its turn. Its `messages` follow the first `keep` old ones, and its
   * `doubts` replace old ones of the same call.
   */
  memory?: ThreadMemory & { keep: number };
}
