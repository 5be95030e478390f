/**
 * Frozen: what release 0.1 stored in a history, and the rules by which its workflow read that. They repeat a little of
 * `protocol/` and `workflows/` on purpose, so that a change there cannot change how a stored run reads.
 * Each shape lists only the fields that the client uses.
 */
import type {
  Approval,
  Earlier,
  Message,
  CallUsage,
  FailureKind,
  FileRef,
  Json,
  ReplyProblem,
  RunErrorCode,
  UnknownOutcome,
  Usage,
} from '../../protocol';
import { isMadeBy } from '../../protocol';
import type { ToolEvent } from '../event-types';

export type StoredEffect = 'read' | 'idempotent' | 'write';

export interface StoredPolicy {
  /** `stream` came with release 0.3. */
  models: { name: string; stream?: boolean }[];
  authorizes?: boolean;
}

export type StoredOpening = { type: 'opened'; policy: StoredPolicy } | { type: 'refused' };

export interface StoredModelCall {
  /** A position in the policy's models. */
  model: number;
  step: number;
  purpose?: 'last_answer' | 'summary';
}

/** `args` is present when validation changed the model's arguments. */
export type StoredPreparedCall = { policy: { local?: boolean }; args?: Json; from?: 'user' } | { error: unknown };

export interface StoredReply {
  model: string;
  message: { content: string; calls?: { name: string; args: Json }[] };
  verdict:
    | { type: 'calls'; calls: StoredPreparedCall[] }
    | { type: 'answer' }
    | { type: 'problem'; kind: ReplyProblem; message: string }
    | { type: 'refused'; code: RunErrorCode; message: string };
  usage?: CallUsage;
  ms: number;
  /** Of a local activity. */
  call?: StoredModelCall;
}

export interface StoredToolCall {
  callId: string;
  tool: string;
  args: Json;
  effect: StoredEffect;
  undo?: { runId?: string };
}

export type StoredToolOutcome = { callId: string; ms: number } & (
  | { type: 'done'; content: string; files?: FileRef[] }
  | { type: 'failed'; error: { kind: FailureKind; message: string }; thrownAt?: string }
  | { type: 'unknown'; cause: string; thrownAt?: string }
  | { type: 'reset' | 'busy' | 'held' | 'delegate' }
);

/** `doubt` is the cause of an unknown outcome. */
interface StoredEffectRecord extends Pick<UnknownOutcome, 'runId' | 'callId' | 'tool' | 'key'> {
  args?: Json;
  brief: string;
  doubt?: string;
}

/** A call that one execution has left to the next. An invalid one has no arguments. */
type StoredOpenCall = { id: string; tool: string; args?: Json; policy?: { local?: boolean } };

export interface StoredCheckpoint {
  state: {
    policy: StoredPolicy;
    /** How many callers the run has above it. */
    depth: number;
    step: number;
    usage: Usage;
    ledger: StoredEffectRecord[];
    calls?: { left: StoredOpenCall[] };
  };
  messages: Message[];
  earlier?: Earlier;
}

export type CallResult = Pick<ToolEvent, 'status' | 'content' | 'files' | 'kind' | 'via' | 'thrownAt'>;

export const unknownResult = (cause: string): CallResult => ({
  status: 'unknown',
  kind: 'unknown_outcome',
  content: cause,
});

export const failedResult = (kind: FailureKind, content: string): CallResult => ({ status: 'failed', kind, content });

/** The calls of a reply, named by step and position. */
export function callsOf(step: number, { message, verdict }: StoredReply) {
  if (verdict.type !== 'calls') return [];
  return (message.calls ?? []).map(({ name, args }, index) => {
    const prepared = verdict.calls[index]!;
    const call = { id: `${step}.${index + 1}`, tool: name };
    if ('error' in prepared) return { ...call, args, local: false, from: undefined };
    return { ...call, args: prepared.args ?? args, local: prepared.policy.local, from: prepared.from };
  });
}

export function problemOf({ verdict }: StoredReply) {
  if (verdict.type === 'problem') return { kind: verdict.kind, message: verdict.message };
  return verdict.type === 'refused' ? { kind: verdict.code, message: verdict.message } : undefined;
}

export function resultOfOutcome(outcome: StoredToolOutcome): CallResult {
  switch (outcome.type) {
    case 'done':
      return { status: 'done', content: outcome.content, ...(outcome.files && { files: outcome.files }) };
    case 'failed':
      return { ...failedResult(outcome.error.kind, outcome.error.message), thrownAt: outcome.thrownAt };
    case 'unknown':
      return { ...unknownResult(outcome.cause), thrownAt: outcome.thrownAt };
    default:
      return failedResult('not_run', 'The call did not run: the run was reset.');
  }
}

/** What it meant that a tool's activity gave no result. */
export function resultOfFailure(
  { kind, message, begun }: { kind: string; message: string; begun?: boolean },
  effect: StoredEffect,
): CallResult {
  if (effect !== 'write') return failedResult(kind === 'lost' ? 'timeout' : 'transient', message);
  // A worker begins a write only after Temporal has stored a heartbeat of it.
  return kind === 'lost' && !begun ? failedResult('not_started', message) : unknownResult(message);
}

/** Those of the run and its sub-agents. The ledger also holds those of its parent and of its thread. */
export const unknownOutcomesOf = ({ state }: StoredCheckpoint, ofRun: string): UnknownOutcome[] =>
  state.ledger.flatMap(({ runId, callId, tool, args, brief, key, doubt }) => {
    const isOwn = isMadeBy({ runId }, ofRun);
    return doubt && isOwn ? [{ runId, callId, tool, args: args ?? brief, key, cause: doubt }] : [];
  });

/** A run that release 0.1.0 or 0.2.0 began takes `not_happened` wherever it lists `happened`, and does not say so. */
export const withAllDecisions = (approval: Approval): Approval =>
  approval.decisions.includes('happened')
    ? { ...approval, decisions: [...new Set([...approval.decisions, 'not_happened' as const])] }
    : approval;
