/** What the API answers with, and whom it answers. The console shares these types. */
import type {
  Approval,
  BudgetAllowance,
  Decision,
  FileRef,
  Labels,
  ListedOutcome,
  RunContext,
  RunEvent,
  RunSummary,
  Settlement,
  Wait,
} from '../client';

export interface User {
  /** Recorded as `by` on the user's decisions. */
  id: string;
  /** They go on the user's runs, and the user can reach only runs that have all of them. */
  labels?: Labels;
  /** The `context` of the user's runs. */
  context?: RunContext;
  /** The budgets that the user sees in the console, each by what its `by` gives. */
  budgets?: string[];
}

export const ACTIONS = [
  'chat',
  'see_tool',
  'read',
  'inspect',
  'start',
  'send',
  'emit',
  'decide',
  'settle',
  'cancel',
  'retry',
  'forget',
] as const;

export type Action = (typeof ACTIONS)[number];

/** What an action is about. It is empty when the question is whether the user may list, or act at all. */
export interface Subject {
  agent?: string;
  run?: { id: string; labels?: Labels };
  tool?: string;
  approval?: Approval;
  outcome?: ListedOutcome;
  decision?: Decision;
}

export interface Me {
  id: string;
  labels: Labels;
  /** What `authorize` allows for an empty subject. It is asked again for each run. */
  actions: Action[];
  /** The handler's `agents`. Empty if it was given none. */
  agents: string[];
}

export interface ListedRun extends Omit<RunSummary, 'startedAt' | 'endedAt'> {
  startedAt: string;
  endedAt?: string;
  /** Its page in the Temporal UI. */
  temporalUrl?: string;
}

/** `approvals` and `waits` are whole, and include those of sub-agents. */
export interface RunDetails extends ListedRun {
  approvals: Approval[];
  waits: Wait[];
  /** What this user may do with this run. */
  actions: Action[];
}

/** `/api/runs/:run/files/:id` gives its bytes. */
export interface ListedFile extends Pick<FileRef, 'name' | 'mediaType' | 'kind' | 'size'> {
  id: string;
}

type Served<Event> = Event extends unknown
  ? 'files' extends keyof Event
    ? Omit<Event, 'files'> & { files?: ListedFile[] }
    : Event
  : never;

export type ServedEvent = Served<RunEvent>;

export interface Page<Item> {
  items: Item[];
  /** Pass it as `after` for the next page. Absent on the last. */
  next?: string;
}

export interface CountedPage<Item> extends Page<Item> {
  /** Over all pages. */
  total: number;
}

export type Question = Extract<Wait, { type: 'question' }>;

/** Something that waits for a person. `task` and `labels` are those of its run. */
export type InboxItem = { id: string; runId: string; agent: string; since: string; task?: string; labels?: Labels } & (
  | { type: 'approval'; approval: Approval }
  | { type: 'question'; question: Question }
  | { type: 'outcome'; outcome: ListedOutcome }
);

/** What closed an approval. */
export type Closing = Decision | { type: 'expired' | 'withdrawn' };

export interface ApprovalDetails {
  approval: Approval;
  labels?: Labels;
  /** As the model was given it, while the approval is pending and history holds the request. */
  tool?: { description: string; schema: Record<string, unknown> };
  /** Present once it is no longer pending. */
  closed?: Closing;
}

export interface OutcomeDetails {
  outcome: ListedOutcome;
  /** Present once it is settled. */
  settlement?: Settlement;
}

/** One row for each hour or day. `partial`: there were too many runs, so only the newest are counted. */
interface OverTime<Field extends string> {
  times: ({ from: string } & Record<Field, number>)[];
  partial: boolean;
}

export interface Overview extends OverTime<'completed' | 'stopped' | 'failed' | 'cancelled' | 'open' | 'costUsd'> {
  /** A model had no known price, so the cost leaves its calls out. */
  unpriced: boolean;
}

export interface ToolFailures extends OverTime<'failed' | 'unknown'> {
  /** The commonest first. */
  tools: { tool: string; calls: number }[];
}

export interface Budgets {
  items: (BudgetAllowance & { by: string })[];
}

export interface ErrorBody {
  error: {
    code: string;
    message: string;
    /** With `invalid_request`: each wrong field. */
    issues?: { path: string; message: string }[];
    /** With `not_pending`: what closed the approval, if that is known. */
    closed?: Closing;
    /** With `already_settled`: the one that stands. */
    settlement?: Settlement;
  };
}
