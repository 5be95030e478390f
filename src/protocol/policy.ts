/** An agent's settings, as a worker states them to the workflow. */
import type { DecisionType } from './approvals';
import type { Labels, Limits, OnFailure, OnLimit, ThreadLimits } from './run';
import type { UntrustedSources } from './untrusted';

export type KeyScope = 'run' | 'thread' | 'global';

export type Effect = 'read' | 'idempotent' | 'write';

export interface Backoff {
  attempts: number;
  initialMs: number;
  maxMs: number;
}

export interface ModelPolicy {
  name: string;
  timeoutMs: number;
  retry: Backoff;
  contextWindow?: number;
  usdPerInputToken?: number;
  /** For followers of the run, who do not poll for the text of a model that has `false`. */
  stream?: boolean;
  local?: boolean;
  taskQueue?: string;
}

export interface BreakerPolicy {
  unknownOutcomes: number;
  perMs: number;
}

export interface ToolPolicy {
  effect: Effect;
  timeoutMs: number;
  /** Absent when it is `TOOL_BACKOFF`. A write has one attempt whatever this says. */
  retry?: Backoff;
  taskQueue?: string;
  local?: boolean;
  repeatable?: boolean;
  reconcile?: boolean;
  undo?: boolean;
  decisions?: DecisionType[];
  breaker?: BreakerPolicy;
  /** Only if its keys reach past one run. With no `scope`, they hold in the namespace and a repeat waits for a person. */
  sharedKey?: { scope?: Exclude<KeyScope, 'run'>; ttlMs: number };
  /** The tool is this agent, run as a child workflow. */
  agent?: string;
  /** The tool only says what to wait for, and the workflow waits. */
  waits?: boolean;
  /** The tool is `find_tools`. */
  findsTools?: boolean;
  /** What the tool gives is outside text. */
  untrusted?: true;
}

export const TOOL_BACKOFF: Backoff = { attempts: 3, initialMs: 500, maxMs: 30_000 };

export type BudgetPeriod = 'day' | 'month';

export interface BudgetPolicy {
  /** With the name of a period, the id of its counter. */
  id: string;
  measure: 'tokens' | 'costUsd';
  max: number;
  per: BudgetPeriod;
}

/** The revision of this release. `workflows/revisions.ts` says what each one means. */
export const REVISION = 3;

/** Fixed when a run starts. */
export interface RunPolicy {
  /** Absent in a run that release 0.1.0 or 0.2.0 began. */
  revision?: number;
  /** The version of the sizes and words in `workflows/rules.ts`. Default 1. */
  rules?: number;
  /** Those of `workflows/versions.ts` that the run has from its start, and so needs no marker for. */
  changes?: string[];
  limits: Limits<number>;
  threadLimits?: ThreadLimits;
  budgets?: BudgetPolicy[];
  /** Of the run or its topmost caller. The hash is part of the id of a key whose scope is the thread. */
  thread?: { name: string; hash: string };
  onLimit: OnLimit;
  onFailure?: OnFailure;
  /** Of a sub-agent: the `allowTools` of the topmost run. */
  allowSideEffects?: string[];
  approvalTimeoutMs: number;
  /** Only if the agent sets it. */
  outageTimeoutMs?: number;
  models: ModelPolicy[];
  /** The size of the instructions and tool definitions, without those of deferred tools. */
  promptBytes: number;
  delayMs?: number;
  notifies?: boolean;
  hasOnApprovalClosed?: boolean;
  hasOnEnd?: boolean;
  /** Only if the agent has a source of outside text. */
  untrusted?: UntrustedSources;
  /** For the client: a decision that is queued may yet be refused. */
  authorizes?: boolean;
  labels?: Labels;
  /** The namespace has the attributes for agent and state. */
  searchAttributes?: boolean;
  /** It also has the one for labels. */
  labelsAttribute?: boolean;
  /** What goes into that attribute for the run's labels. Releases up to 0.2.0 stated none, and stored them as they are. */
  labelTerms?: string[];
  trace?: string;
}
