/** What Holdfast's workflows, signals and queries are called in Temporal. */

export const DEFAULT_TASK_QUEUE = 'holdfast';
/** Keys and counters outlast the task queue of the run that made them, so they have one of their own. */
export const SHARED_TASK_QUEUE = 'holdfast-shared';
/** Where a tool call waits when its worker has no free slot. */
export const overflowQueueOf = (taskQueue: string): string => `${taskQueue}.tools`;
export const WORKFLOWS = {
  run: 'agentRun',
  thread: 'agentThread',
  end: 'agentEnd',
  approval: 'agentApproval',
  preview: 'agentPreview',
  key: 'agentKey',
  counter: 'agentCounter',
  outcome: 'agentOutcome',
} as const;
export const UPDATES = {
  ask: 'ask',
  askMany: 'askMany',
  settle: 'settle',
  reconcile: 'reconcile',
  free: 'free',
  forget: 'forget',
} as const;
export const SIGNALS = {
  decide: 'decide',
  send: 'send',
  emit: 'emit',
  undoOnCancel: 'undoOnCancel',
  undoCalls: 'undoCalls',
  /** Only for readers of history. The run has no handler for it. */
  cancelledBy: 'cancelledBy',
  approvalClosed: 'approvalClosed',
  handBack: 'handBack',
  join: 'join',
  turn: 'turn',
  turnRefused: 'turnRefused',
  leave: 'leave',
  renew: 'renew',
  append: 'append',
  keyNews: 'keyNews',
  keyChanged: 'keyChanged',
  adjust: 'adjust',
  watch: 'watch',
  settle: 'settle',
  settled: 'settled',
  lateResult: 'lateResult',
  /** Has a run check its held calls again. */
  pausesChanged: 'pausesChanged',
} as const;
export const QUERIES = {
  status: 'status',
  /** A page of the messages of a run or a thread. */
  transcript: 'transcript',
  /** What a run's ledger holds under one key, for its sub-agents. */
  keyRecord: 'keyRecord',
  thread: 'thread',
  /** A thread's messages, with those that wait for a run to leave. */
  conversation: 'conversation',
  /** The run that took the start with some id, or null. */
  takerOf: 'takerOf',
  /** What is left of a thread's messages if one is taken back. */
  cut: 'cut',
  /** A counter's state. A query has no clock, so its reader leaves out what no longer counts. */
  shares: 'shares',
  /** What a key remembers of the runs with some labels. */
  records: 'records',
  // A run answers these four after its end, however it ended.
  retry: 'retry',
  undo: 'undo',
  leave: 'leave',
  handBack: 'handBack',
} as const;
export const SEARCH_ATTRIBUTES = { agent: 'HoldfastAgent', state: 'HoldfastState', labels: 'HoldfastLabels' } as const;
export const UNKNOWN_OUTCOMES_METRIC = 'holdfast_unknown_outcomes';
export const BREAKER_METRIC = 'holdfast_breaker_trips';
export const MEMO_KEY = 'holdfast';
export const LABELS_KEY = 'holdfastLabels';
/** In the memo of a run that a client started on a thread, and of its sub-agents: the thread's name. */
export const THREAD_KEY = 'holdfastThread';
/** In the memo of a run that replaces a message of its thread: which one. */
export const REPLACES_KEY = 'holdfastReplaces';
/** In the memo of a thread: its latest `ThreadSnapshot`. */
export const SNAPSHOT_KEY = 'holdfastSnapshot';
/**
 * In a key's memo: the `labelHashes` of all runs whose calls this execution's history holds. It is absent or null if they
 * are too many, or if release 0.2.0 wrote part of that history.
 */
export const KEY_LABELS_KEY = 'holdfastKeyLabels';
export const threadWorkflowId = (thread: string): string => `holdfast-thread/${thread}`;
export const threadKeyId = (keyId: string, threadHash: string): string => `${keyId}/${threadHash}`;
export const endWorkflowId = (executionId: string): string => `holdfast-end/${executionId}`;
export const approvalWorkflowId = (executionId: string, approvalId: string): string =>
  `holdfast-approval/${executionId}/${approvalId}`;
export const previewWorkflowId = (executionId: string): string => `holdfast-preview/${executionId}`;
export const outcomeWorkflowId = (id: string): string => `holdfast-outcome/${id}`;
