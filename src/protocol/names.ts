/** What Holdfast's workflows, signals and queries are called in Temporal. */

export const DEFAULT_TASK_QUEUE = 'holdfast';
export const WORKFLOWS = { run: 'agentRun', thread: 'agentThread', end: 'agentEnd' } as const;
export const SIGNALS = {
  decide: 'decide',
  send: 'send',
  emit: 'emit',
  undoOnCancel: 'undoOnCancel',
  handBack: 'handBack',
  join: 'join',
  turn: 'turn',
  leave: 'leave',
  renew: 'renew',
  append: 'append',
} as const;
export const QUERIES = {
  status: 'status',
  transcript: 'transcript',
  thread: 'thread',
  /** A thread's messages, with those that wait for a run to leave. */
  conversation: 'conversation',
  // A run answers these three after its end, however it ended.
  retry: 'retry',
  leave: 'leave',
  handBack: 'handBack',
} as const;
export const SEARCH_ATTRIBUTES = { agent: 'HoldfastAgent', state: 'HoldfastState' } as const;
export const MEMO_KEY = 'holdfast';
export const threadWorkflowId = (thread: string): string => `holdfast-thread/${thread}`;
export const endWorkflowId = (executionId: string): string => `holdfast-end/${executionId}`;
