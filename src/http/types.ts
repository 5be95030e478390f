/** What the API answers with, and whom it answers. The console shares these types. */
import type { z } from 'zod';
import type {
  Approval,
  Decision,
  FileRef,
  Labels,
  ListedOutcome,
  PauseScope,
  RunContext,
  RunEvent,
  Wait,
} from '../client';
import type * as incident from './incident-schemas';
import type * as schemas from './schemas';

export { type Action, ACTIONS, INCIDENT_ACTIONS, type IncidentAction } from './schemas';

export interface User {
  /** Recorded as `by` on the user's decisions. */
  id: string;
  /**
   * They go on the user's runs, and the user can reach only runs that have all of them. A user with none reaches only
   * their own chats. `'all'` reaches every run.
   */
  labels?: Labels | 'all';
  /** The `context` of the user's runs. */
  context?: RunContext;
  /** The budgets that the user sees in the console, each by what its `by` gives. */
  budgets?: string[];
  /** The user has none of these actions unless it is named here, whatever `authorize` says. Each needs `read` too. */
  incidentActions?: readonly schemas.IncidentAction[];
}

/** What an action is about. It is empty when the question is whether the user may list, or act at all. */
export interface Subject {
  agent?: string;
  run?: { id: string; labels?: Labels };
  tool?: string;
  approval?: Approval;
  outcome?: ListedOutcome;
  decision?: Decision;
  /** What is to be paused or unpaused. */
  scope?: PauseScope;
}

export type Me = z.output<typeof schemas.me>;
export type ListedRun = z.output<typeof schemas.run>;
export type Runs = z.output<typeof schemas.runs>;
/** `approvals` and `waits` are whole, and include those of sub-agents. */
export type RunDetails = z.output<typeof schemas.runDetails>;
/** What an ended run has left behind, and what can be done about it. */
export type Aftermath = z.output<typeof schemas.aftermath>;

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
export type InboxItem = z.output<typeof schemas.inboxItem>;
/** What closed an approval. */
export type Closing = z.output<typeof schemas.closing>;
export type ApprovalDetails = z.output<typeof schemas.approvalDetails>;
export type ToolDetails = z.output<typeof schemas.toolDetails>;
export type OutcomeDetails = z.output<typeof schemas.outcomeDetails>;
/** `times` has one row for each hour or day. `partial`: there were too many runs, so only the newest are counted. */
export type Overview = z.output<typeof schemas.overview>;
/** `times` and `partial` are as in `Overview`. */
export type ToolFailures = z.output<typeof schemas.toolFailures>;
export type Budgets = z.output<typeof schemas.budgets>;
export type ListedPause = z.output<typeof incident.listedPause>;
export type Paused = z.output<typeof incident.paused>;
export type Unpaused = z.output<typeof incident.unpaused>;
export type ListedEffect = z.output<typeof incident.effect>;
export type Effects = z.output<typeof incident.effects>;
export type EffectsUndone = z.output<typeof incident.effectsUndone>;
/** What became of a request that was queued. */
export type Receipt = z.output<typeof schemas.receipt>;
export type ErrorBody = z.output<typeof schemas.errorBody>;
