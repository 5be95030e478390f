/** What one workflow hands to another. */
import { canonical, hash } from '../text';
import type { KeptFile } from './changed-files';
import type { Choice } from './chosen-undo';
import type { Facts } from './facts';
import type { Json, JsonObject } from './json';
import type { Earlier, Message } from './messages';
import type { OutcomeReport, Settlement, SharedNames } from './outcomes';
import type { BudgetPolicy, RunPolicy, ToolPolicy } from './policy';
import type { DroppedEffect } from './rewind';
import type { OnFailure, RunEnding, RunInput, ThreadLimits, UndoEntry, UndoOptions, UndoReport, Usage } from './run';
import type { ThreadClaim } from './thread-labels';
import type { UntrustedSources } from './untrusted';
import { NO_USAGE } from './usage';

/** A side effect that is done or unknown, as it is stored. It holds only what a later step can need. */
export interface EffectRecord extends Omit<UndoEntry, 'cause' | 'reliedOnBy'> {
  key?: string;
  /** A hash of the arguments. */
  digest?: string;
  args?: JsonObject;
  result?: string;
  /** Why the outcome is unknown. */
  doubt?: string;
  /** With `doubt`: whether it is the call or its undo whose outcome is unknown. Releases up to 0.2.0 did not store it. */
  unknown?: 'call' | 'undo';
  /** Of an unknown outcome at a key: the source of outside text that its run had read. `brief` may quote that. */
  untrusted?: string;
  /** A sub-agent was lost, and may have called any tool. */
  anyTool?: boolean;
  /** Why its one undo failed. */
  notUndone?: string;
  undo?: { agent: string; policy: ToolPolicy; action: string; value?: Json };
  /** What a file tool replaced. It is apart from `undo`, which a run that fails would call. */
  file?: KeptFile & { taskQueue?: string };
  shared?: SharedNames;
  /** Names its unknown outcome among those of the namespace. */
  outcomeId?: string;
  /** Of that outcome, until a model has been told. */
  settlement?: Settlement;
}

/** What the records of many calls have in common. An action starts with `origin`, and a token with `execution`. */
export interface EffectKind extends Pick<EffectRecord, 'runId' | 'tool' | 'notUndone'> {
  undo?: { agent: string; policy: ToolPolicy; origin?: string };
  shared?: { execution?: string; quota?: string };
}

/** The rest of a record. `brief`, `digest`, `action` and `token` are absent where they follow from the other fields. */
export interface EffectRow extends Omit<EffectRecord, keyof EffectKind | 'brief'> {
  /** An index into `kinds`. */
  kind: number;
  brief?: string;
  action?: string;
  value?: Json;
  token?: string;
  keyId?: string;
}

/** The entries of a ledger, oldest first. With `packed`, `ledger` has only the unknown ones, and a null row stands for each. */
export interface StoredEffects {
  ledger: EffectRecord[];
  packed?: { kinds: EffectKind[]; rows: (EffectRow | null)[] };
}

export interface ThreadMemory {
  messages: Message[];
  usage: Usage;
  /** Unknown outcomes, which hold back later runs too. */
  doubts: EffectRecord[];
}

export const emptyMemory = (): ThreadMemory => ({ messages: [], usage: NO_USAGE, doubts: [] });

/** What a run is told when its turn comes. */
export interface ThreadTurn extends Omit<ThreadMemory, 'messages'> {
  conversation: Omit<Earlier, 'thread'>;
}

/** What a thread writes into its memo after a change, so that a client need not read the history before it. */
export interface ThreadSnapshot {
  /** The first has the turn. */
  queue: string[];
  lastToLeave?: string;
  /** The conversation and what waits to join it are at most this large as JSON. */
  maxBytes: number;
}

export interface ThreadLeave {
  version?: number;
  runId: string;
  /** The version of the run's rules, which say how much the thread can hold. */
  rules?: number;
  /** For the next run's `Earlier`. */
  overestimate?: number;
  /**
   * What the run adds. Absent when it never had its turn. Its `messages` follow the first `keep` old ones, and its
   * `doubts` replace old ones of the same call.
   */
  memory?: ThreadMemory & { keep: number };
  /** What was said to a run that was cancelled before its turn. */
  said?: Message[];
  /** Of an undo after a run's end: what the run that has the turn is told at once. */
  undoNotice?: string;
  /** With `undoNotice`: the actions that it must not repeat unasked. */
  undone?: string[];
  /** With `said`: the thread may not have let that run in. */
  claim?: ThreadClaim;
  /** What a terminated run had in flight. */
  unreported?: OutcomeReport;
  /** Of the ids of the start that began the run, and of those that steered it. */
  idHashes?: string[];
}

/** The limits that a thread or a calling run shares out. */
export type Allowance = ThreadLimits & { duration?: number };

/** Calls, by the tool's name. */
export type Counts = Record<string, number>;

/** An event that no tool has taken yet. */
export interface KeptEvent {
  event: string;
  id: string;
  payload?: Json;
}

/** `call` is the fingerprint of a call that a person has rejected. */
export interface Rejection {
  call: string;
  reason?: string;
}

