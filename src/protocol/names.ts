/** What Holdfast's workflows, signals and queries are called in Temporal. */

export const DEFAULT_TASK_QUEUE = 'holdfast';
export const WORKFLOWS = { run: 'agentRun', thread: 'agentThread' } as const;
export const SIGNALS = {
  decide: 'decide',
  undoOnCancel: 'undoOnCancel',
  handBack: 'handBack',
  join: 'join',
  turn: 'turn',
  leave: 'leave',
  renew: 'renew',
} as const;
export const QUERIES = {
  status: 'status',
  transcript: 'transcript',
  thread: 'thread',
  // A run answers these three after its end, however it ended.
  retry: 'retry',
  leave: 'leave',
  handBack: 'handBack',
} as const;
export const SEARCH_ATTRIBUTES = { agent: 'HoldfastAgent', state: 'HoldfastState' } as const;
export const MEMO_KEY = 'holdfast';
export const threadWorkflowId = (thread: string): string => `holdfast-thread/${thread}`;
