/** What people see of a run in listings and in the Temporal UI. */
import { type Approval, type RunMemo, type RunStatus, SIGNALS, type Wait } from '../../protocol';
import { asText, clip, codeBlock, codeSpan, jsonBytes } from '../../text';
import type { Rules } from '../rules';

const DETAILED_APPROVALS = 10;

export function memoOf(
  { agent, state, approvals, waits, usage, unknownOutcomes }: RunStatus,
  task: string,
  { maxBytes }: Rules,
): RunMemo {
  const memo = { agent, task, state };
  if (state === 'queued' || state === 'running') return memo;
  let bytes = 0;
  const listed = approvals
    .slice(0, 50)
    .map((approval) => forListing(approval, maxBytes.argsInMemo))
    .filter((each, index) => (bytes += jsonBytes(each)) <= maxBytes.memo || index === 0);
  return {
    ...memo,
    usage,
    unknownOutcomes: unknownOutcomes.length,
    ...(state === 'waiting' && { approvals: listed, waiting: approvals.length, waits }),
  };
}

/** The memo is written when these change. Its other fields and its wording may differ from one release to the next. */
export function factsOf({ agent, task, state, usage, unknownOutcomes, waiting, approvals, waits }: RunMemo): string {
  const listed = [
    approvals?.map(({ id, callId, problem, approvedBy }) => [id, callId, problem, approvedBy]),
    waits?.map(({ id }) => id),
  ];
  return JSON.stringify([agent, task, state, usage?.modelCalls, usage?.toolCalls, unknownOutcomes, waiting, listed]);
}

function forListing(approval: Approval, maxBytes: number): Approval {
  if (jsonBytes([approval.args, approval.preview]) <= maxBytes) return approval;
  return { ...approval, args: clip(asText(approval.args), 300), preview: undefined, truncated: true };
}

/** Markdown for the UI's "current details". */
export function detailsOf(status: RunStatus, task: string): string {
  const { agent, state, step, usage, approvals, waits = [], unknownOutcomes } = status;
  const cost = usage.unpriced ? 'not known' : `$${usage.costUsd.toFixed(4)}`;
  return [
    `${codeSpan(agent)} is **${state}** at step ${step} of ${codeSpan(task)}`,
    `Spent: ${cost}. Model calls: ${usage.modelCalls}. Tool calls: ${usage.toolCalls}. Tokens: ${usage.tokens}.`,
    ...unknownOutcomes.map(
      ({ tool, args }) => `**Outcome unknown:** ${codeSpan(`${tool} ${clip(asText(args), 200)}`)}`,
    ),
    ...waits.map(waitDetails),
    ...approvals.slice(0, DETAILED_APPROVALS).flatMap(approvalDetails),
  ].join('\n\n');
}

const howToSend = (signal: string, value: unknown) =>
  `Send the signal \`${signal}\` with ${codeSpan(JSON.stringify(value))}.`;

function approvalDetails(approval: Approval): string[] {
  const {
    id,
    tool,
    args,
    said,
    preview,
    approvers,
    approvedBy = [],
    explanation,
    decisions,
    problem,
    expiresAt,
  } = approval;
  return [
    `**Waits for approval** until ${expiresAt}: ${codeSpan(`${tool} ${clip(asText(args), 1_000)}`)}`,
    codeSpan([explanation, problem].filter(Boolean).join(' ')),
    said && `The model said: ${codeSpan(said)}`,
    preview && `Preview:\n\n${codeBlock(clip(preview, 4_000))}`,
    approvers && `It needs ${approvers} approvers. So far: ${approvedBy.map(codeSpan).join(', ') || 'none'}.`,
    `${howToSend(SIGNALS.decide, { approvalId: id, type: decisions[0], by: 'YOUR NAME' })} Types: ${approval.decisions.join(', ')}.`,
  ].filter((part) => typeof part === 'string' && part !== '') as string[];
}

function waitDetails(wait: Wait): string {
  switch (wait.type) {
    case 'question':
      return `**Waits for an answer** until ${wait.until}: ${codeSpan(wait.question)}\n\n${howToSend(SIGNALS.send, 'YOUR ANSWER')}`;
    case 'event':
      return `**Waits for an event** until ${wait.until}. ${howToSend(SIGNALS.emit, { event: wait.event, payload: {} })}`;
    case 'sleep':
      return `**Sleeps** until ${wait.until}.`;
    case 'delay':
      return `**Begins** at ${wait.until}.`;
    case 'shared':
      return `**Waits for shared state:** ${codeSpan(wait.cause)}`;
    case 'paused':
      return `**Holds a call** of ${codeSpan(wait.tool)}: ${codeSpan(wait.cause)}`;
    case 'outage':
      return `**Waits out an outage** until ${wait.until}: ${codeSpan(wait.cause)}`;
  }
}