export interface SavedRejections {
  /** How many messages the run has accepted. */
  messages: number;
  /** Those since the last message, oldest first. */
  calls: Rejection[];
  /** Names the actions that people have undone since then. */
  undone?: string[];
}

/** What a sub-agent gets from the run that calls it. */
export interface Inheritance {
  version?: number;
  depth: number;
  /** The agents of the runs above it. Each may refuse a decision. */
  callers?: string[];
  /** The tool that each of them called. A pause of one holds the sub-agent's side effects. */
  callersTools?: string[];
  /** The `allowTools` of the topmost run. */
  allowSideEffects?: string[];
  /** For a sub-agent that states none. */
  onFailure?: OnFailure;
  events?: KeptEvent[];
  rejections?: Rejection[];
  /** As in `SavedRejections`. */
  undone?: string[];
  budgets?: BudgetPolicy[];
  thread?: RunPolicy['thread'];
  origin: string;
  budget: Allowance;
  /** How many more calls each limited tool has. */
  toolsLeft: Counts;
  /** The whole ledger, from a caller that does not lend it. */
  ledger: EffectRecord[] | null;
  lent?: LentLedger;
  dropped?: DroppedEffect[];
  undoneKeys?: Counts;
  wasReset: boolean;
  /** For its task: the caller's mark and origins. Only where outside text can enter the caller's conversation. */
  facts?: Facts;
  /** The caller's. The messages that it passes on are no more trusted in the sub-agent. */
  untrusted?: UntrustedSources;
}

/** What a sub-agent has to know of its callers' side effects from the start. */
export interface LentLedger {
  unknown: EffectRecord[];
  /** How much of the ledger's room the others take. */
  bytes: number;
  /** How many those are. A caller that release 0.2.0 began does not say, and takes back no packed ledger. */
  writes?: number;
  /** The callers that have done or undone an action with a key, nearest first. */
  keyHolders: { runId: string; execution: string }[];
}

export type ToolKey = { tool: string; key: string };

/** What a caller knows of one key. */
export interface KeyRecord {
  finished?: Pick<EffectRecord, 'digest' | 'brief' | 'result'>;
  timesUndone: number;
}

/** What a sub-agent gives back, however it ends. Its ledger has what it was given, as that is now, and what it has added. */
export interface HandBack extends StoredEffects {
  version?: number;
  /** Tells the sub-agent from others that have had its run id. Releases 0.1.0 and 0.2.0 stored none. */
  firstExecution?: string;
  ending: RunEnding;
  undoneKeys?: Counts;
  perTool: Counts;
  waitedMs: number;
  /** Names the events that it has used up. */
  takenEvents?: string[];
  /** What its model was told of its calls that a person had undone while it worked. */
  undoNotices?: string[];
  rejections?: SavedRejections;
  /** What a terminated run had in flight. */
  unreported?: OutcomeReport;
  wasReset: boolean;
  /** Its mark and its origins, if it has tracked them. */
  facts?: Facts;
}

/** What a new execution needs to know of the one that it retries. */
export interface Retry {
  /** That execution's id. */
  of: string;
  after: RunEnding['status'];
  endedAt: number;
  /** Who asked for the retry. */
  by?: string;
}

/** An ended run's answer to the query `retry`: why it cannot go on, or the arguments of the execution that does. */
export type RetryAnswer =
  | { type: 'refused'; because: 'open' | 'completed' | 'terminated' | 'sub_agent' }
  | {
      type: 'ready';
      input: RunInput;
      carried: { checkpoint: unknown; retry: Retry };
      /** Of the conversation that the run left to its thread. The thread has moved on if its own has another. */
      threadDigest?: string;
    };

/** What a new execution needs in order to undo the side effects of the one that ended. */
export interface LateUndo extends UndoOptions {
  /** That execution's id. */
  of: string;
  /** The run ends in the same way again. */
  ending: RunEnding;
  endedAt: number;
  /** Of a run that was terminated: its thread may have yet to ask for this. */
  leave?: ThreadLeave;
  /** Default: all of the run's side effects. */
  choice?: Choice;
}

/** An ended run's answer to the query `undo`. With `nothing_to_undo`, no new execution is needed. */
export type UndoAnswer =
  | { type: 'nothing_to_undo'; report: UndoReport }
  | { type: 'ready'; input: RunInput; carried: { checkpoint: unknown; undo: LateUndo } };

/** On a thread, a run's task is a message like any other. A message that is no task stays the same object. */
export const asOnThread = (message: Message): Message =>
  message.role === 'user' && message.task ? { ...message, task: undefined } : message;

/** `before` is the digest of the messages that these follow. */
export const digestOfMessages = (messages: Message[], before = ''): string =>
  messages.reduce((digest, message) => hash(digest + canonical(message)), before);

export const hasLostEarlier = (thread: string): string =>
  `Thread "${thread}" no longer has the messages that this run began with. Start a new run on it.`;

/** What follows a run's id in the ids of its sub-agents: the id of each call that leads there. */
const CALL_PATH = /^(\/\d+\.\d+)*$/;

/** Whether the run or one of its sub-agents made the call, and not its caller or an earlier run of its thread. */
export const isMadeBy = (effect: { runId: string }, runId: string): boolean =>
  effect.runId.startsWith(runId) && CALL_PATH.test(effect.runId.slice(runId.length));
